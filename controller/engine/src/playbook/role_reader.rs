//! Finds a role, and reads its variables, metadata and dependencies. Its tasks are the loader's business.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{Collection, split_name};
use base::config::paths;
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::diagnostic::DiagnosticKind;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};

use super::files::names_in;
use super::inherited::Inherited;
use super::keywords::{Holder, Keywords, RoleMetadata};
use super::load_time;
use super::role::{EXTENSIONS, Role, RoleUsage, entry_point};
use super::variables::PlayVars;
use crate::inventory;

/// In one play or include. Roles that each list the next one twice get here with fifteen of them.
const MAX_DEPENDENCIES: usize = 20_000;
const MAX_DEPENDENCY_DEPTH: usize = 100;

pub(super) struct RoleReader<'a> {
    pub play: &'a PlayVars,
    /// What surrounds the place that asks for the role.
    pub inherited: &'a Inherited,
    /// How many dependencies the play or include has had so far.
    pub dependencies_read: &'a mut usize,
}

pub(super) fn recursion_loop(role: &str) -> Diagnostic {
    Diagnostic::new("A recursion loop was detected with the roles specified. Make sure child roles do not have dependencies on parent roles.")
        .hint(format!("Role '{role}' leads back to itself. Remove a dependency or an import."))
}

impl RoleReader<'_> {
    /// The role that an item of a play's `roles` names.
    pub fn read_listed(&mut self, item: &Value) -> Result<Arc<Role>> {
        if let Some(text) = item.as_text().filter(|text| text.contains(',') && !text.is_template()) {
            let error = Diagnostic::new(format!("Invalid old style role requirement: {text}")).at(text.origin());
            return Err(error.hint("Give each role a line of its own."));
        }
        self.role(self.usage(item)?, &[])
    }

    pub fn read(&mut self, usage: RoleUsage) -> Result<Arc<Role>> {
        self.role(usage, &[])
    }

    /// An item of `roles` or `dependencies`.
    fn usage(&self, item: &Value) -> Result<RoleUsage> {
        let mut entry = item.as_map().cloned().unwrap_or_else(|| Map::new().with("role", item.clone()));
        let origin = item.origin();
        let name = entry.remove("role").or_else(|| entry.get("name").or(entry.get("src")).cloned());
        let name = name.filter(|name| matches!(name, Value::Str(_) | Value::Int(_))).ok_or_else(|| {
            let message = if item.as_map().is_some() {
                "role definitions must contain a role name"
            } else {
                "Invalid role definition."
            };
            Diagnostic::new(message)
                .with_kind(if item.as_map().is_some() { DiagnosticKind::General } else { DiagnosticKind::Parse })
                .at(origin)
                .hint("Write '- role: NAME'.")
        })?;
        let is_keyword = |key: &Value| key.as_str().is_some_and(|key| Holder::Role.takes(key));
        let mut params = entry.clone();
        params.retain(|key, _| !is_keyword(key));
        entry.retain(|key, _| is_keyword(key));
        let vars = Keywords::parse(&entry, Holder::Role, &Keywords::default()).checked_vars("RoleInclude")?;
        params.keys().for_each(super::keywords::warn_if_reserved);
        let name = load_time::render(&name, self.play, self.inherited)
            .map_err(|error| error.with_kind(DiagnosticKind::General))?
            .to_string();
        Ok(RoleUsage { name, origin, entry, vars, params, ..RoleUsage::default() })
    }

    /// `dependents` are the roles whose dependencies led here.
    fn role(&mut self, usage: RoleUsage, dependents: &[(&Path, &[String])]) -> Result<Arc<Role>> {
        let (name, collection, path) = self.locate_role(&usage, dependents.last().copied())?;
        if dependents.iter().any(|(dependent, _)| *dependent == path) {
            return Err(recursion_loop(&name).at(usage.origin));
        }
        *self.dependencies_read += usize::from(!dependents.is_empty());
        if *self.dependencies_read > MAX_DEPENDENCIES || dependents.len() > MAX_DEPENDENCY_DEPTH {
            let message = format!(
                "Roles have more than {MAX_DEPENDENCIES} dependencies, or more than {MAX_DEPENDENCY_DEPTH} levels of them."
            );
            return Err(Diagnostic::parse(message).at(usage.origin).hint("A role counts each time that it is listed."));
        }
        match collection.as_deref().and_then(|name| self.inherited.catalog.collection(name)) {
            Some(collection) => collection.check_version(self.play.config())?,
            None => self.inherited.catalog.add_role_folder(&path),
        }
        let meta = match entry_point(&path, "meta", &RoleUsage::default())? {
            Some(file) => {
                let mut entry =
                    self.mapping(&file, || format!("the 'meta/main.yml' for role {name} is not a dictionary"))?;
                entry.retain(|key, _| !warn_if_ignored(key));
                RoleMetadata::parse(&entry)?
            }
            None => RoleMetadata::default(),
        };
        let listed = meta.collections.iter().map(Value::to_string);
        let collections: Vec<String> = collection.iter().cloned().chain(listed).collect();
        let listed = meta.dependencies.written();
        if listed.is_some_and(|list| list.is_truthy() && list.as_list().is_none()) {
            return Err(Diagnostic::parse("Expected role dependencies to be a list.").at(meta.dependencies.origin()));
        }
        let chain = [dependents, &[(&path, &collections)]].concat();
        let mut dependencies = Vec::new();
        for item in listed.and_then(Value::as_list).unwrap_or_default() {
            dependencies.push(self.role(self.usage(item)?, &chain)?);
        }
        let by_meta = meta.allow_duplicates.literal() == Some(&true);
        Ok(Arc::new(Role {
            identity: usage.identity(&name, &path).into(),
            allows_duplicates: usage.allow_duplicates.unwrap_or(by_meta),
            defaults: self.role_vars(&path, "defaults", &usage)?,
            vars: self.role_vars(&path, "vars", &usage)?,
            name: name.into(),
            collection,
            path,
            dependencies,
            usage,
            collections,
            argument_specs: meta.argument_specs.written().cloned(),
        }))
    }

    /// `refusal` is for a file that holds something else.
    fn mapping(&self, file: &Path, refusal: impl FnOnce() -> String) -> Result<Map> {
        self.play.files.load(file)?;
        self.play.files.load_mapping(file).map_err(|error| error.context(refusal()))
    }

    fn role_vars(&self, role: &Path, folder: &str, usage: &RoleUsage) -> Result<Map> {
        let files = match entry_point(role, folder, usage)? {
            Some(start) => inventory::vars_files_at(&start, &EXTENSIONS)?,
            None => Vec::new(),
        };
        let maps = files
            .iter()
            .map(|file| {
                self.mapping(file, || {
                    format!(
                        "The {folder}/main.yml file for role '{}' must contain a dictionary of variables",
                        usage.name
                    )
                })
            })
            .collect::<Result<Vec<_>>>()?;
        maps.iter().flat_map(Map::keys).for_each(super::keywords::warn_if_reserved);
        Ok(inventory::flatten(&maps, self.play.config()))
    }

    /// The role's name, collection and folder.
    fn locate_role(
        &self,
        usage: &RoleUsage,
        dependent: Option<(&Path, &[String])>,
    ) -> Result<(String, Option<String>, PathBuf)> {
        let (name, dir) = (&usage.name, &self.play.dir);
        let collections = dependent.map_or(&self.inherited.collections[..], |(_, collections)| collections);
        let full_names =
            std::iter::once(name.clone()).chain(collections.iter().map(|collection| format!("{collection}.{name}")));
        let catalog = &self.inherited.catalog;
        let in_collection = |find: &dyn Fn(&str) -> Option<Arc<Collection>>| {
            full_names.clone().find_map(|full_name| {
                let (collection, short) = split_name(&full_name)?;
                let path = find(collection)?.path.join("roles").join(short.replace('.', "/"));
                // A role in a subfolder goes by its last name alone.
                let name = format!("{collection}.{}", short.rsplit('.').next()?);
                path.is_dir().then(|| (name, Some(collection.to_owned()), path))
            })
        };
        if let Some(found) = in_collection(&|name| catalog.configured_collection(name)) {
            return Ok(found);
        }
        let sibling = dependent.and_then(|(path, _)| path.parent());
        let beside = dir.join("roles");
        let folders: Vec<&Path> = (std::iter::once(beside.as_path()))
            .chain(self.play.config().paths(&DEFAULT_ROLES_PATH))
            .chain(sibling)
            .chain([&**dir])
            .collect();
        let is_role = |path: &PathBuf| path.is_dir() && !name.is_empty();
        if let Some(path) =
            folders.iter().map(|folder| paths::resolve(&folder.join(name).to_string_lossy(), dir)).find(is_role)
        {
            return Ok((name.clone(), None, path));
        }
        if let Some(path) = Some(paths::from_here(name)).filter(is_role) {
            return Ok((path.file_name().unwrap_or_default().to_string_lossy().into_owned(), None, path));
        }
        if let Some(found) = in_collection(&|name| catalog.collection(name)) {
            return Ok(found);
        }
        let searched: Vec<_> = folders.iter().map(|folder| folder.to_string_lossy()).collect();
        Err(Diagnostic::new(format!("The role '{name}' was not found in: {}", searched.join(":")))
            .at(usage.origin)
            .suggest(name, folders.iter().flat_map(|folder| names_in(folder)))
            .hint("Install the role, or add its folder to roles_path."))
    }
}

/// Ansible accepts the keywords that plays and tasks share in a role's metadata, and passes over them. Says whether
/// this is one.
fn warn_if_ignored(key: &Value) -> bool {
    let is_shared = |name| Holder::Play.takes(name) && Holder::Task.takes(name);
    let is_ignored =
        key.as_str().is_some_and(|name| is_shared(name) && !["collections", "name", "tags", "vars"].contains(&name));
    if is_ignored {
        let warning = Diagnostic::new(format!("'{key}' has no effect in a role's meta/main.yml.")).at(key.origin());
        base::diagnostic::warn(warning.hint("Put it on the role's tasks."));
    }
    is_ignored
}
