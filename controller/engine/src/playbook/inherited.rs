//! What a task takes from the play, roles, imports and blocks around it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::Catalog;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;

use super::keywords::{self, Keyword};
use super::{Role, resolve};
use crate::inventory::{Layer, Level};

/// Every list is outermost first.
#[derive(Clone, Default)]
pub struct Inherited {
    pub(super) keywords: Vec<Map>,
    pub when: Vec<Value>,
    pub tags: Vec<String>,
    /// Why some tags are missing. As in Ansible, that is an error only once tasks are selected by them.
    pub(super) undefined_tags: Option<Diagnostic>,
    pub environment: Vec<Value>,
    /// The arguments of each module and action group. An inner entry replaces an outer one whole.
    module_defaults: Map,
    /// The modules of each action group among those.
    group_members: Map,
    pub catalog: Arc<Catalog>,
    pub(super) is_survey: bool,
    pub collections: Vec<String>,
    pub(super) vars: Vec<Layer>,
    pub(super) include_params: Vec<Layer>,
    /// The task's own role last, after those that depend on it or include it.
    pub roles: Vec<Arc<Role>>,
    pub(super) role_layers: Arc<RoleLayers>,
    /// `role_name`, `ansible_search_path` and the like.
    pub(super) magic: Map,
    /// The file that is being read.
    pub file: Option<Arc<Path>>,
    /// The folder of the task file included last, within the current role.
    pub(super) include_dir: Option<PathBuf>,
    pub(super) include_depth: usize,
    pub in_handler: bool,
}

#[derive(Default)]
pub(super) struct RoleLayers {
    pub defaults: Vec<Layer>,
    pub vars: Vec<Layer>,
    pub params: Vec<Layer>,
}

impl Inherited {
    pub fn new(catalog: &Arc<Catalog>) -> Self {
        Self { catalog: catalog.clone(), ..Self::default() }
    }

    pub(super) fn for_handlers(&self) -> Self {
        Self { in_handler: true, ..self.clone() }
    }

    /// The `module_defaults` of the groups that a module is in, and then its own.
    pub fn defaults_for<'a>(&'a self, module: &'a str) -> impl Iterator<Item = &'a Value> {
        let groups = self.group_members.named().filter(|(_, members)| members.get(module).is_some());
        groups.map(|(group, _)| group).chain([module]).filter_map(|name| self.module_defaults.get(name))
    }

    /// Takes in the keywords of `entry`, except for `vars` and `tags`.
    pub(super) fn absorb(&mut self, entry: &Map) -> Result<()> {
        let is_inherited = |key: &Value| key.as_str().is_some_and(|key| keywords::INHERITED.contains(&key));
        let own: Map = entry.iter().filter(|(key, _)| is_inherited(key)).map(|(k, v)| (k.clone(), v.clone())).collect();
        self.keywords.extend(Some(own).filter(|own| !own.is_empty()));
        self.when.extend(keywords::list(entry, "when"));
        self.environment.extend(keywords::list(entry, "environment"));
        self.collections.extend(keywords::list(entry, "collections").iter().map(Value::to_string));
        if entry.get("debugger").is_some_and(|mode| !mode.is_none() && mode.as_str() != Some("never")) {
            return Err(Diagnostic::parse("The 'debugger' keyword is not supported.")
                .at(entry.key_origin("debugger"))
                .hint("Remove it. --start-at-task and --explain help to find a fault."));
        }
        keywords::list(entry, "module_defaults").iter().try_for_each(|defaults| {
            self.absorb_module_defaults(defaults).map_err(|error| error.at(entry.key_origin("module_defaults")))
        })
    }

    fn absorb_module_defaults(&mut self, defaults: &Value) -> Result<()> {
        let refusal = || Diagnostic::parse("module_defaults must be a mapping of module names to their arguments.");
        for (name, arguments) in defaults.as_map().ok_or_else(refusal)? {
            let text = name.as_str().ok_or_else(refusal)?;
            let Some(group) = text.strip_prefix("group/") else {
                self.module_defaults.insert(resolve(name, self)?, arguments.clone());
                continue;
            };
            let members = self
                .catalog
                .group_members(group, super::resolve::stand_ins_of)
                .map_err(|error| error.at(name.origin()))?;
            let own_name = |member: String| {
                let native = resolve::built_in(&member);
                let native = native.filter(|name| resolve::installed_original(&self.catalog, name).is_none());
                (native.map_or(member, String::from), true)
            };
            let members: Map = members.into_iter().map(own_name).collect();
            self.group_members.insert(text, members);
            self.module_defaults.insert(text, arguments.clone());
        }
        Ok(())
    }

    pub(super) fn add_vars(&mut self, level: Level, vars: &Map) {
        self.vars.extend(Some(Layer::new(level, vars.clone())).filter(|_| !vars.is_empty()));
    }

    pub(super) fn enter_file(&mut self, file: &Path, playbook_dir: &Path) {
        self.file = Some(file.into());
        let roles = self.roles.iter().rev().map(|role| role.path.as_path());
        let folders: indexmap::IndexSet<&Path> = roles.chain(file.parent()).chain([playbook_dir]).collect();
        self.magic.insert("ansible_search_path", folders.into_iter().collect::<Value>());
    }

    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }

    /// The value of an inherited keyword, from the innermost place that gives it one.
    pub fn keyword<T: Keyword>(&self, name: &str, templar: &Templar) -> Result<Option<T>> {
        keywords::read(self.keywords.iter().rev(), name, templar)
    }

    /// A keyword as it is written.
    pub fn written(&self, name: &str) -> Option<&Value> {
        self.keywords.iter().rev().find_map(|entry| entry.get(name))
    }
}
