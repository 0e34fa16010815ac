//! What `--version` prints, and a run begins with from `-vv` on.

use std::path::Path;

use base::collections::Catalog;
use base::config::Config;
use base::config::settings::base::COLLECTIONS_PATHS;
use base::config::settings::plugins::DEFAULT_MODULE_PATH;
use engine::vars::ansible_version;

/// The name that errand was started under.
pub fn program() -> String {
    let path = std::env::args_os().next().unwrap_or_default();
    Path::new(&path).file_name().and_then(|name| name.to_str()).unwrap_or("errand").to_owned()
}

/// Scripts read Ansible's version from the first line, so under its names errand keeps that shape.
pub fn text(config: &Config) -> String {
    let program = program();
    // ansible-lint refuses to start unless this is the very version that it imports.
    let installed = program.starts_with("ansible").then(|| bridge::core_version(&Catalog::new(config)));
    let core = installed.flatten().unwrap_or_else(ansible_version);
    let own = env!("CARGO_PKG_VERSION");
    let title = if program.starts_with("ansible") { program } else { format!("errand {own}") };
    let shown = |path: Option<&Path>| path.map_or("None".into(), |path| path.display().to_string());
    let (file, executable) = (shown(config.file()), shown(std::env::current_exe().ok().as_deref()));
    let collections = config.list(&COLLECTIONS_PATHS).collect::<Vec<_>>().join(":");
    let details = [
        ("config file", file),
        ("configured module search path", config.value(&DEFAULT_MODULE_PATH).to_string()),
        ("ansible python module location", "None".into()),
        ("ansible collection location", collections),
        ("executable location", executable),
        ("errand version", own.into()),
    ];
    let details = details.map(|(name, value)| format!("  {name} = {value}")).join("\n");
    format!("{title} [core {core}]\n{details}")
}
