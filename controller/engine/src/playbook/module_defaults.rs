//! The `module_defaults` in force for a task.

use base::collections::PluginType;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::built_in::built_in;
use super::resolve::{ModuleSearch, installed_original, stand_ins_of};

#[derive(Clone, Default)]
pub struct ModuleDefaults {
    /// The arguments of each module and action group. An inner entry replaces an outer one whole.
    arguments: Map,
    /// The modules of each action group among those.
    group_members: Map,
}

impl ModuleDefaults {
    /// Those of the groups that a module is in, and then its own.
    pub fn of<'a>(&'a self, module: &'a str) -> impl Iterator<Item = &'a Value> {
        let groups = self.group_members.named().filter(|(_, members)| members.get(module).is_some());
        groups.map(|(group, _)| group).chain([module]).filter_map(|name| self.arguments.get(name))
    }

    pub(super) fn add(&mut self, defaults: &Value, search: ModuleSearch, checks_groups: bool) -> Result<()> {
        let refusal = || {
            Diagnostic::parse(
                "The field 'module_defaults' is supposed to be a dictionary or list of dictionaries, the keys of which must be \
 static action, module, or group names. Only the values may contain templates.",
            )
        };
        for (name, arguments) in defaults.as_map().ok_or_else(refusal)? {
            let text = name.as_str().ok_or_else(refusal)?;
            let Some(group) = text.strip_prefix("group/") else {
                let prefix = if text.contains('.') { "" } else { "ansible.legacy." };
                let module = search.resolve(name).map_err(|error| {
                    error.context(format!("Could not resolve action {prefix}{text} in module_defaults"))
                })?;
                self.arguments.insert(module, arguments.clone());
                continue;
            };
            let members = search
                .catalog
                .group_members(group, stand_ins_of, if checks_groups { base::diagnostic::warn } else { drop })
                .map_err(|error| error.at(name.origin()).context("Error loading module_defaults"))?;
            // A member may be an old name, which tasks are not known by.
            let follow = |member: String| {
                let is_native = |name: &str| built_in(name).is_some();
                search.catalog.follow_and_report(PluginType::Module, &member, is_native, drop).unwrap_or(member)
            };
            let resolved = |member: String| match built_in(&member) {
                Some(native) if installed_original(search.catalog, native).is_none() => native.to_owned(),
                _ => member,
            };
            self.group_members
                .insert(text, members.into_iter().map(|member| (resolved(follow(member)), true)).collect::<Map>());
            self.arguments.insert(text, arguments.clone());
        }
        Ok(())
    }
}
