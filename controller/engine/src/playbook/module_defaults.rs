//! The `module_defaults` in force for a task.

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

    pub(super) fn add(&mut self, defaults: &Value, search: ModuleSearch) -> Result<()> {
        let refusal = || Diagnostic::parse("module_defaults must be a mapping of module names to their arguments.");
        for (name, arguments) in defaults.as_map().ok_or_else(refusal)? {
            let text = name.as_str().ok_or_else(refusal)?;
            let Some(group) = text.strip_prefix("group/") else {
                self.arguments.insert(search.resolve(name)?, arguments.clone());
                continue;
            };
            let members = search.catalog.group_members(group, stand_ins_of).map_err(|error| error.at(name.origin()))?;
            let resolved = |member: String| match built_in(&member) {
                Some(native) if installed_original(search.catalog, native).is_none() => native.to_owned(),
                _ => member,
            };
            self.group_members
                .insert(text, members.into_iter().map(|member| (resolved(member), true)).collect::<Map>());
            self.arguments.insert(text, arguments.clone());
        }
        Ok(())
    }
}
