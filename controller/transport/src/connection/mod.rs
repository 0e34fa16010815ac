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
mod plugin;
mod podman;
mod private_file;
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
pub use plugin::{Judgement, PluginLogin, PythonBecome, PythonConnection, RawOutput, WholeCommand};
pub use process::ProcessStream;
pub use route::{Connection, ConnectionPlugin, LoginKeywords, Route, RouteProperties};
pub use settings::{HostSettings, Secret, SettingValue};
pub use silence::STALE_AFTER;
pub use ssh::{answer_prompt_if_asked, known_hosts};
pub use stream::{Received, Stream, Wiring};
pub use wait::{Stop, TICK, Timeout, Wait, Waker};

pub static PLUGINS: &[&ConnectionPlugin] =
    &[&ssh::PLUGIN, &local::PLUGIN, &docker::PLUGIN, &podman::PLUGIN, &kubectl::PLUGIN, &chroot::PLUGIN];

/// The native connection of this name.
pub fn find(name: &str) -> Option<&'static ConnectionPlugin> {
    let wanted = short_name(name);
    PLUGINS.iter().copied().find(|plugin| {
        wanted == plugin.name
            || plugin.aliases.contains(&wanted)
            || wanted.rsplit_once('.') == Some((plugin.collection, plugin.name))
    })
}

fn short_name(name: &str) -> &str {
    name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.")
}

/// The connection's name as it was written, and the route that its plugin makes of the host's settings.
/// `in_python` gives the route if a plugin in Python is to make it.
pub fn resolve(
    keyword: Option<&str>,
    login: LoginKeywords,
    settings: &HostSettings,
    in_python: impl FnOnce(&str) -> Result<Option<Arc<dyn Route>>, Diagnostic>,
) -> Result<(String, Arc<dyn Route>), Diagnostic> {
    let found = settings.first(&[&DEFAULT_TRANSPORT], keyword)?;
    let name = found.text()?.unwrap_or_else(|| ssh::PLUGIN.name.into());
    if let Some(route) = in_python(&name)? {
        return Ok((name, route));
    }
    let Some(plugin) = find(&name) else {
        let names = Vec::from_iter(PLUGINS.iter().map(|plugin| plugin.name));
        let error = found.error(format!("the connection plugin '{name}' was not found"));
        return Err(error.suggest(short_name(&name), &names).hint(format!(
            "errand has {}. Any other comes from connection_plugins/ or from an installed collection.",
            names.join(", ")
        )));
    };
    Ok((name, (plugin.resolve)(login, settings)?))
}
