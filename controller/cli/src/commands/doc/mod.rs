//! `errand doc`: a native module's page from its declaration, and any other's from its `DOCUMENTATION`.

mod json;
mod keywords;
mod overview;
mod page;
mod plugins;
mod roles;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{BUILTIN, Catalog, LEGACY, PluginType, split_name, without_legacy};
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{JsonStyle, Map, Value};
use base::vault::Vault;
use bridge::{Plugins, Workers, documentation, documented_file, installed_plugins, short_description};
use clap::Args;
use engine::playbook::short_name;
pub use overview::overview;
use sdk::Module;

use super::content::ModulePath;
use super::{CommandContext, CommandStatus, Verbosity, bad_options};
use crate::report::Tone;

const UNDOCUMENTED: &str = "UNDOCUMENTED";

#[derive(Args)]
pub struct DocFlags {
    /// The modules or plugins to describe; with --list, the collections to list
    names: Vec<String>,
    /// List them, each with its summary
    #[arg(short, long, conflicts_with = "snippet")]
    list: bool,
    /// List them, each with its file
    #[arg(short = 'F', long = "list_files", visible_alias = "list-files", conflicts_with_all = ["snippet", "list"])]
    list_files: bool,
    /// Show a task, a lookup or an inventory source with every option, to start from
    #[arg(short, long, conflicts_with = "json")]
    snippet: bool,
    /// Print JSON, in the shape that ansible-doc gives
    #[arg(short, long)]
    json: bool,
    /// Print every page of every kind as JSON, for some collections or for all
    #[arg(long, conflicts_with_all = ["snippet", "list", "list_files", "entry_point"])]
    metadata_dump: bool,
    /// With --metadata-dump: put the error in place of a page that cannot be read
    #[arg(long)]
    no_fail_on_errors: bool,
    /// The kind of plugin
    #[arg(short = 't', long = "type", value_parser = plugins::KINDS, default_value = "module")]
    kind: String,
    /// Also look in this folder's library, plugin folders and collections
    #[arg(long, value_name = "DIR")]
    playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    modules: ModulePath,
    /// Folders for roles, before the configured ones
    #[arg(short, long, value_name = "PATH")]
    roles_path: Vec<String>,
    /// Describe only this entry point of a role
    #[arg(short, long, value_name = "NAME", conflicts_with_all = ["snippet", "list", "list_files"])]
    entry_point: Option<String>,
    #[command(flatten)]
    verbosity: Verbosity,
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
    fn summary(full_name: &str, summary: &str, file: Option<&Path>) -> Self {
        let content =
            Map::new().with("doc", Map::new().with("short_description", summary).with("filename", file)).into();
        Self { name: full_name.into(), full_name: full_name.into(), content }
    }

    fn foreign(plugins: &Plugins, full_name: &str) -> Option<Result<Self>> {
        let name = without_legacy(full_name).to_owned();
        let content = documentation(
            plugins,
            PluginType::Module,
            full_name,
            &plugins.catalog().file(PluginType::Module, full_name)?,
        );
        Some(content.map(|content| Self { full_name: name.clone(), name, content: content.into() }))
    }
}

/// For the commands that show plugins and run none.
pub fn installed_plugins_for(config: &Config, playbook_dir: Option<&PathBuf>) -> Plugins {
    let catalog = Arc::new(Catalog::new(config));
    if let Some(folder) = super::adhoc::playbook_dir(playbook_dir, config) {
        catalog.add_playbook_folder(&folder);
    }
    Plugins::new(Workers::new(catalog, config, Vault::default()))
}

pub fn run(flags: &DocFlags, mut context: CommandContext) -> Result<CommandStatus> {
    flags.verbosity.apply(&context.config);
    flags.modules.apply(&mut context.config);
    let plugins = installed_plugins_for(&context.config, flags.playbook_dir.as_ref());
    let (kind, lists) = (
        PluginType::named(&flags.kind).unwrap_or(PluginType::Module),
        flags.list || flags.list_files || flags.metadata_dump,
    );
    if flags.names.is_empty() && !lists {
        let error = bad_options("Missing name(s), incorrect options passed for detailed documentation.");
        return Err(error.hint(format!("`errand doc --list --type {}` shows them all.", flags.kind)));
    } else if flags.snippet && !["module", "lookup", "inventory"].contains(&flags.kind.as_str()) {
        let kinds = "inventory, lookup, module";
        return Err(Diagnostic::new(format!("Snippets are only available for the following plugin types: {kinds}")));
    } else if let Some(name) = flags.names.iter().find(|name| lists && name.split('.').count() != 2) {
        let form = "must be of the form namespace.collection";
        return Err(Diagnostic::new(format!("Invalid collection name ({form}): {name}")));
    } else if let Some(name) = flags.names.iter().find(|name| lists && !has_collection(plugins.catalog(), name)) {
        return Err(Diagnostic::new(format!(
            "Cannot use supplied collection '{name}': unable to locate collection {name}"
        )));
    } else if flags.metadata_dump {
        context.screen.say(Tone::Plain, &everything(flags, &context.config, &plugins)?.json_text(&JsonStyle::BLOCK));
        return Ok(0);
    } else if flags.kind == "keyword" {
        let shown = Value::from(if lists {
            keywords::list()
        } else {
            keywords::describe(flags.names.iter().map(String::as_str))
        });
        if flags.json {
            context.screen.say(Tone::Plain, &shown.json_text(&JsonStyle::BLOCK));
        } else if shown.is_truthy() {
            let options = base::yaml::EmitOptions { flow: Some(false), ..Default::default() };
            context.screen.say(Tone::Plain, base::yaml::emit(&shown, &options)?.trim_end());
        }
        return Ok(0);
    } else if flags.kind == "role" {
        context.screen.say(Tone::Plain, role_text(flags, &context.config, plugins.catalog())?.trim_end());
        return Ok(0);
    }
    let pages = match (kind, lists) {
        (PluginType::Module, true) => listed_pages(&plugins, &flags.names),
        (PluginType::Module, false) => named(&plugins, &flags.names)?,
        (_, true) => listed_plugins(&plugins, kind, &flags.names),
        (_, false) => flags
            .names
            .iter()
            .filter_map(|name| plugin_page(&plugins, kind, name).transpose())
            .collect::<Result<_>>()?,
    };
    if pages.is_empty() && !flags.json {
        return Ok(0);
    }
    let brief = |page: &Page| if flags.list { page::summary(&page.content) } else { page::file(&page.content) };
    let text = if flags.json {
        let describe = |page: &Page| match page.content.get("doc").and_then(|doc| doc.get("short_description")) {
            Some(with_markup) if flags.list && kind != PluginType::Module => with_markup.clone(),
            _ if lists => brief(page).into(),
            _ => page.content.clone(),
        };
        let pages: Map = pages.iter().map(|page| (&page.full_name, describe(page))).collect();
        Value::from(pages).json_text(&JsonStyle::BLOCK)
    } else {
        let width = pages.iter().map(|page| page.full_name.len()).max().unwrap_or(0);
        let render = |page: &Page| match () {
            () if lists => format!("{:width$} {}", page.full_name, brief(page)),
            () if flags.snippet => page::snippet(kind, &page.name, &page.content),
            () => page::page(kind, &page.full_name, &page.content),
        };
        pages.iter().map(render).collect::<Vec<_>>().join("\n")
    };
    context.screen.say(Tone::Plain, text.trim_end());
    Ok(0)
}

fn has_collection(catalog: &Catalog, name: &str) -> bool {
    let only = [name.to_owned()];
    let has_plugin = |kind: &&str| plugins::listed(kind).iter().any(|(plugin, _)| is_in(&only, plugin));
    name == LEGACY
        || !listed(&only).is_empty()
        || plugins::KINDS.iter().any(has_plugin)
        || catalog.collection(name).is_some()
}

/// For `--metadata-dump`.
fn everything(flags: &DocFlags, config: &Config, plugins: &Plugins) -> Result<Value> {
    let mut all = Map::new().with("keyword", keywords::describe(keywords::names()));
    let mut roles = find_roles(flags, config, plugins.catalog());
    roles.retain(|name, _| is_in(&flags.names, name));
    let entry = |page: Result<Value>| match page {
        Err(error) if flags.no_fail_on_errors => Ok(Map::new().with("error", error.to_string()).into()),
        other => other,
    };
    let roles = roles.iter().map(|(name, role)| Ok((name, entry(role.data(None).map(Value::from))?)));
    all.insert("role", roles.collect::<Result<Map>>()?);
    for kind in plugins::KINDS.into_iter().filter_map(PluginType::named) {
        let is_module = kind == PluginType::Module;
        let listed =
            if is_module { listed_pages(plugins, &flags.names) } else { listed_plugins(plugins, kind, &flags.names) };
        let mut pages = Map::new();
        for Page { full_name, content: summary, .. } in listed {
            let page = match is_module {
                true => named(plugins, std::slice::from_ref(&full_name)).map(|mut found| found.pop()),
                false => plugin_page(plugins, kind, &full_name),
            };
            pages.insert(full_name, entry(page.map(|page| page.map_or(summary, |page| page.content)))?);
        }
        all.insert(kind.noun(), pages);
    }
    Ok(Map::new().with("all", all).into())
}

fn find_roles(flags: &DocFlags, config: &Config, catalog: &Catalog) -> BTreeMap<String, roles::DocumentedRole> {
    let beside = super::adhoc::playbook_dir(flags.playbook_dir.as_ref(), config).map(|folder| folder.join("roles"));
    let given = flags.roles_path.iter().rev().flat_map(|path| path.split(':')).map(paths::from_here);
    let folders = beside.into_iter().chain(given).chain(config.paths(&DEFAULT_ROLES_PATH).map(PathBuf::from));
    roles::find(&Vec::from_iter(folders), catalog)
}

fn role_text(flags: &DocFlags, config: &Config, catalog: &Catalog) -> Result<String> {
    let mut found = find_roles(flags, config, catalog);
    if flags.list || flags.list_files {
        found.retain(|name, _| is_in(&flags.names, name));
        return Ok(roles::list(&found, flags.json));
    }
    for name in flags.names.iter().filter(|name| !found.contains_key(*name)) {
        warn(not_found(name).suggest(name, found.keys()));
    }
    found.retain(|name, _| flags.names.contains(name));
    roles::describe(&found, flags.entry_point.as_deref(), flags.json)
}

/// As in Ansible, this is only a warning, and the other names are still described.
fn not_found(name: &str) -> Diagnostic {
    Diagnostic::new(format!("{name} was not found"))
}

/// errand's own plugins and the installed ones. Where both have a name, the summary is the installed one's.
fn listed_plugins(plugins: &Plugins, kind: PluginType, collections: &[String]) -> Vec<Page> {
    let native = plugins::listed(kind.noun()).into_iter().filter(|(name, _)| is_in(collections, name));
    let mut pages: BTreeMap<_, _> =
        native.map(|(name, summary)| (name.clone(), Page::summary(&name, &summary, None))).collect();
    for (name, file) in installed_plugins(plugins, kind, |collection| is_in(collections, &format!("{collection}."))) {
        match short_description(&file) {
            None if pages.contains_key(&name) => {}
            summary => {
                let page = Page::summary(&name, summary.as_deref().unwrap_or(UNDOCUMENTED), Some(&file));
                pages.insert(name, page);
            }
        }
    }
    pages.into_values().collect()
}

/// A native plugin that is not installed too has only its summary.
fn plugin_page(plugins: &Plugins, kind: PluginType, name: &str) -> Result<Option<Page>> {
    let native = plugins::listed(kind.noun());
    let content = match documented_file(plugins, kind, name)? {
        Some((full_name, file)) => documentation(plugins, kind, &full_name, &file)?.into(),
        None => {
            let in_core = format!("{BUILTIN}.{}", without_legacy(name));
            let Some((_, summary)) = native.iter().find(|(known, _)| known == name || *known == in_core) else {
                warn(not_found(name).suggest(name, native.iter().map(|(known, _)| short_name(known))));
                return Ok(None);
            };
            Page::summary(name, summary, None).content
        }
    };
    Ok(Some(Page { name: name.into(), full_name: name.into(), content }))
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
fn listed_pages(plugins: &Plugins, collections: &[String]) -> Vec<Page> {
    let catalog = plugins.catalog();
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
    let undocumented = |name: &String| Page::summary(short_name(name), UNDOCUMENTED, None);
    pages.extend(
        foreign
            .iter()
            .map(|name| Page::foreign(plugins, name).and_then(Result::ok).unwrap_or_else(|| undocumented(name))),
    );
    pages.sort_by(|left, right| left.full_name.cmp(&right.full_name));
    pages
}

fn named(plugins: &Plugins, names: &[String]) -> Result<Vec<Page>> {
    let catalog = plugins.catalog();
    let find = |name: &String| {
        let short = short_name(name);
        let native = sdk::find;
        if let Some(page) = Page::foreign(plugins, &format!("{LEGACY}.{}", name.trim_start_matches("ansible.legacy.")))
        {
            return page.map(Some);
        }
        let full_name = if split_name(short).is_some() { short.into() } else { format!("{BUILTIN}.{short}") };
        let full_name = catalog.follow(PluginType::Module, &full_name, |name| native(name).is_some())?;
        let found = native(&full_name).map(Page::native).map(Ok).or_else(|| Page::foreign(plugins, &full_name));
        if found.is_none() {
            warn(not_found(name).suggest(short, sdk::all().map(|module| module.name)));
        }
        found.transpose()
    };
    names.iter().filter_map(|name| find(name).transpose()).collect()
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
                !summary(module).is_empty()
                    && page::page(PluginType::Module, module.name, &content).contains("EXAMPLES"),
                "{}",
                module.name
            );
            let examples =
                base::yaml::parse_data(module.examples).unwrap_or_else(|error| panic!("{}: {error}", module.name));
            assert!(examples.as_list().is_some_and(|tasks| !tasks.is_empty()), "{}", module.name);
            assert!(
                base::yaml::parse_data(&page::snippet(PluginType::Module, module.name, &content)).is_ok(),
                "{}",
                module.name
            );
        }
    }
}
