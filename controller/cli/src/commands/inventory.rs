//! `errand inventory`.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use base::config::settings::base::INVENTORY_EXPORT;
use base::diagnostic::{Context, Result};
use base::value::{JsonStyle, Map, Value};
use base::yaml::{self, EmitOptions};
use clap::Args;
use engine::inventory::{ALL, Level, Name, Names, flatten, name_value, split_pattern};
use engine::vars::{Purpose, Reading, Scope, Store};

use super::adhoc::playbook_dir;
use super::content::ContentFlags;
use super::{CommandContext, CommandStatus, bad_options, working_folder};
use crate::report::Tone;

#[derive(Args)]
pub struct InventoryFlags {
    /// The group at which --graph starts
    #[arg(default_value = ALL)]
    group: String,
    /// Show all groups and hosts with their variables
    #[arg(long)]
    list: bool,
    /// Show one host's variables
    #[arg(long)]
    host: Option<String>,
    /// Show the groups as a tree
    #[arg(long)]
    graph: bool,
    /// With --host: show where each variable comes from, and what it overrides
    #[arg(long, requires = "host", conflicts_with_all = ["yaml", "export"])]
    explain: bool,
    /// With --graph: show variables too
    #[arg(long)]
    vars: bool,
    /// Write YAML, not JSON
    #[arg(short, long)]
    yaml: bool,
    /// Write TOML, not JSON. As in Ansible, --yaml overrules it
    #[arg(long, conflicts_with = "explain")]
    toml: bool,
    /// Leave each variable with the group or host that defines it
    #[arg(long)]
    export: bool,
    /// Write to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where group_vars, host_vars, plugins and collections are found besides
    #[arg(long, value_name = "DIR")]
    pub playbook_dir: Option<PathBuf>,
    #[command(flatten)]
    content: ContentFlags,
}

pub fn run(flags: &InventoryFlags, CommandContext { config, screen }: CommandContext) -> Result<CommandStatus> {
    flags.content.verbosity.apply(&config);
    if base::diagnostic::verbosity() > 0 {
        super::running::announce(&config, &screen);
    }
    let actions = "one of --host, --graph or --list";
    match [flags.list, flags.host.is_some(), flags.graph].iter().filter(|chosen| **chosen).count() {
        0 => return Err(bad_options(format!("No action selected, at least {actions} needs to be specified."))),
        1 => {}
        _ => {
            return Err(bad_options(format!("Conflicting options used, only {actions} can be used at the same time.")));
        }
    }
    let (dir, export) =
        (playbook_dir(flags.playbook_dir.as_ref(), &config), flags.export || config.flag(&INVENTORY_EXPORT));
    let playbook_dirs = Vec::from_iter(dir.clone());
    let shows_vars = !flags.graph || flags.vars;
    let purpose = if shows_vars { Purpose::ShowVariables } else { Purpose::ListHosts };
    let store = flags.content.open(
        config,
        Map::new(),
        Map::new(),
        flags.explain,
        Reading { purpose, playbook_dirs, ..Reading::default() },
    )?;
    // As in Ansible, a host's variables include those in the working folder, and an export does not.
    if let Some(dir) = dir.or_else(|| working_folder().ok().filter(|_| !export)) {
        store.set_playbook_dir(&dir);
    }
    let hosts = if flags.graph { store.inventory().members(ALL) } else { store.select(&[ALL.into()])? };
    if flags.list || (flags.graph && flags.vars) {
        store.prepare_for(&Vec::from_iter(&hosts), 0, None)?;
    }
    let view = InventoryView { hosts: hosts.into_iter().collect(), store: &store, export };
    let serialize = |data: Map| match flags.yaml {
        true => yaml::emit(&data.into(), &EmitOptions { flow: Some(false), ..EmitOptions::default() }),
        false if flags.toml => base::toml::emit(&data),
        false => Ok(Value::from(data).json_text(&JsonStyle::BLOCK)),
    };
    let text = match flags.host.as_deref().map(|pattern| single_host(&store, pattern)).transpose()? {
        Some(host) if flags.explain => explain(&store, &host)?,
        Some(host) => serialize(view.host_vars(&host)?)?,
        None if flags.graph => view.graph(&flags.group, flags.vars)?,
        None if flags.yaml => serialize(Map::new().with(ALL, view.tree(&ALL.into(), &mut Seen::default())?))?,
        None if flags.toml => serialize(view.tables()?)?,
        None => serialize(view.listing()?)?,
    };
    store.close()?;
    match &flags.output {
        Some(path) => std::fs::write(path, text)
            .context(|| format!("Unable to write to destination file '{}'", path.display()))?,
        None => screen.say(Tone::Plain, &text),
    }
    Ok(0)
}

fn single_host(store: &Store, pattern: &str) -> Result<Name> {
    match &store.select_unlimited(&split_pattern(pattern))?.into_iter().collect::<Vec<_>>()[..] {
        [host] => Ok(host.clone()),
        _ => Err(bad_options("You must pass a single valid host to --host parameter")
            .suggest(pattern, store.inventory().host_names())),
    }
}

fn explain(store: &Arc<Store>, host: &Name) -> Result<String> {
    let scope = Scope::of_host(store, host)?;
    Ok(scope.defined_names().into_iter().map(|name| scope.explain(name).to_string()).collect::<Vec<_>>().join("\n"))
}

/// Text that must not be rendered keeps that mark in the listing, so that the output can serve as an inventory.
fn mark_inert(value: &Value) -> Value {
    match value {
        Value::Str(text) if !text.is_trusted() => Map::new().with("__ansible_unsafe", text.as_str()).into(),
        Value::List(items) => items.iter().map(mark_inert).collect(),
        Value::Map(map) => Value::Map(map.iter().map(|(key, item)| (key.clone(), mark_inert(item))).collect()),
        other => other.clone(),
    }
}

struct InventoryView<'a> {
    store: &'a Store,
    /// Those within `--limit`, which a graph does not heed.
    hosts: Names,
    export: bool,
}

#[derive(Default)]
struct Seen {
    groups: HashSet<Name>,
    hosts: HashSet<Name>,
}

impl InventoryView<'_> {
    fn host_vars(&self, host: &Name) -> Result<Map> {
        let layers = self.store.inventory_layers(host, None)?;
        let is_shown = |level| {
            matches!(level, Level::InventoryHost | Level::HostVars | Level::PluginForHost)
                || (!self.export && level != Level::Magic)
        };
        let mut shown: Vec<_> = layers.iter().filter(|layer| is_shown(layer.level)).map(|layer| &layer.vars).collect();
        let (facts, extra) = (self.store.facts(host), &self.store.inputs.extra_vars);
        if !self.export {
            shown.push(&facts);
            shown.extend(extra);
        }
        Ok(flatten(shown, self.store.config()))
    }

    fn group_vars(&self, name: &Name) -> Result<Map> {
        let (own, priority) =
            self.store.inventory().group(name).map(|group| (group.vars.clone(), group.priority)).unwrap_or_default();
        let layers = self.store.plugin_layers(Level::GroupVars, name)?;
        let mut vars = flatten(own.iter().chain(layers.iter().map(|layer| &layer.vars)), self.store.config());
        if let Some(priority) = priority.filter(|priority| *priority != 1) {
            vars.insert("ansible_group_priority", priority);
        }
        Ok(vars)
    }

    /// A group's children and its own hosts. `all` has its hosts through the others.
    fn content(&self, name: &str) -> (Vec<Name>, Vec<Name>) {
        let inventory = self.store.inventory();
        let Some(group) = inventory.group(name) else { return Default::default() };
        let hosts = group.hosts.iter().filter(|host| name != ALL && self.hosts.contains(*host));
        (group.children.iter().cloned().collect(), hosts.cloned().collect())
    }

    fn listing(&self) -> Result<Map> {
        let (mut listing, mut all_vars) = (Map::new(), Map::new());
        let names: Vec<Name> = self.store.inventory().group_names().cloned().collect();
        for name in names {
            let (children, hosts) = self.content(&name);
            let list = |names: Vec<Name>| names.into_iter().map(name_value).collect::<Value>();
            let vars = if self.export { self.group_vars(&name)? } else { Map::new() };
            let group = without_empty(
                Map::new()
                    .with("hosts", list(hosts))
                    .with("children", list(children))
                    .with("vars", mark_inert(&vars.into())),
            );
            listing.insert(name_value(name), group);
        }
        for host in &self.hosts {
            all_vars.insert(name_value(host.clone()), mark_inert(&self.host_vars(host)?.into()));
        }
        let meta = Map::new().with("hostvars", without_empty(all_vars)).with("profile", "inventory_legacy");
        Ok(without_empty(listing).with("_meta", meta))
    }

    /// A table for each group, as a TOML inventory has them. A host's variables stand where it first comes up.
    fn tables(&self) -> Result<Map> {
        let (mut tables, mut seen) = (Map::new(), HashSet::new());
        let names: Vec<Name> = self.store.inventory().group_names().cloned().collect();
        for name in names {
            let ((children, hosts), mut members) = (self.content(&name), Map::new());
            for host in hosts {
                let vars = if seen.insert(host.clone()) { self.host_vars(&host)? } else { Map::new() };
                members.insert(name_value(host), vars);
            }
            let children: Value = children.into_iter().filter(|_| *name != *ALL).map(name_value).collect();
            let vars = if self.export { self.group_vars(&name)? } else { Map::new() };
            tables.insert(
                name_value(name),
                without_empty(Map::new().with("children", children).with("hosts", members).with("vars", vars)),
            );
        }
        Ok(without_empty(tables))
    }

    /// A group or host that comes up again is only named.
    fn tree(&self, name: &Name, seen: &mut Seen) -> Result<Map> {
        let ((children, hosts), mut below, mut members) = (self.content(name), Map::new(), Map::new());
        for child in children {
            let is_new = seen.groups.insert(child.clone());
            let content = if is_new { self.tree(&child, seen)? } else { Map::new() };
            if !is_new || !content.is_empty() {
                below.insert(name_value(child), content);
            }
        }
        for host in hosts {
            let vars = if seen.hosts.insert(host.clone()) { self.host_vars(&host)? } else { Map::new() };
            members.insert(name_value(host), vars);
        }
        let vars = if self.export { self.group_vars(name)? } else { Map::new() };
        Ok(without_empty(Map::new().with("children", below).with("hosts", members).with("vars", vars)))
    }

    fn graph(&self, top: &str, with_vars: bool) -> Result<String> {
        if self.store.inventory().group(top).is_none() {
            let error = bad_options("Pattern must be valid group name when using --graph");
            return Err(error.suggest(top, self.store.inventory().group_names()));
        }
        let mut lines = Vec::new();
        self.draw(&top.into(), 0, with_vars, &mut lines)?;
        Ok(lines.join("\n"))
    }

    fn draw(&self, name: &Name, depth: usize, with_vars: bool, lines: &mut Vec<String>) -> Result<()> {
        let line =
            |depth: usize, text: String| format!("{}{}{text}", "  |".repeat(depth), if depth > 0 { "--" } else { "" });
        let variables = |depth: usize, vars: Map| {
            let mut vars: Vec<(String, &Value)> = vars.iter().map(|(name, value)| (name.to_string(), value)).collect();
            vars.sort_by(|(left, _), (right, _)| left.cmp(right));
            vars.into_iter().map(|(name, value)| line(depth, format!("{{{name} = {value}}}"))).collect::<Vec<_>>()
        };
        let (children, hosts) = self.content(name);
        lines.push(line(depth, format!("@{name}:")));
        for child in children.iter() {
            self.draw(child, depth + 1, with_vars, lines)?;
        }
        for host in hosts {
            lines.push(line(depth + 1, host.to_string()));
            if with_vars {
                lines.extend(variables(depth + 2, self.host_vars(&host)?));
            }
        }
        if with_vars {
            lines.extend(variables(depth + 1, self.group_vars(name)?));
        }
        Ok(())
    }
}

fn without_empty(mut map: Map) -> Map {
    map.retain(|_, value| value.is_truthy());
    map
}
