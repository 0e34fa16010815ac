//! `errand doc`: each module's page, from its own declaration.

mod json;
mod page;

use clap::Args;
use module_runner::{Module, controller_only};

use super::{Setup, Status, bad_options};
use crate::diagnostic::{Diagnostic, Result};
use crate::report::Tone;
use crate::value::{JsonStyle, Map, Value};

#[derive(Args)]
pub struct Flags {
    /// The modules to describe; with --list, the collections to list
    names: Vec<String>,
    /// List the modules, each with its summary
    #[arg(short, long, conflicts_with = "snippet")]
    list: bool,
    /// Show a task with every option, to start from
    #[arg(short, long, conflicts_with = "json")]
    snippet: bool,
    /// Print JSON, in the shape that ansible-doc gives
    #[arg(short, long)]
    json: bool,
    /// The kind of plugin
    #[arg(short = 't', long = "type", value_parser = ["module"], default_value = "module")]
    kind: String,
}

pub fn run(flags: &Flags, setup: &Setup) -> Result<Status> {
    let modules = if flags.list { listed(&flags.names) } else { named(&flags.names, &flags.kind)? };
    let text = if flags.json {
        let describe =
            |module: &Module| if flags.list { summary(module).into() } else { json::describe(module).into() };
        let pages: Map =
            modules.iter().map(|module| -> (String, Value) { (module.full_name(), describe(module)) }).collect();
        Value::from(pages).json_text(&JsonStyle::BLOCK)
    } else if flags.list {
        let width = modules.iter().map(|module| module.full_name().len()).max().unwrap_or(0);
        let lines = modules.iter().map(|module| format!("{:width$} {}", module.full_name(), summary(module)));
        lines.collect::<Vec<_>>().join("\n")
    } else {
        let render = if flags.snippet { page::snippet } else { page::page };
        modules.into_iter().map(render).collect::<Vec<_>>().join("\n")
    };
    setup.screen.say(Tone::Plain, text.trim_end());
    Ok(0)
}

fn all() -> impl Iterator<Item = &'static Module> {
    module_runner::all().chain(controller_only::ALL.iter().copied())
}

fn listed(collections: &[String]) -> Vec<&'static Module> {
    let is_wanted =
        |module: &&Module| collections.iter().any(|name| module.full_name().starts_with(&format!("{name}.")));
    let mut modules: Vec<_> = all().filter(|module| collections.is_empty() || is_wanted(module)).collect();
    modules.sort_by_key(|module| module.full_name());
    modules
}

fn named(names: &[String], kind: &str) -> Result<Vec<&'static Module>> {
    if names.is_empty() {
        return Err(bad_options(format!("Name a {kind} to describe.")).hint("`errand doc --list` shows them all."));
    }
    let find = |name: &String| {
        let short = name.trim_start_matches("ansible.builtin.").trim_start_matches("ansible.legacy.");
        let found = module_runner::find(name).or_else(|| all().find(|module| module.name == short));
        found.ok_or_else(|| {
            Diagnostic::new(format!("errand has no {kind} '{name}'.")).suggest(short, all().map(|module| module.name))
        })
    };
    names.iter().map(find).collect()
}

/// Doc comments as paragraphs, each on one line.
fn paragraphs(doc: &str) -> Vec<String> {
    let lines: Vec<_> = doc.lines().map(str::trim).collect();
    lines.split(|line| line.is_empty()).filter(|lines| !lines.is_empty()).map(|lines| lines.join(" ")).collect()
}

fn summary(module: &Module) -> &'static str {
    module.doc.lines().next().unwrap_or_default().trim()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_page_is_complete_and_its_examples_are_yaml() {
        for module in all() {
            assert!(!summary(module).is_empty() && page::page(module).contains("EXAMPLES"), "{}", module.name);
            let examples =
                crate::yaml::parse_data(module.examples).unwrap_or_else(|error| panic!("{}: {error}", module.name));
            assert!(examples.as_list().is_some_and(|tasks| !tasks.is_empty()), "{}", module.name);
            assert!(crate::yaml::parse_data(&page::snippet(module)).is_ok(), "{}", module.name);
        }
    }

    #[test]
    fn the_compatibility_page_lists_the_refused_options() {
        let mut table = "| Module | Option | Why it is refused |\n|---|---|---|\n".to_owned();
        for module in listed(&[]) {
            for option in module.spec.options() {
                table.extend(
                    option.refusal.map(|reason| format!("| `{}` | `{}` | {reason} |\n", module.name, option.name)),
                );
            }
        }
        let page = include_str!("../../../../docs/compatibility.md");
        assert!(page.contains(&format!("{table}\n")), "docs/compatibility.md should have this table:\n{table}");
    }
}
