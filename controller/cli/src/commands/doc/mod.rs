//! `errand doc`: each module's page, from its own declaration.

mod json;
mod overview;
mod page;
mod plugins;

use std::path::PathBuf;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name, without_legacy};
use base::diagnostic::{Diagnostic, Result};
use base::value::{JsonStyle, Map, Value};
use bridge::documentation;
use clap::Args;
use engine::playbook::short_name;
pub use overview::overview;
use sdk::Module;

use super::content::ModulePath;
use super::{CommandContext, CommandStatus, bad_options};
use crate::report::Tone;

#[derive(Args)]
pub struct DocFlags {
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
    /// The kind of plugin. Only modules have pages; the others can be listed
    #[arg(short = 't', long = "type", value_parser = plugins::KINDS, default_value = "module")]
    kind: String,
    /// Also look in this folder's library and collections
    #[arg(long, value_name = "DIR")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    modules: ModulePath,
}

struct Page {
    /// What a task calls the module.
    name: String,
    /// With its collection, if it has one.
    full_name: String,
    content: Value,
}

impl Page {
    fn native(module: &Module) -> Self {
        Self { name: module.name.into(), full_name: module.full_name(), content: json::describe(module).into() }
    }

    /// A page with only what `--list` shows.
    fn summary(full_name: &str, summary: &str) -> Self {
        let content = Map::new().with("doc", Map::new().with("short_description", summary)).into();
        Self { name: full_name.into(), full_name: full_name.into(), content }
    }

    fn foreign(catalog: &Catalog, full_name: &str) -> Option<Result<Self>> {
        let name = without_legacy(full_name).to_owned();
        let content = documentation(catalog, &catalog.file(PluginType::Module, full_name)?);
        Some(content.map(|content| Self { full_name: name.clone(), name, content: content.into() }))
    }
}

pub fn run(flags: &DocFlags, mut context: CommandContext) -> Result<CommandStatus> {
    flags.modules.apply(&mut context.config);
    let catalog = Catalog::new(&context.config);
    if let Some(folder) = super::adhoc::playbook_dir(flags.playbook_dir.as_ref(), &context.config) {
        catalog.add_playbook_folder(&folder);
    }
    let pages = match (flags.kind.as_str(), flags.list) {
        ("module", true) => listed_pages(&catalog, &flags.names),
        ("module", false) => named(&catalog, &flags.names)?,
        (kind, true) => {
            let listed = plugins::listed(kind).into_iter().filter(|(name, _)| is_in(&flags.names, name));
            listed.map(|(name, summary)| Page::summary(&name, &summary)).collect()
        }
        (kind, false) => {
            let error = bad_options(format!("errand has no pages for {kind} plugins."));
            return Err(error.hint(format!("`errand doc --list --type {kind}` names them.")));
        }
    };
    let text = if flags.json {
        let describe =
            |page: &Page| if flags.list { page::summary(&page.content).into() } else { page.content.clone() };
        let pages: Map = pages.iter().map(|page| (&page.full_name, describe(page))).collect();
        Value::from(pages).json_text(&JsonStyle::BLOCK)
    } else {
        let width = pages.iter().map(|page| page.full_name.len()).max().unwrap_or(0);
        let render = |page: &Page| match () {
            () if flags.list => format!("{:width$} {}", page.full_name, page::summary(&page.content)),
            () if flags.snippet => page::snippet(&page.name, &page.content),
            () => page::page(&page.full_name, &page.content),
        };
        pages.iter().map(render).collect::<Vec<_>>().join("\n")
    };
    context.screen.say(Tone::Plain, text.trim_end());
    Ok(0)
}

/// Whether the name is in one of the collections. An empty list stands for all of them.
fn is_in(collections: &[String], full_name: &str) -> bool {
    collections.is_empty() || collections.iter().any(|name| full_name.starts_with(&format!("{name}.")))
}

fn listed(collections: &[String]) -> Vec<&'static Module> {
    let mut modules: Vec<_> = sdk::all().filter(|module| is_in(collections, &module.full_name())).collect();
    modules.sort_by_key(|module| module.full_name());
    modules
}

/// The native modules and the user's own. An installed collection's others are listed only when it is named.
fn listed_pages(catalog: &Catalog, collections: &[String]) -> Vec<Page> {
    let mut pages: Vec<Page> = listed(collections).into_iter().map(Page::native).collect();
    let mut foreign = Vec::new();
    if collections.is_empty() || collections.iter().any(|name| name == LEGACY) {
        foreign.extend(catalog.local_plugins(PluginType::Module).keys().map(|name| format!("{LEGACY}.{name}")));
    }
    for collection in collections.iter().filter(|name| *name != BUILTIN).filter_map(|name| catalog.collection(name)) {
        let full_names =
            collection.plugins(PluginType::Module).into_keys().map(|name| format!("{}.{name}", collection.name));
        foreign.extend(full_names.filter(|name| sdk::find(name).is_none() && !name.contains("._")));
    }
    let undocumented = |name: &String| Page::summary(short_name(name), "UNDOCUMENTED");
    pages.extend(
        foreign
            .iter()
            .map(|name| Page::foreign(catalog, name).and_then(Result::ok).unwrap_or_else(|| undocumented(name))),
    );
    pages.sort_by(|left, right| left.full_name.cmp(&right.full_name));
    pages
}

fn named(catalog: &Catalog, names: &[String]) -> Result<Vec<Page>> {
    if names.is_empty() {
        return Err(bad_options("Name a module to describe.").hint("`errand doc --list` shows them all."));
    }
    let find = |name: &String| {
        let short = short_name(name);
        let native = sdk::find;
        if let Some(page) = Page::foreign(catalog, &format!("{LEGACY}.{}", name.trim_start_matches("ansible.legacy.")))
        {
            return page;
        }
        let full_name = if split_name(short).is_some() { short.into() } else { format!("{BUILTIN}.{short}") };
        let full_name = catalog.follow(PluginType::Module, &full_name, |name| native(name).is_some())?;
        let found = native(&full_name).map(Page::native).map(Ok).or_else(|| Page::foreign(catalog, &full_name));
        found.unwrap_or_else(|| {
            Err(Diagnostic::new(format!("errand has no module '{name}'."))
                .suggest(short, sdk::all().map(|module| module.name)))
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
        for module in sdk::all() {
            let content = Page::native(module).content;
            assert!(
                !summary(module).is_empty() && page::page(module.name, &content).contains("EXAMPLES"),
                "{}",
                module.name
            );
            let examples =
                base::yaml::parse_data(module.examples).unwrap_or_else(|error| panic!("{}: {error}", module.name));
            assert!(examples.as_list().is_some_and(|tasks| !tasks.is_empty()), "{}", module.name);
            assert!(base::yaml::parse_data(&page::snippet(module.name, &content)).is_ok(), "{}", module.name);
        }
    }
}
