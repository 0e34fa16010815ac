//! `chroot`: reaches a folder as its root.

use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic::Result;

use super::exec::ExecRoute;
use super::{ConnectionPlugin, HostSettings, LoginKeywords, Route};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "community.general",
    name: "chroot",
    aliases: &[],
    summary: "Reaches a folder as its root",
    resolve,
};

fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Arc<dyn Route>> {
    let program = settings.get(&CHROOT_EXE)?.text()?.unwrap_or_else(|| "chroot".into());
    let target = login.address(settings.get(&CHROOT_DIRECTORY)?)?;
    let route = ExecRoute::new(program, target.clone(), &[&DEFAULT_TIMEOUT], settings)?;
    Ok(Arc::new(ExecRoute { arguments: vec![target], user: Some("root".into()), is_chroot: true, ..route }))
}
