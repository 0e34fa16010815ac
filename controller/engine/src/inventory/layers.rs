//! Variables come in layers, which are shared and looked through, never copied together.

use base::config::Config;
use base::config::settings::base::DEFAULT_HASH_BEHAVIOUR;
use base::value::Map;

use super::Name;

/// What kind of definition a layer holds, roughly from the weakest to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Connection,
    RoleDefaults,
    InventoryGroup,
    GroupVars,
    PluginForGroups,
    InventoryHost,
    HostVars,
    PluginForHost,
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
    /// The group, role or plugin that it belongs to.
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
            Level::PluginForGroups => "group variables of the vars plugin",
            Level::PluginForHost => "host variables of the vars plugin",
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
