//! `--version`.

use super::Setup;
use crate::report::Tone;
use crate::vars::ANSIBLE_VERSION;

/// Scripts read Ansible's version from the first line, so under its names errand keeps that shape.
pub fn print(program: &str, setup: &Setup) {
    let core = ANSIBLE_VERSION.map(|part| part.to_string()).join(".");
    let own = env!("CARGO_PKG_VERSION");
    let title = if program.starts_with("ansible") { program.into() } else { format!("errand {own}") };
    let shown = |path: Option<&std::path::Path>| path.map_or("None".into(), |path| path.display().to_string());
    let (config, executable) = (shown(setup.config.file()), shown(std::env::current_exe().ok().as_deref()));
    let details = format!("  config file = {config}\n  executable location = {executable}\n  errand version = {own}");
    setup.screen.say(Tone::Plain, &format!("{title} [core {core}]\n{details}"));
}
