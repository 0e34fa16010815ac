//! A byte stream to a command on a host. Nothing here knows of tasks.
//!
//! Each kind of connection is one file or folder with a `PLUGIN`, and a line in [`PLUGINS`]. `route.rs` says what it
//! provides.

mod chroot;
mod docker;
mod error;
mod exec;
mod host;
mod kubectl;
mod local;
pub mod meter;
mod podman;
mod process;
mod route;
pub mod rsync;
mod settings;
pub mod silence;
mod ssh;
mod stream;
mod wait;

use std::sync::Arc;

use base::config::settings::connection::DEFAULT_TRANSPORT;
use base::diagnostic::Diagnostic;
pub use error::{Error, Result};
pub use host::HostConnection;
pub use process::ProcessStream;
pub use route::{Connection, ConnectionPlugin, LoginKeywords, Route, RouteProperties};
pub use settings::{HostSettings, Secret, SettingValue};
pub use silence::STALE_AFTER;
pub use ssh::{answer_prompt_if_asked, known_hosts};
pub use stream::{Received, Stream, Wiring};
pub use wait::{Stop, TICK, Timeout, Wait, Waker};

pub static PLUGINS: &[&ConnectionPlugin] =
    &[&ssh::PLUGIN, &local::PLUGIN, &docker::PLUGIN, &podman::PLUGIN, &kubectl::PLUGIN, &chroot::PLUGIN];

/// The connection's name as it was written, and the route that its plugin makes of the host's settings.
pub fn resolve(
    keyword: Option<&str>,
    login: LoginKeywords,
    settings: &HostSettings,
) -> Result<(String, Arc<dyn Route>), Diagnostic> {
    let found = settings.first(&[&DEFAULT_TRANSPORT], keyword)?;
    let name = found.text()?.unwrap_or_else(|| ssh::PLUGIN.name.into());
    let wanted = name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.");
    let is_wanted = |plugin: &&&ConnectionPlugin| {
        wanted == plugin.name
            || plugin.aliases.contains(&wanted)
            || wanted.rsplit_once('.') == Some((plugin.collection, plugin.name))
    };
    let Some(plugin) = PLUGINS.iter().find(is_wanted) else {
        let names = Vec::from_iter(PLUGINS.iter().map(|plugin| plugin.name));
        let error = found.error(format!("the connection plugin '{name}' was not found")).suggest(wanted, names.clone());
        return Err(
            error.hint(format!("Python connection plugins are not supported. errand has {}.", names.join(", ")))
        );
    };
    Ok((name, (plugin.resolve)(login, settings)?))
}
