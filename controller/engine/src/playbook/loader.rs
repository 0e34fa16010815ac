//! Reads lists of tasks and blocks into steps.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use base::config::settings::base::DEFAULT_NO_LOG;
use base::diagnostic::{Diagnostic, Kind, Origin, Result, Source, warn};
use base::value::{Map, Value};
use jinja::Templar;

use super::keywords::{self, BELOW_PLAY, BLOCK, COMMON, HANDLER, INCLUDE, Names, TASK};
use super::{
    Action, Block, Inherited, Loaded, MAX_INCLUDE_DEPTH, Meta, ModuleCall, PlayVars, Step, Task, literal_check,
    role_steps, task_files,
};
use crate::inventory::{Layer, Level};

/// Files that each import the next one twice get here long before they are nested too deep.
const MAX_TASKS: usize = 100_000;

pub struct Loader {
    pub(super) play: PlayVars,
    pub(super) loaded: Loaded,
    pub(super) entries_read: usize,
    pub(super) dependencies_read: Cell<usize>,
}

impl Loader {
    pub fn new(play: PlayVars) -> Self {
        Self { play, loaded: Loaded::default(), entries_read: 0, dependencies_read: Cell::new(0) }
    }

    /// What is known before any host is: enough for the names of imports and roles, and for tags.
    pub(super) fn static_templar(&self, inherited: &Inherited) -> Result<Templar> {
        Ok(self.play.scope(Some(inherited), None)?.into_templar())
    }

    pub(super) fn render_now(&self, value: &Value, inherited: &Inherited) -> Result<Value> {
        self.try_render_now(value, inherited).map_err(|error| match error.kind() {
            Kind::Undefined => {
                error.with_kind(Kind::Parse).hint("Use include_tasks or include_role, which are read when they run.")
            }
            _ => error,
        })
    }

    /// An undefined variable is not yet an error of the whole playbook here.
    fn try_render_now(&self, value: &Value, inherited: &Inherited) -> Result<Value> {
        let is_plain = |value: &Value| value.as_text().is_some_and(|text| !text.is_template());
        if is_plain(value) || value.as_list().is_some_and(|items| items.iter().all(is_plain)) {
            return Ok(value.clone());
        }
        self.static_templar(inherited)?.render(value).map_err(|error| match error.kind() {
            Kind::Undefined => {
                error.note("This is read before the play starts, so it cannot use inventory variables or facts.", None)
            }
            _ => error,
        })
    }

    /// `outer` with the keywords, variables and tags of `entry`.
    pub(super) fn descend(&self, outer: &Inherited, entry: &Map, level: Level) -> Result<Inherited> {
        let mut inner = outer.clone();
        inner.absorb(entry)?;
        inner.add_vars(level, &keywords::vars(entry)?);
        entry.get("tags").iter().try_for_each(|tags| self.add_tags(&mut inner, tags))?;
        Ok(inner)
    }

    pub(super) fn add_tags(&self, inherited: &mut Inherited, tags: &Value) -> Result<()> {
        let written = match tags.as_text() {
            Some(text) if !text.is_template() => text.split(',').map(|tag| Value::from(tag.trim())).collect(),
            _ => tags.clone(),
        };
        let rendered = match self.try_render_now(&written, inherited).map_err(|error| error.at(tags.origin())) {
            Err(error) if error.kind() == Kind::Undefined => {
                let error = error.hint("Define it in the play's vars, or with -e.");
                if !inherited.in_handler {
                    warn(error.clone().context("These tags will stop their play or fail their include"));
                }
                inherited.undefined_tags.get_or_insert(error);
                return Ok(());
            }
            other => other?,
        };
        for tag in keywords::items(&rendered).iter().flat_map(keywords::items) {
            if !matches!(tag, Value::Str(_) | Value::Int(_)) {
                return Err(Diagnostic::parse(format!("A tag must be text, not {}.", tag.repr())).at(tags.origin()));
            }
            inherited.tags.push(tag.to_string());
        }
        Ok(())
    }

    /// The list under the key `section`.
    pub(super) fn section(&mut self, entry: &Map, section: &str, inherited: &Arc<Inherited>) -> Result<Vec<Step>> {
        self.steps(entry.get(section).unwrap_or(&Value::None), inherited, entry.key_origin(section))
    }

    fn steps(&mut self, list: &Value, inherited: &Arc<Inherited>, place: Option<Origin>) -> Result<Vec<Step>> {
        let malformed = |found: &Value, expected: &str| {
            Diagnostic::parse(format!(
                "A malformed block was encountered: expected {expected}, found a {}.",
                found.type_name()
            ))
            .at(found.origin().or(place))
            .hint("Tasks are a list: start each with a dash, then 'name:' or a module.")
        };
        let entries =
            if list.is_none() { &[] } else { list.as_list().ok_or_else(|| malformed(list, "a list of tasks"))? };
        let mut steps = Vec::new();
        for entry in entries.iter().filter(|entry| !entry.is_none()) {
            let entry = entry.as_map().ok_or_else(|| malformed(entry, "a task"))?;
            let placed = |error: Diagnostic| {
                if error.origin().is_some() { error } else { error.at(entry.keys().find_map(Value::origin).or(place)) }
            };
            self.entries_read += 1;
            if self.entries_read > MAX_TASKS {
                let error = Diagnostic::parse(format!("A play or an include has more than {MAX_TASKS} tasks."));
                return Err(placed(error.hint("Look for files or roles that are imported many times over.")));
            }
            if ["block", "rescue", "always"].iter().any(|section| entry.contains(section)) {
                steps.push(self.block(entry, inherited).map_err(placed)?);
            } else {
                steps.extend(self.task(entry, inherited).map_err(placed)?);
            }
        }
        Ok(steps)
    }

    fn block(&mut self, entry: &Map, outer: &Inherited) -> Result<Step> {
        keywords::refuse_unknown(entry, &[COMMON, BELOW_PLAY, BLOCK], "Block")?;
        let inherited = Arc::new(self.descend(outer, entry, Level::BlockVars)?);
        let body = self.section(entry, "block", &inherited)?;
        let (rescue, always) = (self.section(entry, "rescue", &inherited)?, self.section(entry, "always", &inherited)?);
        let is_guarded = !rescue.is_empty() || !always.is_empty();
        if is_guarded && !entry.flag("block") {
            return Err(Diagnostic::parse("'rescue' and 'always' cannot be used without 'block'.")
                .hint("Indent them like 'block'."));
        }
        Ok(Step::Block(Block { body, rescue, always, origin: entry.key_origin("block") }))
    }

    /// One step, or for an import all that it brings in.
    pub(super) fn task(&mut self, entry: &Map, outer: &Arc<Inherited>) -> Result<Vec<Step>> {
        let valid: &[Names] = &[COMMON, BELOW_PLAY, TASK, if outer.in_handler { HANDLER } else { &[] }];
        let mut entry = entry.clone();
        if entry.contains("local_action") {
            entry.insert("delegate_to", "localhost");
        }
        let inherited = self.descend(outer, &entry, Level::TaskVars)?;
        let call = ModuleCall::parse(&entry, valid, &inherited)?;
        let refuse = |message: String, hint| Err(Diagnostic::parse(message).at(call.written.origin()).hint(hint));
        let is_looped =
            entry.named().any(|(key, value)| key.starts_with("with_") || (key == "loop" && !value.is_none()));
        if matches!(call.module.as_deref(), Some("import_tasks" | "import_role" | "meta")) {
            literal_check::warn_of_idle_keywords(&entry, &call);
        }
        let action = match call.module.as_deref().unwrap_or_default() {
            name @ ("import_tasks" | "import_role") if is_looped => {
                return refuse(
                    format!("You cannot use loops on '{name}' statements."),
                    "Use include_tasks or include_role.",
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
            "import_role" => return self.import_role(&entry, &call, inherited),
            "include_tasks" => {
                Task::refuse_beyond(&entry, &call, INCLUDE, "TaskInclude")?;
                task_files::check_options(&call.args, "include_tasks")?;
                Action::IncludeTasks(call.clone())
            }
            "include_role" => {
                Task::refuse_beyond(&entry, &call, INCLUDE, "IncludeRole")?;
                role_steps::check_options(&call.args, "include_role")?;
                Action::IncludeRole(call.clone())
            }
            "meta" => match Meta::parse(&call).inspect_err(|error| warn(error.clone())) {
                Ok(Meta::EndRole) if outer.in_handler => {
                    return refuse("end_role cannot be used as a handler".into(), "Move it to the tasks.");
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
                let hidden = inherited
                    .written("no_log")
                    .map_or(self.play.config().flag(&DEFAULT_NO_LOG), |flag| flag.to_bool() != Some(false));
                if !hidden {
                    literal_check::warn_of_bad_arguments(&call, &inherited);
                }
                Action::Module(call.clone())
            }
        };
        Ok(vec![Step::Task(Arc::new(Task::new(entry, action, &call, inherited, outer)?))])
    }

    pub(super) fn below_include(&self, include: &Task, apply: &Map, item: &Map) -> Result<Inherited> {
        keywords::refuse_unknown(apply, &[COMMON, BELOW_PLAY, &["notify"]], "Block")?;
        let mut inherited = (*include.surroundings).clone();
        let params = [keywords::vars(&include.entry)?, item.clone()].into_iter().filter(|vars| !vars.is_empty());
        inherited.include_params.extend(params.map(|vars| Layer::new(Level::IncludeParams, vars)));
        self.descend(&inherited, apply, Level::BlockVars)
    }

    pub(super) fn file(&mut self, path: &Path, mut inherited: Inherited) -> Result<Vec<Step>> {
        inherited.include_depth += 1;
        if inherited.include_depth > MAX_INCLUDE_DEPTH {
            return Err(Diagnostic::parse(format!(
                "Task files are nested more than {MAX_INCLUDE_DEPTH} deep at {}.",
                path.display()
            ))
            .hint("Look for a file or role that includes itself without end."));
        }
        inherited.enter_file(path, &self.play.dir);
        let list = self.play.files.load(path)?;
        if list.as_map().is_some() {
            let error = Diagnostic::new("included task files must contain a list of tasks").at(list.origin());
            return Err(error.hint("Start each task with a dash."));
        }
        let place = list.origin().is_none().then(|| Source::file(path, None).at(0, 0));
        self.steps(&list, &Arc::new(inherited), place)
    }

    pub(super) fn add_handlers(&mut self, steps: &[Step]) {
        warn_of_guarded_handlers(steps);
        self.loaded.handlers.push(Step::main_tasks(steps).into_iter().cloned().collect());
    }
}

/// Each task of a block among the handlers is a handler of its own, so the block never runs as a whole.
fn warn_of_guarded_handlers(steps: &[Step]) {
    for step in steps {
        let Step::Block(block) = step else { continue };
        if !block.rescue.is_empty() || !block.always.is_empty() {
            let warning = Diagnostic::new("'rescue' and 'always' never run in a block of handlers.").at(block.origin);
            warn(warning.hint("Put the block in a file, and let a handler run that with include_tasks."));
        }
        warn_of_guarded_handlers(&block.body);
    }
}

pub(super) fn refuse_other_options(args: &Map, valid: Names, action: &str) -> Result<()> {
    if let Some(key) = args.keys().find(|key| !key.as_str().is_some_and(|key| valid.contains(&key))) {
        return Err(Diagnostic::parse(format!("Invalid options for {action}: {key}"))
            .at(key.origin())
            .suggest(&key.to_string(), valid)
            .hint("Pass variables under 'vars:'."));
    }
    match args.get("apply") {
        None | Some(Value::Map(_)) => Ok(()),
        Some(other) => {
            Err(Diagnostic::parse(format!("Expected a dict for apply but got {} instead", other.type_name())))
        }
    }
}
