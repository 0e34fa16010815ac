//! Describes plays, roles and tasks to a callback plugin, and remembers the numbers under which it knows them.

use std::collections::HashMap;
use std::sync::Arc;

use base::config::settings::base::DEFAULT_NO_LOG;
use base::diagnostic::Origin;
use base::diagnostic::secrets::MASK;
use base::value::key_value::RAW_PARAMS;
use base::value::{Map, Value};
use engine::executor::CENSORED_LABEL;
use engine::playbook::keywords::Keywords;
use engine::playbook::{Action, NodePath, Play, PlayVars, Role, Step, Task, TaskInstance};
use engine::vars::Store;
use indexmap::IndexSet;

use super::messages::{Place, PlayOutline, RoleOutline, StepOutline, TaskOutline};
use super::shown::{shown, shown_arguments, shown_variables};
use crate::report::dump::masked;
use crate::report::resolved_action;

/// These hold other objects, or are given in another form.
const LEFT_OUT: &str =
    "action always args block handlers local_action loop post_tasks pre_tasks rescue roles tasks vars";
/// Under `no_log`, whatever may hold data is left out as well.
const HOLDS_DATA: &str = "changed_when environment failed_when loop_control module_defaults until vars_prompt when";

pub struct Objects {
    pub store: Arc<Store>,
    /// The variables of each play, as they were last seen.
    pub plays: Vec<PlayVars>,
    play_numbers: HashMap<NodePath, usize>,
    pub current_play: Option<usize>,
    pub tasks: Vec<KnownTask>,
    task_numbers: HashMap<TaskInstance, usize>,
    roles: IndexSet<Arc<str>>,
    /// As the plugin has it.
    pub inventory: Value,
}

pub struct KnownTask {
    pub source: Arc<Task>,
    /// Whether `no_log` may hold for it, or for an include that gave it variables.
    pub hides_variables: bool,
}

fn place(origin: Option<Origin>) -> Option<Place> {
    origin.map(|origin| (origin.source.name().to_string(), origin.line))
}

fn lists(names: &str, name: &Value) -> bool {
    names.split(' ').any(|listed| name.as_str() == Some(listed))
}

/// A task as it is written. Where that would show more than its `keywords` do, they stand in.
fn shown_entry(task: &Task, keywords: &Map, hides: bool) -> Map {
    let args = keywords.get("args").cloned().unwrap_or_default();
    let has_secret_argument = args.repr().contains(MASK);
    let pick = |(name, written): (&Value, &Value)| {
        let holds_arguments = name.as_str() == Some(&task.written_action) || lists("action args local_action", name);
        let value = match name.as_str()? {
            _ if holds_arguments && (hides || has_secret_argument) => &args,
            key if hides || key == "vars" => keywords.get(key)?,
            _ => written,
        };
        Some((name.clone(), value.clone()))
    };
    shown(&task.entry.iter().filter_map(pick).collect())
}

impl Objects {
    pub fn new(store: &Arc<Store>) -> Self {
        Self {
            store: store.clone(),
            plays: Vec::new(),
            play_numbers: HashMap::new(),
            current_play: None,
            tasks: Vec::new(),
            task_numbers: HashMap::new(),
            roles: IndexSet::new(),
            inventory: Value::None,
        }
    }

    pub fn play_number(&self, play: &Play) -> Option<usize> {
        self.play_numbers.get(&play.path).copied()
    }

    pub fn task_number(&self, task: &Arc<Task>) -> Option<usize> {
        self.task_numbers.get(&TaskInstance::of(task)).copied()
    }

    pub fn may_hide(&self, keywords: &Keywords) -> bool {
        keywords.may_hide_output(self.store.config().flag(&DEFAULT_NO_LOG))
    }

    fn keywords(&self, keywords: &Keywords) -> Map {
        let (mut written, hides) = (keywords.as_written(), self.may_hide(keywords));
        written.retain(|name, _| !(lists(LEFT_OUT, name) || hides && lists(HOLDS_DATA, name)));
        let written = shown(&written);
        match keywords.vars.given().and_then(Value::as_map) {
            _ if hides => written.with("no_log", true),
            Some(vars) => written.with("vars", shown_variables(vars)),
            None => written,
        }
    }

    pub fn describe_play(&mut self, play: &Play) -> PlayOutline {
        self.play_numbers.insert(play.path.clone(), self.plays.len());
        self.plays.push(play.vars.clone());
        let [before, main, after] = &play.sections;
        let (mut roles, mut rest) = (Vec::new(), &main[..]);
        for (role, length) in &play.roles {
            let (own, later) = rest.split_at((*length).min(rest.len()));
            roles.push((self.describe_role(role), self.describe_steps(own, false)));
            rest = later;
        }
        PlayOutline {
            number: self.plays.len() - 1,
            origin: place(play.origin),
            keywords: self.keywords(&play.keywords).into(),
            fact_gathering: self.describe_steps(&play.fact_gathering, false),
            pre_tasks: self.describe_steps(before, false),
            tasks: self.describe_steps(rest, false),
            post_tasks: self.describe_steps(after, false),
            handlers: play.handlers.iter().flatten().map(|task| self.describe_task(task, false)).collect(),
            roles,
        }
    }

    /// `is_hidden` says that an include under `no_log` has brought them.
    pub fn describe_steps(&mut self, steps: &[Step], is_hidden: bool) -> Vec<StepOutline> {
        let describe = |step: &Step| match step {
            Step::Task(task) => self.describe_task(task, is_hidden),
            Step::Block(block) => StepOutline::Block {
                keywords: self.keywords(&block.keywords).into(),
                is_explicit: block.keywords.block.written().is_some(),
                sections: block.sections().map(|steps| self.describe_steps(steps, is_hidden)),
            },
            Step::Role(_, steps) => StepOutline::Block {
                keywords: Map::new().into(),
                is_explicit: false,
                sections: [self.describe_steps(steps, is_hidden), Vec::new(), Vec::new()],
            },
        };
        steps.iter().map(describe).collect()
    }

    fn describe_role(&mut self, role: &Role) -> RoleOutline {
        RoleOutline {
            number: self.roles.insert_full(role.identity.clone()).0,
            name: masked(&Value::from(role.short_name()).hidden_name().into()).into(),
            collection: role.collection.clone(),
            path: role.path.clone(),
        }
    }

    pub fn describe_task(&mut self, task: &Arc<Task>, is_hidden: bool) -> StepOutline {
        let (number, hides) = (self.tasks.len(), self.may_hide(&task.keywords));
        self.task_numbers.insert(TaskInstance::of(task), number);
        self.tasks.push(KnownTask { source: task.clone(), hides_variables: hides || is_hidden });
        let (action, module) = (task.written_action.as_str(), task.module().unwrap_or_default());
        let args = match (&task.action, task.call()) {
            (Action::Meta(Ok(meta)), _) => Map::new().with(RAW_PARAMS, meta.name()),
            // Banners name the role, whatever `no_log` says.
            (Action::IncludeRole(_), Some(call)) if hides => {
                shown(&Map::new().with("name", call.args.get("name").or(call.args.get("role")).cloned()))
            }
            (_, Some(call)) if !hides => shown_arguments(module, &call.args),
            _ => Map::new(),
        };
        let mut keywords = self.keywords(&task.keywords).with("action", action).with("args", args.clone());
        keywords.insert("tags", masked(&Value::from_iter(IndexSet::<&String>::from_iter(&task.inherited.tags))));
        if !hides && !is_hidden {
            keywords.insert("inherited_vars", shown_variables(&task.inherited.task_vars()));
        }
        if let Some(repetition) = &task.repetition {
            let terms = if hides { CENSORED_LABEL.into() } else { repetition.terms.clone() };
            keywords.update(&shown(&Map::new().with("loop", terms).with("loop_with", repetition.lookup.as_ref())));
        }
        let entry = shown_entry(task, &keywords, hides);
        StepOutline::Task(TaskOutline {
            number,
            class: match (&task.action, task.inherited.in_handler) {
                (Action::IncludeRole(_), _) => "IncludeRole",
                (Action::IncludeTasks(_), true) => "HandlerTaskInclude",
                (Action::IncludeTasks(_), false) => "TaskInclude",
                (_, true) => "Handler",
                (_, false) => "Task",
            },
            origin: place(task.origin),
            entry: entry.into(),
            resolved_action: (!task.written_action.is_template()).then(|| resolved_action(module, action)),
            role: task.inherited.role().map(|role| self.describe_role(role)),
            keywords: keywords.into(),
        })
    }
}
