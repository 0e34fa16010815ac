//! The connection, shell and become plugins in Python that a play and its hosts name in so many words.
//!
//! Nothing is rendered. `group_vars` and `host_vars` are read afresh, because a run must still find those that an earlier
//! play writes.

use std::path::Path;

use base::collections::PluginType;
use base::config::Setting;
use base::config::settings::connection::{DEFAULT_BECOME_METHOD, DEFAULT_TRANSPORT, SHELL_TYPE};
use base::value::{Map, Value};

use super::{is_in_python, is_posix_shell};
use crate::inventory::{Level, Name, VarsFolders, split_pattern};
use crate::playbook::{Play, Step, Task, keywords};
use crate::vars::Store;

pub struct WrittenPlugins<'a> {
    store: &'a Store,
    folders: VarsFolders,
}

impl<'a> WrittenPlugins<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, folders: VarsFolders::new(&store.inputs.environment).without_encrypted() }
    }

    /// The play's hosts, unless a template names them.
    pub fn hosts(&self, play: &Play) -> Vec<Name> {
        let patterns = play.keywords.hosts.written().map(keywords::items).unwrap_or_default();
        let literal = patterns.iter().filter_map(Value::as_text).filter(|pattern| !pattern.is_template());
        if literal.clone().count() < patterns.len() {
            return Vec::new();
        }
        let terms: Vec<String> = literal.flat_map(|pattern| split_pattern(pattern)).collect();
        let inventory = self.store.inventory();
        let mut hosts = inventory.select(&terms).unwrap_or_default().hosts;
        if let Some(limit) = &self.store.inputs.limit {
            let allowed = inventory.select(limit).unwrap_or_default().hosts;
            hosts.retain(|host| allowed.contains(host));
        }
        hosts.into_iter().collect()
    }

    /// Those that these settings name.
    pub fn among(&self, value_of: &dyn Fn(&'static Setting) -> Option<Value>) -> Vec<(PluginType, String)> {
        let catalog = &self.store.inputs.environment.catalog;
        let settings = [
            (PluginType::Connection, &DEFAULT_TRANSPORT),
            (PluginType::Shell, &SHELL_TYPE),
            (PluginType::Become, &DEFAULT_BECOME_METHOD),
        ];
        let plugin = |(kind, setting)| {
            let value = value_of(setting)?;
            let name = value.as_text().filter(|text| !text.is_template())?;
            let needs_python =
                if kind == PluginType::Shell { !is_posix_shell(&value) } else { is_in_python(catalog, kind, name) };
            needs_python.then(|| (kind, name.to_string()))
        };
        settings.into_iter().filter_map(plugin).collect()
    }

    fn in_variables(&self, variables: &Map) -> Vec<(PluginType, String)> {
        self.among(&|setting| variables.get(setting.vars[0]).cloned())
    }

    pub fn of_host(&self, play: &Play, host: &Name) -> Vec<(PluginType, String)> {
        let inventory = self.store.inventory();
        let mut layers = inventory.layers(host, None, &[], self.store.config()).unwrap_or_default();
        let groups = [inventory.groups_of(host), vec!["all".into()]].concat();
        let source = layers
            .iter()
            .find_map(|layer| layer.vars.get("inventory_dir").filter(|dir| !dir.is_none()))
            .map(Value::to_string);
        for dir in source.iter().map(Path::new).chain([&*play.vars.dir]) {
            // A file that cannot be read here, such as an encrypted one, is left to the run.
            for group in groups.chunks(1) {
                _ = self.folders.add_layers(&mut layers, Level::GroupVars, dir, group);
            }
            _ = self.folders.add_layers(&mut layers, Level::HostVars, dir, std::slice::from_ref(host));
        }
        layers.iter().flat_map(|layer| self.in_variables(&layer.vars)).collect()
    }

    /// By what holds for all of its hosts.
    pub fn of_play(&self, play: &Play) -> Vec<(PluginType, String)> {
        let mut found = self.among(&|setting| Some(self.store.config().value(setting).clone()));
        let shared = self.store.inputs.extra_vars.iter().chain(play.vars.own_layers().iter().map(|layer| &layer.vars));
        found.extend(shared.flat_map(|variables| self.in_variables(variables)));
        for steps in play.sections.iter().chain([&play.fact_gathering]) {
            Step::for_each_task(steps, &mut |task| found.extend(self.among(&|setting| keyword(task, setting))));
        }
        found
    }
}

/// What the task, its blocks or its role give for this setting, as a variable or else as a keyword without a template.
pub fn keyword(task: &Task, setting: &Setting) -> Option<Value> {
    if let Some(value) = task.inherited.variable(setting.vars[0]) {
        return Some(value.clone());
    }
    let keywords = &task.keywords;
    match setting.vars[0] {
        "ansible_connection" => keywords.connection.literal().cloned().map(Value::from),
        "ansible_become_method" => keywords.become_method.literal().cloned().map(Value::from),
        "ansible_become" => keywords.r#become.literal().copied().map(Value::from),
        _ => None,
    }
}
