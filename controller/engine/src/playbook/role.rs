//! A role once it is found: its folder, variables and dependencies, and how it was asked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths;
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{JsonStyle, Map, Value};

use super::files::not_found;
use super::keywords::{self, Holder, Keywords};
use crate::inventory::{Layer, Level, Name};

pub(super) const EXTENSIONS: [&str; 3] = [".yml", ".yaml", ".json"];

/// One use of a role, with its parameters.
pub struct Role {
    /// With its collection, if it has one.
    pub name: Name,
    pub collection: Option<String>,
    pub path: PathBuf,
    /// Two uses with the same identity run once.
    pub identity: Arc<str>,
    pub allows_duplicates: bool,
    pub dependencies: Vec<Arc<Role>>,
    pub(super) usage: RoleUsage,
    pub(super) defaults: Map,
    pub(super) vars: Map,
    /// Where its tasks look for modules: its own collection, then those that its metadata lists.
    pub(super) collections: Vec<String>,
    /// From `meta/main.yml`.
    pub(super) argument_specs: Option<Value>,
}

/// How a play, a task or another role asks for a role.
#[derive(Clone, Default, PartialEq)]
pub(super) struct RoleUsage {
    pub name: String,
    pub origin: Option<Origin>,
    /// Its keywords. They are parsed where the role is entered, on top of those around it.
    pub entry: Map,
    pub vars: Map,
    pub params: Map,
    /// `tasks_from` and the like, under the name of their folder.
    pub entry_points: Map,
    /// Set by `include_role` and `import_role`.
    pub allow_duplicates: Option<bool>,
    pub skips_validation: bool,
}

impl Role {
    pub fn short_name(&self) -> &str {
        let prefix = self.collection.as_ref().map_or(0, |collection| collection.len() + 1);
        self.name.get(prefix..).unwrap_or(&self.name)
    }

    /// For an action plugin that looks at it.
    pub fn as_written(&self) -> Map {
        Map::new()
            .with("name", self.short_name())
            .with("path", self.path.as_path())
            .with("collection", self.collection.clone())
            .with("defaults", self.defaults.clone())
            .with("vars", self.vars.clone())
            .with("given_vars", self.usage.vars.clone())
            .with("params", self.usage.params.clone())
            .with("dependencies", self.dependencies.iter().map(|role| role.as_written()).collect::<Value>())
    }

    /// Every dependency, each after its own.
    pub(super) fn all_dependencies(&self) -> Vec<&Role> {
        self.dependencies.iter().flat_map(|role| role.all_dependencies().into_iter().chain([&**role])).collect()
    }

    pub(super) fn layer(&self, level: Level, vars: &Map) -> Layer {
        Layer::of(level, &self.name, vars)
    }

    /// The file that `folder` starts at. Only one that was asked for by name has to exist.
    pub(super) fn entry_point(&self, folder: &str) -> Result<Option<PathBuf>> {
        entry_point(&self.path, folder, &self.usage)
    }
}

impl RoleUsage {
    /// Equal for two uses of the role in `path` that Ansible counts as the same.
    pub fn identity(&self, name: &str, path: &Path) -> String {
        let keywords = Keywords::parse(&self.entry, Holder::Role, &Keywords::default());
        let tags = keywords.tags.written().map(keywords::items).unwrap_or_default();
        let list = |values: &[Value]| values.iter().filter(|value| **value != Map::new().into()).cloned().collect();
        let parts: [Value; 5] = [
            self.params.clone().into(),
            self.entry_points.clone().into(),
            list(&keywords.when),
            list(&tags),
            list(&[self.vars.clone().into()]),
        ];
        let parts = Value::from_iter(parts).json_text(&JsonStyle::LINE);
        format!("{name} {} {parts} {}", path.display(), self.allow_duplicates.is_some())
    }
}

pub(super) fn entry_point(role: &Path, folder: &str, usage: &RoleUsage) -> Result<Option<PathBuf>> {
    let asked = usage.entry_points.get(folder).map(Value::to_string);
    let (base, name) = (role.join(folder), asked.as_deref().unwrap_or("main"));
    // A name that was asked for may have its ending already.
    let as_written = if asked.is_some() { Some("") } else { None };
    let endings = as_written.into_iter().chain(EXTENSIONS).chain([""]);
    let may_be_folder = matches!(folder, "vars" | "defaults");
    let mut candidates = endings.map(|ending| paths::absolute(&base.join(format!("{name}{ending}"))));
    match candidates.find(|path| path.is_file() || (may_be_folder && path.is_dir())) {
        Some(path) if !path.starts_with(role) => {
            let (written, role) = (base.join(name), &usage.name);
            let message = format!(
                "Failed loading '{}' for role ({role}) as it is not inside the expected role path: '{}'",
                written.display(),
                base.display()
            );
            Err(Diagnostic::new(message).at(usage.origin))
        }
        None if asked.is_some() && name != "main" && !base.is_dir() => {
            let error =
                Diagnostic::new(format!("Could not find specified file in role, its '{folder}/' is not usable."));
            Err(error.at(usage.origin).hint(format!("The role has no folder for '{folder}/{name}'.")))
        }
        None if asked.is_some() && name != "main" => {
            let error = not_found(
                format!("Could not find specified file in role: {folder}/{name}"),
                &base.join(format!("{name}.yml")),
            );
            Err(error.at(usage.origin))
        }
        found => Ok(found),
    }
}
