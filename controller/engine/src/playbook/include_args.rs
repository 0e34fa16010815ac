//! The arguments of the four actions that bring in other tasks: which file or role they mean, and their options.
//!
//! An import's arguments are rendered when the playbook is loaded, and an include's when a host reaches it.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};

use super::inherited::Inherited;
use super::keywords::Keywords;
use super::role::RoleUsage;

const ENTRY_POINTS: [&str; 4] = ["tasks", "vars", "defaults", "handlers"];

/// The rendered arguments of `include_tasks` or `import_tasks`.
#[derive(Clone, PartialEq)]
pub struct TaskFileArgs {
    pub path: PathBuf,
    pub(super) apply: Map,
}

impl TaskFileArgs {
    pub fn new(args: &Map, inherited: &Inherited, playbook_dir: &Path) -> Result<Self> {
        // Unlike an import, an include looks at the top of its role before it looks beside itself.
        let section = if inherited.in_handler { "handlers" } else { "tasks" };
        Self::find(args, inherited, playbook_dir, inherited.role().map(|role| role.path.join(section)))
    }

    pub(super) fn for_import(args: &Map, inherited: &Inherited, playbook_dir: &Path) -> Result<Self> {
        Self::find(args, inherited, playbook_dir, None)
    }

    fn find(args: &Map, inherited: &Inherited, playbook_dir: &Path, first: Option<PathBuf>) -> Result<Self> {
        let name = args.get(RAW_PARAMS).or(args.get("file")).filter(|name| name.is_truthy());
        let name = name.ok_or_else(|| Diagnostic::new("No file specified for the include."))?.to_string();
        let name = paths::expand_home(name.trim());
        let section = if inherited.in_handler { "handlers" } else { "tasks" };
        let role_dirs =
            inherited.role().map(|role| [role.path.join(section), role.path.join("tasks"), role.path.clone()]);
        let own_dir = inherited.file.as_deref().and_then(Path::parent).map(PathBuf::from);
        let folders = (first.into_iter().chain(inherited.include_dir.clone()))
            .chain(role_dirs.into_iter().flatten())
            .chain([playbook_dir.into(), playbook_dir.join("tasks")])
            .chain(own_dir.clone());
        let found =
            folders.map(|folder| folder.join(&name)).inspect(|path| jinja::note_path(path)).find(|path| path.is_file());
        let path = found.unwrap_or_else(|| own_dir.as_deref().unwrap_or(playbook_dir).join(&name));
        Ok(Self {
            path: paths::absolute(&path),
            apply: args.get("apply").and_then(Value::as_map).cloned().unwrap_or_default(),
        })
    }
}

/// The rendered arguments of `include_role` or `import_role`.
#[derive(Clone, PartialEq)]
pub struct RoleArgs {
    pub(super) usage: RoleUsage,
    pub(super) apply: Map,
    pub(super) public: Option<bool>,
    /// Whether a role that cannot be loaded fails its hosts, and not the run.
    pub rescuable: bool,
}

impl RoleArgs {
    pub fn new(args: &Map, keywords: &Keywords) -> Result<Self> {
        let flag = |name| {
            let refusal = |value: &Value| {
                let message = format!(
                    "Error processing keyword '{name}': The value {} could not be converted to 'bool'.",
                    value.hidden().repr()
                );
                Diagnostic::parse(message).at(args.key_origin(name))
            };
            args.get(name).map(|value| value.to_bool().ok_or_else(|| refusal(value))).transpose()
        };
        let from = |folder| Some((folder, args.get(&format!("{folder}_from")).filter(|file| !file.is_none())?.clone()));
        let name =
            args.get("name").or(args.get("role")).ok_or_else(|| Diagnostic::parse("The role's name is missing."))?;
        let usage = RoleUsage {
            name: name.to_string(),
            origin: args.keys().find_map(Value::origin),
            entry: Map::new(),
            vars: keywords.checked_vars("IncludeRole")?,
            params: Map::new(),
            entry_points: ENTRY_POINTS.into_iter().filter_map(from).collect(),
            allow_duplicates: flag("allow_duplicates")?.or(Some(true)),
            skips_validation: flag("rolespec_validate")? == Some(false),
        };
        let apply = args.get("apply").and_then(Value::as_map).cloned().unwrap_or_default();
        Ok(Self { usage, apply, public: flag("public")?, rescuable: flag("rescuable")? != Some(false) })
    }

    pub fn name(&self) -> &str {
        &self.usage.name
    }
}

pub(super) fn check_tasks_options(args: &Map, action: &str) -> Result<()> {
    refuse_other_options(args, action)?;
    match args.get(RAW_PARAMS).or(args.get("file")) {
        Some(file) if file.is_truthy() => Ok(()),
        _ => Err(Diagnostic::parse(format!("No file specified for {action}")).hint(format!("Write '{action}: FILE'."))),
    }
}

pub(super) fn check_role_options(args: &Map, action: &str) -> Result<()> {
    if args.get("name").or(args.get("role")).is_none_or(Value::is_none) {
        return Err(Diagnostic::parse(format!("'name' is a required field for {action}.")));
    }
    refuse_other_options(args, action)?;
    for option in ENTRY_POINTS.map(|folder| format!("{folder}_from")) {
        if let Some(other) =
            args.get(&option).filter(|file| !matches!(file, Value::Str(_) | Value::Vaulted(_) | Value::None))
        {
            let message = format!("Expected a string for {option} but got {} instead", other.class());
            return Err(Diagnostic::parse(message).at(args.key_origin(&option)));
        }
    }
    Ok(())
}

fn refuse_other_options(args: &Map, action: &str) -> Result<()> {
    let options = sdk::find(action).map(|module| module.spec.options()).unwrap_or_default();
    let valid: Vec<&str> = options.iter().flat_map(|option| option.names()).collect();
    // Ansible passes over these on an import as long as they ask for nothing.
    let is_ignored = |key: &str| action == "import_role" && ["apply", "rescuable"].contains(&key) && !args.flag(key);
    let unknown = Vec::from_iter(
        args.keys().filter(|key| !key.as_str().is_some_and(|key| valid.contains(&key) || is_ignored(key))),
    );
    if let Some(key) = unknown.first() {
        let names = Vec::from_iter(unknown.iter().map(ToString::to_string)).join(",");
        return Err(Diagnostic::parse(format!("Invalid options for {action}: {names}"))
            .at(key.origin())
            .suggest(&key.to_string(), valid)
            .hint("Pass variables under 'vars:'."));
    }
    match args.get("apply") {
        None | Some(Value::Map(_)) => Ok(()),
        Some(other) => Err(Diagnostic::parse(format!("Expected a dict for apply but got {} instead", other.class()))),
    }
}
