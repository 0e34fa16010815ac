//! Reads lists of tasks into steps, and follows their imports and roles.
//!
//! A play is loaded with one [`Loader`], and each include with another when it runs. The functions here call each other
//! as the content nests: a list holds blocks and tasks, a task may import a file or a role, and those hold lists again.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::settings::base::{DEFAULT_NO_LOG, DEFAULT_PRIVATE_ROLE_VARS};
use base::diagnostic::DiagnosticKind;
use base::diagnostic::{Diagnostic, Origin, Result, Source, warn};
use base::value::{Map, Value};

use super::action::{Action, Meta, ModuleCall};
use super::identity::NodePath;
use super::include_args::{RoleArgs, TaskFileArgs, check_role_options, check_tasks_options};
use super::inherited::Inherited;
use super::keywords::{Holder, Keyword, invalid_attribute};
use super::role::Role;
use super::role_reader::RoleReader;
use super::steps::{Block, BlockHead, Loaded, Step};
use super::task::{Loop, Task};
use super::variables::PlayVars;
use super::{MAX_INCLUDE_DEPTH, literal_check, load_time, role_scope, validation};
use crate::inventory::{Layer, Level};

/// Files that each import the next one twice get here long before they are nested too deep.
const MAX_TASKS: usize = 100_000;

pub struct Loader {
    pub(super) play: PlayVars,
    pub(super) loaded: Loaded,
    entries_read: usize,
    dependencies_read: usize,
}

impl Loader {
    pub fn new(play: PlayVars) -> Self {
        Self { play, loaded: Loaded::default(), entries_read: 0, dependencies_read: 0 }
    }

    /// The tasks that one `include_tasks` brings in. `item` holds its loop variables.
    pub fn include_tasks(mut self, include: &Task, wanted: &TaskFileArgs, item: &Map) -> Result<Loaded> {
        let inherited = self.below_include(include, &wanted.apply, item)?;
        self.loaded.steps = self.included_file(&wanted.path, inherited)?;
        Ok(self.loaded)
    }

    /// The steps that one `include_role` brings in. `item` holds its loop variables.
    pub fn include_role(mut self, include: &Task, wanted: &RoleArgs, item: &Map) -> Result<Loaded> {
        let mut inherited = self.below_include(include, &wanted.apply, item)?;
        inherited.collections.clone_from(&include.inherited.collections);
        let mut wanted = wanted.clone();
        // Each item of a loop is a use of its own.
        if wanted.usage.allow_duplicates == Some(false) {
            wanted.usage.vars.update(item);
        }
        self.loaded.steps = self.requested_role(&wanted, wanted.public == Some(true), inherited)?;
        Ok(self.loaded)
    }

    /// How many tasks, blocks and dependencies of roles it has read.
    pub(super) fn size(&self) -> usize {
        self.entries_read + self.dependencies_read
    }

    pub(super) fn role_reader<'a>(&'a mut self, inherited: &'a Inherited) -> RoleReader<'a> {
        RoleReader { play: &self.play, inherited, dependencies_read: &mut self.dependencies_read }
    }

    /// `outer` with the keywords, variables and tags of `entry`, which is the node at `path`.
    fn descend(&self, outer: &Inherited, entry: &Map, holder: Holder, path: NodePath) -> Result<Inherited> {
        let is_task = matches!(holder, Holder::Task | Holder::Handler);
        let mut inner = Inherited { path, ..outer.clone() };
        inner.enter(entry, holder)?;
        inner.add_own_module_defaults(self.play.config())?;
        inner.add_own_vars(if is_task { Level::TaskVars } else { Level::BlockVars })?;
        load_time::add_own_tags(&self.play, &mut inner)?;
        Ok(inner)
    }

    /// The tasks under a keyword of a play or a block.
    pub(super) fn section(&mut self, section: &Keyword<Value>, inherited: &Arc<Inherited>) -> Result<Vec<Step>> {
        match section.written().zip(section.name()) {
            Some((list, name)) => self.steps(list, name, inherited, section.origin()),
            None => Ok(Vec::new()),
        }
    }

    /// `name` stands for the list in its entries' paths. An error that has no origin of its own gets `origin`.
    fn steps(
        &mut self,
        list: &Value,
        name: &'static str,
        inherited: &Arc<Inherited>,
        origin: Option<Origin>,
    ) -> Result<Vec<Step>> {
        let malformed = |found: &Value, what: &str, fault: &str| {
            Diagnostic::parse(format!(
                "A malformed block was encountered while loading {what}: {fault} {}",
                found.class()
            ))
            .at(found.origin().or(origin))
            .hint("Tasks are a list: start each with a dash, then 'name:' or a module.")
        };
        let entries = if list.is_none() {
            &[]
        } else {
            list.as_list().ok_or_else(|| match name {
                "block" | "rescue" | "always" => malformed(list, name, "it should be a list but was a"),
                _ => malformed(list, name, "it should be a list or None but is"),
            })?
        };
        let mut steps = Vec::new();
        for (index, entry) in entries.iter().enumerate().filter(|(_, entry)| !entry.is_none()) {
            let entry = entry.as_map().ok_or_else(|| malformed(entry, "block", "a task should be a dict but was a"))?;
            let locate = |error: Diagnostic| {
                if error.origin().is_some() { error } else { error.at(entry.keys().find_map(Value::origin).or(origin)) }
            };
            self.entries_read += 1;
            if self.entries_read > MAX_TASKS {
                let error =
                    Diagnostic::parse(format!("A play or an include has more than {MAX_TASKS} tasks.")).past_limit();
                return Err(locate(error.hint("Look for files or roles that are imported many times over.")));
            }
            let path = inherited.path.entry(name, index);
            let loaded = match ["block", "rescue", "always"].iter().any(|section| entry.contains(section)) {
                true => self.block(entry, path, inherited).map(|block| vec![block]),
                false => self.task(entry, path, inherited),
            };
            steps.extend(self.play.files.forgive(loaded.map_err(locate))?.into_iter().flatten());
        }
        Ok(steps)
    }

    fn block(&mut self, entry: &Map, path: NodePath, outer: &Inherited) -> Result<Step> {
        Holder::Block.refuse_unknown(entry)?;
        let inherited = Arc::new(self.descend(outer, entry, Holder::Block, path.clone())?);
        let keywords = inherited.keywords.clone();
        let body = self.section(&keywords.block, &inherited)?;
        let rescue = self.section(&keywords.rescue, &inherited)?;
        let always = self.section(&keywords.always, &inherited)?;
        let is_guarded = !rescue.is_empty() || !always.is_empty();
        if is_guarded && !keywords.block.written().is_some_and(Value::is_truthy) {
            return Err(Diagnostic::parse(format!(
                "'{}' keyword cannot be used without 'block'",
                if rescue.is_empty() { "always" } else { "rescue" }
            ))
            .hint("Indent them like 'block'."));
        }
        Ok(Step::Block(Block { path, keywords, head: BlockHead::read(entry, &inherited)?, body, rescue, always }))
    }

    /// One step, or for an import all that it brings in.
    pub(super) fn task(&mut self, entry: &Map, path: NodePath, outer: &Arc<Inherited>) -> Result<Vec<Step>> {
        let holder = if outer.in_handler { Holder::Handler } else { Holder::Task };
        let mut entry = entry.clone();
        // It is short for `action` with this `delegate_to`.
        if entry.contains("local_action") {
            entry.insert("delegate_to", "localhost");
        }
        if !self.play.config().flag(&base::config::settings::base::INVALID_TASK_ATTRIBUTE_FAILED) {
            drop_invalid_attributes(&mut entry, holder);
        }
        let inherited = self.descend(outer, &entry, holder, path)?;
        let call = ModuleCall::parse(&entry, holder, &inherited.keywords, inherited.module_search())?;
        let refuse = |message: String, hint| Err(Diagnostic::parse(message).at(call.written.origin()).hint(hint));
        let is_looped = Loop::keys(&entry).next().is_some();
        if matches!(call.module.as_deref(), Some("import_tasks" | "import_role" | "meta")) {
            literal_check::warn_of_idle_keywords(&entry, &call);
        }
        let action = match call.module.as_deref().unwrap_or_default() {
            name @ ("import_tasks" | "import_role") if is_looped => {
                return refuse(
                    format!(
                        "You cannot use loops on '{name}' statements. You should use '{}' instead.",
                        name.replace("import", "include")
                    ),
                    "An import is read once, before the play starts.",
                );
            }
            name @ ("import_role" | "include_role") if outer.in_handler => {
                return refuse(format!("Using '{name}' as a handler is not supported."), "Use include_tasks.");
            }
            "import_playbook" => {
                let warning =
                    Diagnostic::new("import_playbook is not a task, and will fail.").at(call.written.origin());
                warn(warning.hint("Put it beside the plays, or use import_tasks."));
                Action::Module(call.clone())
            }
            "import_tasks" => return self.import_tasks(&call, inherited),
            "import_role" => return self.import_role(&call, inherited),
            "include_tasks" => {
                refuse_on_include(&entry, &call, "TaskInclude")?;
                check_tasks_options(&call.args, "include_tasks")?;
                Action::IncludeTasks(call.clone())
            }
            "include_role" => {
                refuse_on_include(&entry, &call, "IncludeRole")?;
                check_role_options(&call.args, "include_role")?;
                Action::IncludeRole(call.clone())
            }
            "meta" => match Meta::parse(&call).inspect_err(|error| warn(error.clone())) {
                Ok(Meta::EndRole) if outer.in_handler => {
                    return refuse("Cannot execute 'end_role' from a handler".into(), "Move it to the tasks.");
                }
                Ok(Meta::EndRole) if outer.role().is_none() => {
                    return refuse(
                        "Cannot execute 'end_role' from outside of a role".into(),
                        "Use end_host or end_play.",
                    );
                }
                meta => Action::Meta(meta),
            },
            _ => {
                // A warning could quote an argument.
                if !inherited.keywords.may_hide_output(self.play.config().flag(&DEFAULT_NO_LOG)) {
                    literal_check::warn_of_bad_arguments(&call, &inherited, &self.play.files);
                }
                Action::Module(call.clone())
            }
        };
        Ok(vec![Step::Task(Arc::new(Task::new(entry, action, &call, inherited, outer)?))])
    }

    fn import_tasks(&mut self, call: &ModuleCall, inherited: Inherited) -> Result<Vec<Step>> {
        check_tasks_options(&call.args, "import_tasks")?;
        let render = |value| {
            load_time::render(value, &self.play, &inherited)
                .map_err(|error| error.context(format!("Error when evaluating variable in import path '{value}'")))
        };
        let args = call.args.iter().map(|(key, value)| Ok((key.clone(), render(value)?)));
        let wanted = TaskFileArgs::for_import(&args.collect::<Result<_>>()?, &inherited, &self.play.dir)?;
        if inherited.include_depth > 0 && inherited.file.as_deref() == Some(&wanted.path) {
            return Err(Diagnostic::parse(format!("{} imports itself.", wanted.path.display()))
                .hint("Use include_tasks with a condition."));
        }
        match self.play.files.load(&wanted.path)? {
            Value::None => {
                warn(Diagnostic::new(format!("file {} is empty and had no tasks to include", wanted.path.display())))
            }
            Value::List(_) => {
                base::diagnostic::verbose(2, || format!("statically imported: {}", wanted.path.display()))
            }
            other => return Err(not_a_list(&other).with_kind(DiagnosticKind::Parse)),
        }
        self.included_file(&wanted.path, inherited)
    }

    fn import_role(&mut self, call: &ModuleCall, inherited: Inherited) -> Result<Vec<Step>> {
        check_role_options(&call.args, "import_role")?;
        let args = load_time::render(&call.args.clone().into(), &self.play, &inherited)?;
        let wanted = RoleArgs::new(args.as_map().unwrap_or(&call.args), &inherited.keywords)?;
        let public = wanted.public.unwrap_or(!self.play.config().flag(&DEFAULT_PRIVATE_ROLE_VARS));
        self.requested_role(&wanted, public, inherited)
    }

    fn below_include(&self, include: &Task, apply: &Map, item: &Map) -> Result<Inherited> {
        Holder::Apply.refuse_unknown(apply)?;
        let mut inherited = (*include.surroundings).clone();
        let params =
            [include.keywords.checked_vars("TaskInclude")?, item.clone()].into_iter().filter(|vars| !vars.is_empty());
        inherited.include_params.extend(params.map(|vars| Layer::new(Level::IncludeParams, vars)));
        self.descend(&inherited, apply, Holder::Apply, include.path.clone())
    }

    fn requested_role(&mut self, wanted: &RoleArgs, public: bool, mut inherited: Inherited) -> Result<Vec<Step>> {
        role_scope::add_parent_vars(&mut inherited);
        let role = self.role_reader(&inherited).read(wanted.usage.clone())?;
        // It joins the play after the roles that it imports, so its variables beat theirs.
        let steps = self.role_steps(&role, &inherited.path, &inherited)?;
        self.play.add_role(&role, public);
        self.loaded.roles.push((role, public));
        Ok(steps)
    }

    /// The role's dependencies, then the role. Their handlers join the play's.
    pub(super) fn role_steps(&mut self, role: &Arc<Role>, asked_at: &NodePath, outer: &Inherited) -> Result<Vec<Step>> {
        let inherited = role_scope::enter(role, asked_at, &self.play, outer)?;
        let mut steps = Vec::new();
        for (index, dependency) in role.dependencies.iter().enumerate() {
            steps.extend(self.role_steps(dependency, &inherited.path.entry("dependencies", index), &inherited)?);
        }
        if let Some(file) = self.role_file(role, "handlers")? {
            let handlers = self.file(&file, inherited.for_handlers())?;
            self.add_handlers(&handlers);
        }
        let mut own = Vec::new();
        if let Some(entry) = validation::for_role(role, &self.play.files)? {
            let mut around = inherited.clone();
            around.enter_file(&role.path.join("tasks/main.yml"), &self.play.dir);
            own = self.task(&entry, inherited.path.entry("validation", 0), &Arc::new(around))?;
        }
        if let Some(file) = self.role_file(role, "tasks")? {
            own.extend(self.file(&file, inherited)?);
        }
        steps.push(Step::Role(role.clone(), own));
        Ok(steps)
    }

    fn role_file(&self, role: &Role, folder: &str) -> Result<Option<PathBuf>> {
        let Some(file) = role.entry_point(folder)? else { return Ok(None) };
        match self.play.files.load(&file)? {
            other if other.is_truthy() && other.as_list().is_none() => {
                let message =
                    format!("The {folder}/main.yml file for role '{}' must contain a list of tasks", role.name);
                Err(Diagnostic::parse(message).at(other.origin()).hint("Start each task with a dash."))
            }
            _ => Ok(Some(file)),
        }
    }

    fn included_file(&mut self, path: &Path, mut inherited: Inherited) -> Result<Vec<Step>> {
        inherited.include_dir = path.parent().map(PathBuf::from);
        self.file(path, inherited)
    }

    fn file(&mut self, path: &Path, mut inherited: Inherited) -> Result<Vec<Step>> {
        inherited.include_depth += 1;
        if inherited.include_depth > MAX_INCLUDE_DEPTH {
            let is_repeated =
                |role: &&Arc<Role>| inherited.roles.iter().filter(|other| other.path == role.path).count() > 1;
            if let Some(role) = inherited.role().filter(is_repeated) {
                return Err(super::role_reader::recursion_loop(&role.name).past_limit());
            }
            return Err(Diagnostic::parse(format!(
                "Task files are nested more than {MAX_INCLUDE_DEPTH} deep at {}.",
                path.display()
            ))
            .past_limit()
            .hint("Look for a file or role that includes itself without end."));
        }
        inherited.enter_file(path, &self.play.dir);
        let list = self.play.files.load(path)?;
        if list.as_list().is_none() && !list.is_none() {
            return Err(not_a_list(&list));
        }
        let home = inherited.role().map_or(&*self.play.dir, |role| &role.path);
        inherited.path = inherited.path.file(path, home);
        let origin = list.origin().is_none().then(|| Source::file(path, None).at(0, 0));
        self.steps(&list, "tasks", &Arc::new(inherited), origin)
    }

    pub(super) fn add_handlers(&mut self, steps: &[Step]) {
        warn_of_guarded_handlers(steps);
        self.loaded.handlers.push(Step::main_tasks(steps).into_iter().cloned().collect());
    }
}

fn not_a_list(content: &Value) -> Diagnostic {
    Diagnostic::new("included task files must contain a list of tasks")
        .at(content.origin())
        .hint("Start each task with a dash.")
}

/// Each task of a block among the handlers is a handler of its own, so the block never runs as a whole.
fn warn_of_guarded_handlers(steps: &[Step]) {
    for step in steps {
        let Step::Block(block) = step else { continue };
        if !block.rescue.is_empty() || !block.always.is_empty() {
            let warning = Diagnostic::new("'rescue' and 'always' never run in a block of handlers.")
                .at(block.keywords.block.origin());
            warn(warning.hint("Put the block in a file, and let a handler run that with include_tasks."));
        }
        warn_of_guarded_handlers(&block.body);
    }
}

/// An include takes only some of a task's keywords. `called` is Ansible's word for it.
fn refuse_on_include(entry: &Map, call: &ModuleCall, called: &str) -> Result<()> {
    let is_valid =
        |name: &str| Holder::Include.takes(name) || name.starts_with("with_") || name == call.written.as_str();
    match entry.keys().find(|key| !key.as_str().is_some_and(is_valid)) {
        Some(key) => Err(invalid_attribute(key, called)
            .hint("Put it under 'apply:' among the arguments, or on a block around the include.")),
        None => Ok(()),
    }
}

/// For `invalid_task_attribute_failed = false`. A key that could name a module stays, and is a second action.
fn drop_invalid_attributes(entry: &mut Map, holder: Holder) {
    let is_include = entry.named().any(|(name, _)| matches!(super::short_name(name), "include_tasks" | "include_role"));
    entry.retain(|key, _| {
        let name = key.as_str().unwrap_or_default();
        let is_invalid = match name.strip_prefix("with_") {
            Some(lookup) => !jinja::has_lookup(lookup) && !lookup.contains('.'),
            None => is_include && holder.takes(name) && !Holder::Include.takes(name),
        };
        if is_invalid {
            warn(Diagnostic::new(format!("Ignoring invalid attribute: {name}")).at(key.origin()));
        }
        !is_invalid
    });
}
