//! `docker`: reaches a container through docker exec.

use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic::Result;

use super::exec::ExecRoute;
use super::{ConnectionPlugin, HostSettings, LoginKeywords, Route};

pub static PLUGIN: ConnectionPlugin = ConnectionPlugin {
    collection: "community.docker",
    name: "docker",
    aliases: &[],
    summary: "Reaches a container through docker exec",
    resolve,
};

fn resolve(login: LoginKeywords, settings: &HostSettings) -> Result<Arc<dyn Route>> {
    let target = login.address(settings.get(&DOCKER_HOST)?)?;
    let mut route = ExecRoute::new("docker".into(), target, &[&DOCKER_TIMEOUT, &DEFAULT_TIMEOUT], settings)?;
    route.user = settings.first(&[&DOCKER_USER, &DEFAULT_REMOTE_USER], login.user)?.text()?;
    route.arguments = settings.get(&DOCKER_EXTRA_ARGS)?.words()?;
    route.arguments.push("exec".into());
    if settings.get(&DOCKER_PRIVILEGED)?.flag()? {
        route.arguments.push("--privileged".into());
    }
    Ok(Arc::new(route.enter_container(&DOCKER_EXTRA_ENV, &DOCKER_WORKING_DIR, settings)?))
}
