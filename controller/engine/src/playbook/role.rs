//! Finds a role and reads its variables, metadata and dependencies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::collections::{Collection, split_name};
use base::config::paths;
use base::config::settings::base::DEFAULT_ROLES_PATH;
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Value};

use super::files::{names_in, not_found};
use super::keywords::{self, BELOW_PLAY, COMMON};
use super::{Inherited, Loader};
use crate::inventory::{self, Layer, Level, Name};

const EXTENSIONS: [&str; 3] = [".yml", ".yaml", ".json"];
/// In one play or include. Roles that each list the next one twice get here with fifteen of them.
const MAX_DEPENDENCIES: usize = 20_000;
const MAX_DEPENDENCY_DEPTH: usize = 100;
const META_KEYS: keywords::Names =
    &["allow_duplicates", "argument_specs", "collections", "dependencies", "galaxy_info"];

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
    pub(super) usage: Usage,
    pub(super) defaults: Map,
    pub(super) vars: Map,
    pub(super) meta: Map,
}

/// How a play, a task or another role asks for a role.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Usage {
    pub name: String,
    pub origin: Option<Origin>,
    /// Keywords, with `vars`.
    pub entry: Map,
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

fn entry_point(role: &Path, folder: &str, usage: &Usage) -> Result<Option<PathBuf>> {
    let asked = usage.entry_points.get(folder).map(Value::to_string);
    let (base, name) = (role.join(folder), asked.as_deref().unwrap_or("main"));
    let endings = asked.iter().map(|_| "").chain(EXTENSIONS).chain([""]);
    let may_be_folder = matches!(folder, "vars" | "defaults");
    let mut candidates = endings.map(|ending| paths::absolute(&base.join(format!("{name}{ending}"))));
    match candidates.find(|path| path.is_file() || (may_be_folder && path.is_dir())) {
        Some(path) if !path.starts_with(role) => {
            Err(Diagnostic::parse(format!("Failed loading '{}': it is not inside the role's path.", path.display()))
                .at(usage.origin))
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

impl Loader {
    /// An item of `roles` or `dependencies`.
    pub(super) fn usage(&self, item: &Value, inherited: &Inherited) -> Result<Usage> {
        let mut entry = item.as_map().cloned().unwrap_or_else(|| Map::new().with("role", item.clone()));
        let origin = item.origin();
        let name = entry.remove("role").or_else(|| entry.get("name").or(entry.get("src")).cloned());
        let name = name.filter(|name| matches!(name, Value::Str(_) | Value::Int(_))).ok_or_else(|| {
            Diagnostic::parse("role definitions must contain a role name").at(origin).hint("Write '- role: NAME'.")
        })?;
        let is_keyword = |key: &Value| key.as_str().is_some_and(|key| keywords::is_among(key, &[COMMON, BELOW_PLAY]));
        let mut params = entry.clone();
        params.retain(|key, _| !is_keyword(key));
        entry.retain(|key, _| is_keyword(key));
        keywords::vars(&entry)?;
        Ok(Usage { name: self.render_now(&name, inherited)?.to_string(), origin, entry, params, ..Usage::default() })
    }

    /// `dependents` are the roles whose dependencies led here.
    pub(super) fn role(
        &self,
        usage: Usage,
        inherited: &Inherited,
        dependents: &[(&Path, &[String])],
    ) -> Result<Arc<Role>> {
        let (name, collection, path) = self.locate_role(&usage, inherited, dependents.last().copied())?;
        if dependents.iter().any(|(dependent, _)| *dependent == path) {
            return Err(Diagnostic::new("A recursion loop was detected with the roles specified.")
                .at(usage.origin)
                .hint(format!("Role '{name}' depends on itself. Remove one of the dependencies.")));
        }
        self.dependencies_read.update(|count| count + usize::from(!dependents.is_empty()));
        if self.dependencies_read.get() > MAX_DEPENDENCIES || dependents.len() > MAX_DEPENDENCY_DEPTH {
            let message = format!(
                "Roles have more than {MAX_DEPENDENCIES} dependencies, or more than {MAX_DEPENDENCY_DEPTH} levels of them."
            );
            return Err(Diagnostic::parse(message).at(usage.origin).hint("A role counts each time that it is listed."));
        }
        if collection.is_none() {
            inherited.catalog.add_role_folder(&path);
        }
        let meta_file = entry_point(&path, "meta", &Usage::default())?;
        let mut meta = meta_file.map(|file| self.play.files.load_mapping(&file)).transpose()?.unwrap_or_default();
        keywords::refuse_unknown(&meta, &[META_KEYS, &["name", "vars"]], "RoleMetadata")?;
        let listed = keywords::list(&meta, "collections");
        let collections: Vec<String> = collection.iter().cloned().chain(listed.iter().map(Value::to_string)).collect();
        meta.insert("collections", collections.iter().collect::<Value>());
        if meta.get("dependencies").is_some_and(|list| list.is_truthy() && list.as_list().is_none()) {
            return Err(
                Diagnostic::parse("Expected role dependencies to be a list.").at(meta.key_origin("dependencies"))
            );
        }
        let chain = [dependents, &[(&path, &collections)]].concat();
        let dependency = |item: &Value| self.role(self.usage(item, inherited)?, inherited, &chain);
        let listed = meta.get("dependencies").and_then(Value::as_list).unwrap_or_default();
        let dependencies = listed.iter().map(dependency).collect::<Result<_>>()?;
        let by_meta = meta.get("allow_duplicates").and_then(Value::to_bool).unwrap_or(false);
        Ok(Arc::new(Role {
            identity: identity(&path, &Usage { name: name.clone(), ..usage.clone() }).into(),
            allows_duplicates: usage.allow_duplicates.unwrap_or(by_meta),
            defaults: self.role_vars(&path, "defaults", &usage)?,
            vars: self.role_vars(&path, "vars", &usage)?,
            name: name.into(),
            collection,
            path,
            dependencies,
            usage,
            meta,
        }))
    }

    fn role_vars(&self, role: &Path, folder: &str, usage: &Usage) -> Result<Map> {
        let files = entry_point(role, folder, usage)?.map(|start| inventory::vars_files_at(&start, &EXTENSIONS));
        let files = files.transpose()?.unwrap_or_default();
        let maps = files.iter().map(|file| self.play.files.load_mapping(file)).collect::<Result<Vec<_>>>()?;
        Ok(inventory::flatten(&maps, self.play.config()))
    }

    /// The role's name, collection and folder.
    fn locate_role(
        &self,
        usage: &Usage,
        inherited: &Inherited,
        dependent: Option<(&Path, &[String])>,
    ) -> Result<(String, Option<String>, PathBuf)> {
        let (name, dir) = (&usage.name, &self.play.dir);
        let collections = dependent.map_or(&inherited.collections[..], |(_, collections)| collections);
        let full_names =
            std::iter::once(name.clone()).chain(collections.iter().map(|collection| format!("{collection}.{name}")));
        let catalog = &inherited.catalog;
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

fn identity(path: &Path, usage: &Usage) -> String {
    let style = base::value::JsonStyle::LINE;
    let keyword = |name| {
        Value::from(
            keywords::list(&usage.entry, name)
                .into_iter()
                .filter(|value| *value != Map::new().into())
                .collect::<Vec<_>>(),
        )
    };
    let parts = [
        usage.params.clone().into(),
        usage.entry_points.clone().into(),
        keyword("when"),
        keyword("tags"),
        keyword("vars"),
    ];
    format!(
        "{} {} {} {}",
        usage.name,
        path.display(),
        Value::from_iter(parts).json_text(&style),
        usage.allow_duplicates.is_some()
    )
}
