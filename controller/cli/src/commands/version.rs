//! `--version`.

use base::collections::Catalog;
use base::config::settings::base::COLLECTIONS_PATHS;
use base::config::settings::plugins::DEFAULT_MODULE_PATH;
use engine::vars::ansible_version;

use super::CommandContext;
use crate::report::Tone;

/// Scripts read Ansible's version from the first line, so under its names errand keeps that shape.
pub fn print(program: &str, context: &CommandContext) {
    // ansible-lint refuses to start unless this is the very version that it imports.
    let installed = program.starts_with("ansible").then(|| bridge::core_version(&Catalog::new(&context.config)));
    let core = installed.flatten().unwrap_or_else(ansible_version);
    let own = env!("CARGO_PKG_VERSION");
    let title = if program.starts_with("ansible") { program.into() } else { format!("errand {own}") };
    let shown = |path: Option<&std::path::Path>| path.map_or("None".into(), |path| path.display().to_string());
    let (config, executable) = (shown(context.config.file()), shown(std::env::current_exe().ok().as_deref()));
    let collections = context.config.list(&COLLECTIONS_PATHS).collect::<Vec<_>>().join(":");
    let details = [
        ("config file", config),
        ("configured module search path", context.config.value(&DEFAULT_MODULE_PATH).to_string()),
        ("ansible python module location", "None".into()),
        ("ansible collection location", collections),
        ("executable location", executable),
        ("errand version", own.into()),
    ];
    let details = details.map(|(name, value)| format!("  {name} = {value}")).join("\n");
    context.screen.say(Tone::Plain, &format!("{title} [core {core}]\n{details}"));
}
