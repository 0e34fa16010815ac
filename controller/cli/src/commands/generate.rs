//! `errand generate`.

use std::path::PathBuf;

use base::diagnostic::{Context, Result};
use clap::{Args, CommandFactory, Subcommand};
use clap_complete::Shell;

use super::{Cli, CommandContext, CommandStatus};
use crate::report::Tone;

#[derive(Args)]
pub struct GenerateFlags {
    #[command(subcommand)]
    product: Product,
}

#[derive(Subcommand)]
enum Product {
    /// Write a man page for each command
    Man {
        /// The folder for the pages, which is made if need be
        dir: PathBuf,
    },
    /// Print a shell's completion script
    Completions {
        /// The shell that is to read it
        shell: Shell,
    },
    /// Print the manual's page of the native modules, in Markdown
    Modules,
}

pub fn run(flags: &GenerateFlags, context: CommandContext) -> Result<CommandStatus> {
    let mut errand = Cli::command().version(env!("CARGO_PKG_VERSION")).disable_version_flag(true);
    errand = errand.arg(clap::arg!(--version "Show the version and the ansible.cfg in use"));
    match &flags.product {
        Product::Man { dir } => {
            errand = errand.disable_help_subcommand(true);
            errand.build();
            let write = || std::fs::create_dir_all(dir).and_then(|()| write_pages(&errand, dir));
            write().context(|| format!("Unable to write the man pages to {}", dir.display()))?;
        }
        Product::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut errand, "errand", &mut script);
            context.screen.say(Tone::Plain, &String::from_utf8_lossy(&script));
        }
        Product::Modules => context.screen.say(Tone::Plain, super::doc::overview().trim_end()),
    }
    Ok(0)
}

fn write_pages(command: &clap::Command, dir: &std::path::Path) -> std::io::Result<()> {
    let page = clap_mangen::Man::new(command.clone()).source(concat!("errand ", env!("CARGO_PKG_VERSION")));
    page.manual("errand manual").generate_to(dir)?;
    for subcommand in command.get_subcommands().filter(|subcommand| !subcommand.is_hide_set()) {
        write_pages(subcommand, dir)?;
    }
    Ok(())
}
