//! `podman`: reaches a container through podman exec.

use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic::Result;

use super::exec::ExecRoute;
use super::{ConnectionPlugin, HostSettings, LoginKeywords, Route};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "containers.podman",
    name: "podman",
    aliases: &[],
    summary: "Reaches a container through podman exec",
    resolve,
};

fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Arc<dyn Route>> {
    let program = settings.get(&PODMAN_EXECUTABLE)?.text()?.unwrap_or_else(|| "podman".into());
    let target = login.address(settings.get(&PODMAN_HOST)?)?;
    let mut route = ExecRoute::new(program, target, &[&PODMAN_TIMEOUT, &DEFAULT_TIMEOUT], settings)?;
    route.user = settings.first(&[&DEFAULT_REMOTE_USER], login.user)?.text()?;
    route.arguments = settings.get(&PODMAN_EXTRA_ARGS)?.words()?;
    route.arguments.push("exec".into());
    Ok(Arc::new(route.enter_container(&PODMAN_EXTRA_ENV, &PODMAN_WORKING_DIR, settings)?))
}
