//! `import_tasks` and `include_tasks`: which file they mean, and the steps that it brings in.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};

use super::keywords::Names;
use super::loader::refuse_other_options;
use super::{Inherited, Loaded, Loader, ModuleCall, Step, Task};

/// The rendered arguments of `include_tasks` or `import_tasks`.
#[derive(Clone, PartialEq)]
pub struct TasksRequest {
    pub path: PathBuf,
    apply: Map,
}

impl TasksRequest {
    pub fn new(args: &Map, inherited: &Inherited, playbook_dir: &Path) -> Result<Self> {
        // Unlike an import, an include looks at the top of its role before it looks beside itself.
        let section = if inherited.in_handler { "handlers" } else { "tasks" };
        Self::find(args, inherited, playbook_dir, inherited.role().map(|role| role.path.join(section)))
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
        let found = folders.map(|folder| folder.join(&name)).find(|path| path.is_file());
        let path = found.unwrap_or_else(|| own_dir.as_deref().unwrap_or(playbook_dir).join(&name));
        Ok(Self {
            path: paths::absolute(&path),
            apply: args.get("apply").and_then(Value::as_map).cloned().unwrap_or_default(),
        })
    }
}

impl Loader {
    pub(super) fn import_tasks(&mut self, call: &ModuleCall, inherited: Inherited) -> Result<Vec<Step>> {
        check_options(&call.args, "import_tasks")?;
        let args = call.args.iter().map(|(key, value)| Ok((key.clone(), self.render_now(value, &inherited)?)));
        let request = TasksRequest::find(&args.collect::<Result<_>>()?, &inherited, &self.play.dir, None)?;
        if inherited.include_depth > 0 && inherited.file.as_deref() == Some(&request.path) {
            return Err(Diagnostic::parse(format!("{} imports itself.", request.path.display()))
                .hint("Use include_tasks with a condition."));
        }
        self.included_file(&request.path, inherited)
    }

    /// The tasks that one `include_tasks` brings in. `item` holds its loop variables.
    pub fn include_tasks(mut self, include: &Task, request: &TasksRequest, item: &Map) -> Result<Loaded> {
        let inherited = self.below_include(include, &request.apply, item)?;
        self.loaded.steps = self.included_file(&request.path, inherited)?;
        Ok(self.loaded)
    }

    fn included_file(&mut self, path: &Path, mut inherited: Inherited) -> Result<Vec<Step>> {
        inherited.include_dir = path.parent().map(PathBuf::from);
        self.file(path, inherited)
    }
}

pub(super) fn check_options(args: &Map, action: &str) -> Result<()> {
    let valid: Names = if action == "include_tasks" { &[RAW_PARAMS, "file", "apply"] } else { &[RAW_PARAMS, "file"] };
    refuse_other_options(args, valid, action)?;
    match args.get(RAW_PARAMS).or(args.get("file")) {
        Some(file) if file.is_truthy() => Ok(()),
        _ => Err(Diagnostic::parse(format!("No file specified for {action}")).hint(format!("Write '{action}: FILE'."))),
    }
}
