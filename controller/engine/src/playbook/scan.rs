//! The modules and plugins that content names, found without running it, for `--list-modules`.
//!
//! It follows includes too, as far as their names can be told without a host.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths::children;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};
use jinja::PluginKind;

use super::{Action, Files, Loader, ModuleCall, Play, RoleArgs, Step, Task, TaskFileArgs, keywords, load_time};

const FOLDER_DEPTH: usize = 16;

pub struct ContentScan {
    files: Arc<Files>,
    /// As [`super::ModuleSearch::resolve`] names them.
    pub modules: BTreeSet<String>,
    pub plugins: BTreeSet<(PluginKind, String)>,
    visited: HashSet<String>,
}

impl ContentScan {
    /// `files` must come from [`Files::allowing_missing`].
    pub fn new(files: Arc<Files>) -> Self {
        Self { files, modules: BTreeSet::new(), plugins: BTreeSet::new(), visited: HashSet::new() }
    }

    pub fn add_play(&mut self, play: &Play) {
        self.add_value(&play.entry.clone().into());
        self.add_home(&play.vars.dir);
        for file in play.keywords.vars_files.iter().flat_map(keywords::items) {
            self.add_vars(&play.vars.dir.join(file.to_string()));
        }
        if play.keywords.gather_facts.literal() != Some(&false) {
            self.add_steps(play, &play.fact_gathering);
        }
        play.sections.iter().for_each(|steps| self.add_steps(play, steps));
        play.handlers.iter().flatten().for_each(|task| self.add_task(play, task));
    }

    /// The variables and templates of a playbook's, a role's or an inventory's folder.
    pub fn add_home(&mut self, folder: &Path) {
        if !self.visited.insert(folder.display().to_string()) {
            return;
        }
        for name in ["defaults", "vars", "group_vars", "host_vars"] {
            files_below(&folder.join(name), FOLDER_DEPTH).iter().for_each(|file| self.add_vars(file));
        }
        files_below(&folder.join("templates"), FOLDER_DEPTH).iter().for_each(|file| self.add_template(file));
    }

    fn add_vars(&mut self, file: &Path) {
        if let Ok(vars) = self.files.load(file) {
            self.add_value(&vars);
        }
    }

    fn add_template(&mut self, file: &Path) {
        self.plugins.extend(self.files.store.inputs.environment.plugins_in_file(file));
    }

    fn add_value(&mut self, value: &Value) {
        match value {
            Value::Str(text) if text.is_template() => {
                self.plugins.extend(self.files.store.inputs.environment.plugins_in_text(text, false));
            }
            Value::List(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Map(map) => map.values().for_each(|item| self.add_value(item)),
            _ => {}
        }
    }

    fn add_steps(&mut self, play: &Play, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Task(task) => self.add_task(play, task),
                Step::Block(block) => {
                    block.head.iter().for_each(|head| self.add_task(play, &head.task));
                    block.sections().iter().for_each(|it| self.add_steps(play, it));
                }
                Step::Role(role, steps) => {
                    self.add_home(&role.path);
                    self.add_steps(play, steps);
                }
            }
        }
    }

    fn add_task(&mut self, play: &Play, task: &Task) {
        self.add_value(&task.entry.clone().into());
        task.inherited.vars.iter().for_each(|layer| self.add_value(&layer.vars.clone().into()));
        self.plugins.extend(task.repetition.iter().filter_map(|it| Some((PluginKind::Lookup, it.lookup.clone()?))));
        let own = &task.keywords;
        let conditions =
            [&own.when, &own.changed_when, &own.failed_when, &own.until].into_iter().flat_map(|list| list.iter());
        let asserted = match (task.call(), task.module().and_then(super::resolve::conditions_option)) {
            (Some(call), Some(option)) => keywords::list(&call.args, option),
            _ => Vec::new(),
        };
        for condition in conditions.chain(&asserted) {
            let environment = &self.files.store.inputs.environment;
            self.plugins.extend(
                condition.as_text().iter().flat_map(|text| environment.plugins_in_text(text, !text.is_template())),
            );
        }
        let outcome = match &task.action {
            Action::Meta(_) => Ok(()),
            Action::Module(call) => {
                self.add_call(play, call);
                Ok(())
            }
            Action::IncludeTasks(call) => self.follow_tasks(play, task, call),
            Action::IncludeRole(call) => self.follow_role(play, task, call),
        };
        if let Err(error) = outcome {
            warn(error.at(task.origin).context("The list leaves out what this task includes"));
        }
    }

    fn add_call(&mut self, play: &Play, call: &ModuleCall) {
        match &call.module {
            Some(module) => _ = self.modules.insert(module.clone()),
            None => warn(
                Diagnostic::new("The list leaves out this module, whose name is a template.").at(call.written.origin()),
            ),
        }
        if call.module.as_deref() == Some("shell") {
            self.modules.extend(super::local_module(self.files.catalog(), "command"));
        }
        if call.module.as_deref() == Some("template")
            && let Some(source) = call.args.get("src")
        {
            self.add_template(&play.vars.dir.join(source.to_string()));
        }
    }

    /// A name that depends on the host may mean any task file of the role.
    fn follow_tasks(&mut self, play: &Play, task: &Task, call: &ModuleCall) -> Result<()> {
        let is_computed =
            call.args.named().any(|(name, it)| name != "apply" && it.as_text().is_some_and(|it| it.is_template()));
        let mut candidates = vec![call.args.clone()];
        if is_computed {
            let role = task.inherited.role().ok_or_else(|| Diagnostic::new("the file's name is a template"))?;
            let mut files = files_below(&role.path.join("tasks"), FOLDER_DEPTH);
            files.retain(|file| file.extension().is_some_and(|ending| ending == "yml" || ending == "yaml"));
            candidates = files.iter().map(|file| Map::new().with("file", file.as_path())).collect();
        }
        for args in candidates {
            let wanted = TaskFileArgs::new(&args, &task.inherited, &play.vars.dir)?;
            if self.visited.insert(wanted.path.display().to_string()) {
                self.add_loaded(play, &Loader::new(play.vars.clone()).include_tasks(task, &wanted, &Map::new())?);
            }
        }
        Ok(())
    }

    fn follow_role(&mut self, play: &Play, task: &Task, call: &ModuleCall) -> Result<()> {
        let loader = Loader::new(play.vars.clone());
        let mut args = call.args.clone();
        args.remove("apply");
        let args = load_time::render(&args.into(), &play.vars, &task.inherited)
            .map_err(|_| Diagnostic::new("the role depends on the host"))?;
        if self.visited.insert(args.repr()) {
            let wanted = RoleArgs::new(args.as_map().unwrap_or(&call.args), &task.keywords)?;
            self.add_loaded(play, &loader.include_role(task, &wanted, &Map::new())?);
        }
        Ok(())
    }

    fn add_loaded(&mut self, play: &Play, loaded: &super::Loaded) {
        self.add_steps(play, &loaded.steps);
        loaded.handlers.iter().flatten().for_each(|task| self.add_task(play, task));
    }
}

fn files_below(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let within = |path: PathBuf| if path.is_dir() && depth > 0 { files_below(&path, depth - 1) } else { vec![path] };
    children(folder).into_iter().flat_map(within).filter(|path| path.is_file()).collect()
}
