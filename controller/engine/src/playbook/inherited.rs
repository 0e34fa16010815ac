//! What a task takes from the play, roles, imports and blocks around it.
//!
//! The loader hands an [`Inherited`] down the tree, and each play, role, block and task adds its own share to a copy. A
//! task thus holds all that applies to it, and nothing has to walk back up the tree when it runs.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::Catalog;
use base::diagnostic::warn;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::identity::NodePath;
use super::keywords::{Holder, Keywords};
use super::module_defaults::ModuleDefaults;
use super::resolve::ModuleSearch;
use super::role::Role;
use crate::inventory::{Layer, Level};

/// Every list is outermost first.
#[derive(Clone, Default)]
pub struct Inherited {
    /// The innermost node so far.
    pub(super) path: NodePath,
    /// Those of the innermost play, role, block or task so far.
    pub(super) keywords: Arc<Keywords>,
    pub tags: Vec<String>,
    /// Why some tags are missing. As in Ansible, that is an error only once tasks are selected by them.
    pub(super) undefined_tags: Option<Diagnostic>,
    pub module_defaults: ModuleDefaults,
    pub catalog: Arc<Catalog>,
    pub(super) allows_missing: bool,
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

    pub fn module_search(&self) -> ModuleSearch<'_> {
        ModuleSearch { catalog: &self.catalog, collections: &self.collections, allows_missing: self.allows_missing }
    }

    /// Makes `entry` the innermost holder of keywords. Its `module_defaults`, `vars` and `tags` are added one by one
    /// afterwards, since plays, roles and tasks differ in when they can be.
    pub(super) fn enter(&mut self, entry: &Map, holder: Holder) -> Result<()> {
        self.keywords = Arc::new(Keywords::parse(entry, holder, &self.keywords));
        self.collections.extend(self.keywords.collections.iter().map(Value::to_string));
        for (keyword, names) in [("collections", &self.keywords.collections), ("listen", &self.keywords.listen)] {
            if let Some(other) = names.iter().find(|name| name.as_str().is_none()) {
                let message = format!("Keyword '{keyword}' items must be of type 'str', not '{}'.", other.type_name());
                return Err(Diagnostic::parse(message).at(names.origin()).hint("Put the name in quotes."));
            }
            if let Some(name) = names.iter().find(|name| name.as_text().is_some_and(|it| it.is_template())) {
                let found = if keyword == "listen" { Value::from(names.to_vec()) } else { name.clone() };
                warn(Diagnostic::new(format!("\"{keyword}\" is not templatable, but we found: {found}, it will not be templated and will be used \"as is\".")).at(name.origin()));
            }
        }
        Ok(())
    }

    pub(super) fn add_own_module_defaults(&mut self, config: &base::config::Config) -> Result<()> {
        let written = &self.keywords.module_defaults;
        for defaults in written.iter() {
            let mut merged = self.module_defaults.clone();
            merged
                .add(
                    defaults,
                    self.module_search(),
                    config.flag(&base::config::settings::base::VALIDATE_ACTION_GROUP_METADATA),
                )
                .map_err(|error| error.at(written.origin()))?;
            self.module_defaults = merged;
        }
        Ok(())
    }

    pub(super) fn add_own_vars(&mut self, level: Level) -> Result<()> {
        let vars = self.keywords.checked_vars(if level == Level::BlockVars { "Block" } else { "Task" })?;
        if !vars.is_empty() {
            self.vars.push(Layer::new(level, vars));
        }
        Ok(())
    }

    pub(super) fn enter_file(&mut self, file: &Path, playbook_dir: &Path) {
        self.file = Some(file.into());
        let roles = self.roles.iter().rev().map(|role| role.path.as_path());
        let mut folders: Vec<&Path> = Vec::new();
        for folder in roles.chain(file.parent()).chain([playbook_dir]) {
            if !folders.contains(&folder) {
                folders.push(folder);
            }
        }
        self.magic.insert("ansible_search_path", folders.into_iter().collect::<Value>());
    }

    /// The variables of a block's item rank with those of an include's.
    pub fn add_item(&mut self, vars: &Map) {
        self.include_params.push(Layer::new(Level::IncludeParams, vars.clone()));
    }

    /// For the tasks of a block with `serial`.
    pub fn set_batch(&mut self, hosts: &Value) {
        self.magic.insert("ansible_play_batch", hosts.clone());
    }

    /// What the task, and the blocks and includes around it, give under `vars`.
    pub fn task_vars(&self) -> Map {
        let layers = self.vars.iter().chain(&self.include_params);
        layers.flat_map(|layer| layer.vars.iter()).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// One of those, or of its role's `vars` and parameters.
    pub fn variable(&self, name: &str) -> Option<&Value> {
        let RoleLayers { vars, params, .. } = &*self.role_layers;
        let layers = vars.iter().chain(&self.vars).chain(params).chain(&self.include_params);
        layers.rev().find_map(|layer| layer.vars.get(name))
    }

    pub fn role(&self) -> Option<&Arc<Role>> {
        self.roles.last()
    }
}
