//! `errand links`.

use std::path::{Path, PathBuf};

use base::diagnostic::{Context, Diagnostic, Result};
use clap::Args;

use super::{CommandContext, CommandStatus, PROGRAMS};
use crate::report::Tone;

#[derive(Args)]
pub struct LinksFlags {
    /// The folder for the links, which is made if need be. Put it on your PATH
    dir: PathBuf,
}

pub fn run(flags: &LinksFlags, context: &CommandContext) -> Result<CommandStatus> {
    let errand = std::env::current_exe().context(|| "Unable to find errand's own file")?;
    let links: Vec<PathBuf> = PROGRAMS.iter().map(|(name, _)| flags.dir.join(name)).collect();
    let is_ours = |link: &Path| link.read_link().is_ok_and(|target| target.file_name() == errand.file_name());
    if let Some(taken) = links.iter().find(|link| link.symlink_metadata().is_ok() && !is_ours(link)) {
        return Err(Diagnostic::new(format!("{} exists already, and is not a link to errand.", taken.display()))
            .hint("Choose another folder, and put it earlier on your PATH. Nothing was changed."));
    }
    std::fs::create_dir_all(&flags.dir).context(|| format!("Unable to create {}", flags.dir.display()))?;
    for link in &links {
        let replace = || {
            if is_ours(link) {
                std::fs::remove_file(link)?;
            }
            std::os::unix::fs::symlink(&errand, link)
        };
        replace().context(|| format!("Unable to create {}", link.display()))?;
        context.screen.say(Tone::Plain, &format!("{} -> {}", link.display(), errand.display()));
    }
    Ok(0)
}
