//! Variables come in layers, which are shared and looked through, never copied together.

use std::net::IpAddr;
use std::path::Path;

use base::config::Config;
use base::config::settings::base::{DEFAULT_HASH_BEHAVIOUR, VARIABLE_PRECEDENCE};
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::{ALL, Inventory, Name, VarsFolders, name_value};

/// What kind of definition a layer holds, roughly from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Connection,
    RoleDefaults,
    InventoryGroup,
    GroupVars,
    InventoryHost,
    HostVars,
    Facts,
    PlayVars,
    VarsPrompt,
    VarsFiles,
    RoleVars,
    BlockVars,
    TaskVars,
    IncludeVars,
    SetFact,
    RoleParams,
    IncludeParams,
    ExtraVars,
    Magic,
    Loop,
}

#[derive(Clone, Debug)]
pub struct Layer {
    pub level: Level,
    /// The group or role that it belongs to.
    pub owner: Option<Name>,
    pub vars: Map,
}

impl Layer {
    pub fn new(level: Level, vars: Map) -> Self {
        Self { level, owner: None, vars }
    }

    pub fn of(level: Level, owner: &Name, vars: &Map) -> Self {
        Self { level, owner: Some(owner.clone()), vars: vars.clone() }
    }

    pub fn describe(&self) -> String {
        let level = match self.level {
            Level::Connection => "connection settings",
            Level::RoleDefaults => "role defaults",
            Level::InventoryGroup => "inventory group",
            Level::GroupVars => "group_vars",
            Level::InventoryHost => "inventory host",
            Level::HostVars => "host_vars",
            Level::Facts => "facts",
            Level::PlayVars => "play vars",
            Level::VarsPrompt => "vars_prompt",
            Level::VarsFiles => "vars_files",
            Level::RoleVars => "role vars",
            Level::BlockVars => "block vars",
            Level::TaskVars => "task vars",
            Level::IncludeVars => "include_vars",
            Level::SetFact => "set_fact or register",
            Level::RoleParams => "role parameters",
            Level::IncludeParams => "include parameters",
            Level::ExtraVars => "extra vars",
            Level::Magic => "magic variable",
            Level::Loop => "loop",
        };
        self.owner.as_ref().map_or_else(|| level.into(), |owner| format!("{level} '{owner}'"))
    }
}

/// Lays `stronger` over `vars` as `hash_behaviour` says.
pub fn combine(vars: &mut Map, stronger: &Map, config: &Config) {
    if config.text(&DEFAULT_HASH_BEHAVIOUR) == Some("merge") { vars.merge(stronger) } else { vars.update(stronger) }
}

pub fn flatten<'a>(maps: impl IntoIterator<Item = &'a Map>, config: &Config) -> Map {
    let mut vars = Map::new();
    maps.into_iter().for_each(|map| combine(&mut vars, map, config));
    vars
}

impl Inventory {
    /// All that the inventory and the folders beside it and the playbook define for a host, weakest first.
    pub fn layers(
        &self,
        host: &Name,
        folders: &VarsFolders,
        playbook_dirs: &[&Path],
        config: &Config,
    ) -> Result<Vec<Layer>> {
        let (all, groups) = ([Name::from(ALL)], self.groups_of(host));
        let inventory_dirs: Vec<&Path> = folders.inventory_dirs().collect();
        let mut layers = Vec::new();
        for step in config.list(&VARIABLE_PRECEDENCE) {
            let groups = if step.starts_with("all_") { &all[..] } else { &groups };
            match step {
                "all_inventory" | "groups_inventory" => {
                    for name in groups {
                        layers.extend(
                            self.groups[name].vars.iter().map(|vars| Layer::of(Level::InventoryGroup, name, vars)),
                        );
                    }
                }
                "all_plugins_inventory" | "groups_plugins_inventory" => {
                    folders.add_layers(&mut layers, Level::GroupVars, &inventory_dirs, groups)?;
                }
                "all_plugins_play" | "groups_plugins_play" => {
                    folders.add_layers(&mut layers, Level::GroupVars, playbook_dirs, groups)?;
                }
                _ => return Err(Diagnostic::new(format!("The setting 'precedence' has the unknown entry '{step}'."))),
            }
        }
        layers.push(match self.is_implicit_localhost(host) {
            true => Layer::new(Level::InventoryHost, Map::new().with("ansible_connection", "local")),
            false => Layer::new(Level::Magic, self.origin_vars(host)),
        });
        let own = self.hosts.get(host).into_iter().flat_map(|host| &host.vars);
        layers.extend(own.map(|vars| Layer::new(Level::InventoryHost, vars.clone())));
        layers.push(Layer::new(Level::Magic, identity_vars(host, groups)));
        for dirs in [&inventory_dirs, playbook_dirs] {
            folders.add_layers(&mut layers, Level::HostVars, dirs, std::slice::from_ref(host))?;
        }
        Ok(layers)
    }

    fn origin_vars(&self, name: &str) -> Map {
        let Some(host) = self.hosts.get(name) else {
            return Map::new();
        };
        // For a host list, Ansible has the word and not the null.
        let folder = |source: &str| {
            Path::new(source).parent().filter(|_| source.starts_with('/')).map_or("None".into(), Value::from)
        };
        let folder = host.source.as_deref().map(folder);
        Map::new().with("inventory_file", host.source.clone().map(name_value)).with("inventory_dir", folder)
    }
}

fn identity_vars(host: &Name, mut groups: Vec<Name>) -> Map {
    groups.sort();
    let short = host.split('.').next().filter(|_| host.parse::<IpAddr>().is_err()).unwrap_or(host);
    Map::new()
        .with("inventory_hostname", name_value(host.clone()))
        .with("inventory_hostname_short", short)
        .with("group_names", groups.into_iter().map(name_value).collect::<Value>())
}
