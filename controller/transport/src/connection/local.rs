//! `local`: the controller itself.

use std::sync::Arc;
use std::time::Duration;

use base::diagnostic::Result;
use base::open_files;

use super::rsync::{self, RemoteShell};
use super::{Connection, ConnectionPlugin, Error, ProcessStream, Route, RouteProperties, Stop, Stream, Wiring};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "ansible.builtin",
    name: "local",
    aliases: &[],
    summary: "Reaches the controller itself",
    resolve: |_, _| Ok(Arc::new(Local)),
};

#[derive(Debug, PartialEq, Hash)]
struct Local;

impl Route for Local {
    fn connection(self: Arc<Self>, _: Arc<str>) -> Box<dyn Connection> {
        Box::new(Self)
    }

    fn address(&self) -> Option<&str> {
        None
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(10)
    }

    fn with_timeouts(&self, _: Option<Duration>, _: Option<Duration>) -> Arc<dyn Route> {
        Arc::new(Self)
    }

    fn properties(&self) -> RouteProperties {
        RouteProperties { offers_terminal: true, ..RouteProperties::default() }
    }

    fn remote_shell(&self, _: &rsync::RsyncOptions, _: Option<&str>, _: bool) -> Result<Option<RemoteShell>> {
        Ok(None)
    }
}

impl Connection for Local {
    fn open(&self, shell: &str, line: &str, wiring: Wiring, _: &Stop) -> Result<Box<dyn Stream>, Error> {
        let mut command = open_files::command(shell);
        command.args(["-c", line]);
        Ok(Box::new(ProcessStream::spawn(command, wiring)?))
    }
}
