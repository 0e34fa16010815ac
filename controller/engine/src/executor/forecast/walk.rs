//! Goes through one play for one host. Every task is visited, also one that would be skipped.

use std::collections::HashSet;
use std::sync::Arc;

use base::config::settings::base::{CACHE_PLUGIN, DEFAULT_GATHERING};
use base::diagnostic::Diagnostic;
use base::value::{Map, Value};
use jinja::unknown_yet;

use super::knowledge::{Knowledge, KnownVariables};
use super::probe::{Probe, surveys_of};
use super::registered::ResultShape;
use super::{Fault, Forecast, Reach};
use crate::executor::task::LoopItems;
use crate::inventory::{Layer, Level, Name};
use crate::playbook::keywords::Keyword;
use crate::playbook::{Block, Loop, Play, PlayVars, Step, TagFilter, Task};
use crate::vars::Scope;

/// Of one loop.
const MAX_ITEMS: usize = 8;
/// Of one play and host. Includes in loops multiply them.
const MAX_VISITS: usize = 50_000;

pub struct Notification {
    pub name: Value,
    pub task: Arc<Task>,
    pub reach: Reach,
}

pub struct Walk<'a> {
    pub play: &'a Play,
    /// With the roles that have been included.
    pub vars: PlayVars,
    pub host: Option<&'a Name>,
    pub knowledge: Knowledge,
    pub found: &'a mut Vec<Forecast>,
    pub handlers: Vec<Arc<Task>>,
    pub notifications: Vec<Notification>,
    /// What has been included so far, and what is being included now.
    pub included: HashSet<String>,
    pub including: Vec<String>,
    /// The arguments of earlier tasks, other than sources. A file that is named there may be made by the run.
    pub earlier_arguments: String,
    tags: TagFilter,
    roles_done: HashSet<Arc<str>>,
    visits: usize,
}

/// Returns what is known at the play's end.
pub fn play(play: &Play, host: Option<Name>, mut knowledge: Knowledge, found: &mut Vec<Forecast>) -> Knowledge {
    let config = play.vars.config();
    let gathers = match play.keywords.gather_facts.written() {
        Some(_) => play.keywords.gather_facts.literal() != Some(&false),
        None => config.text(&DEFAULT_GATHERING) != Some("explicit"),
    };
    knowledge.has_facts |= gathers || !config.text(&CACHE_PLUGIN).is_some_and(|name| name.ends_with("memory"));
    play.prompts.iter().filter_map(|prompt| prompt.name.literal()).for_each(|name| knowledge.note_set(name));
    let mut walk = Walk {
        play,
        vars: play.vars.clone(),
        host: host.as_ref(),
        knowledge,
        found,
        handlers: play.handlers.concat(),
        notifications: Vec::new(),
        included: HashSet::new(),
        including: Vec::new(),
        earlier_arguments: String::new(),
        tags: TagFilter::new(config),
        roles_done: HashSet::new(),
        visits: 0,
    };
    walk.note_vars_files();
    // A handler may run at any flush, and leave variables for the tasks after it.
    walk.note_handlers_effects(0);
    play.sections.iter().for_each(|steps| walk.steps(steps, Reach::Certain));
    walk.run_handlers();
    walk.knowledge
}

impl<'a> Walk<'a> {
    pub fn steps(&mut self, steps: &[Step], reach: Reach) {
        for step in steps {
            match step {
                Step::Task(task) if self.tags.admits(&task.inherited.tags) => self.task(task, reach),
                Step::Task(task) => self.task(task, Reach::Never),
                Step::Block(block) => match block.looped_head() {
                    Some(head) => self.looped_block(block, head, reach),
                    None => self.block(block, reach),
                },
                Step::Role(role, steps) => {
                    if role.allows_duplicates || self.roles_done.insert(role.identity.clone()) {
                        self.steps(steps, reach);
                    }
                }
            }
        }
    }

    fn block(&mut self, block: &Block, reach: Reach) {
        let if_failing = reach.min(Reach::Open);
        self.steps(&block.body, if block.rescue.is_empty() { reach } else { if_failing });
        self.steps(&block.rescue, if_failing);
        self.steps(&block.always, reach);
    }

    fn looped_block(&mut self, block: &Block, head: &Task, reach: Reach) {
        let Some((scope, repetition)) = self.scope(head).zip(head.repetition.as_ref()) else { return };
        for (item, reach) in self.passes(head, repetition, &scope, reach) {
            self.block(&block.changed(&|inherited| inherited.add_item(&item)), reach);
        }
    }

    pub fn probe<'t>(&self, task: &'t Task, scope: &Scope, item: &Map, reach: Reach) -> Probe<'t>
    where
        'a: 't,
    {
        let mut scope = scope.clone();
        scope.push(Layer::new(Level::Loop, item.clone()));
        let variables = KnownVariables { scope, knowledge: self.knowledge.clone(), has_host: self.host.is_some() };
        let environment = &self.play.vars.files.store.inputs.environment;
        Probe { task, host: self.host, environment, variables: variables.into(), reach, found: Vec::new() }
    }

    pub fn scope(&mut self, task: &Task) -> Option<Scope> {
        let scope = self.vars.scope(Some(&task.inherited), self.host).or_else(|error| {
            // The usual cause is a file of variables that is encrypted. What needs no variable can still be checked.
            self.knowledge.is_open_ended = true;
            let error = Diagnostic::new(format!("Variables were not checked: {error}"))
                .hint("Pass the vault flags, as to a run.");
            self.found.push(Forecast { fault: Fault::Unread, error, task: task.origin, unless_declared: None });
            self.vars.scope(Some(&task.inherited), None)
        });
        let scope = scope.ok().filter(|_| self.visits <= MAX_VISITS);
        if scope.is_none() {
            self.knowledge.note_unseen_tasks();
        }
        scope
    }

    pub fn task(&mut self, task: &Arc<Task>, reach: Reach) {
        self.visits += 1;
        let Some(scope) = self.scope(task) else { return };
        let mut reach = reach.min(self.knowledge.ceiling);
        let may_hold = |flag: &Keyword<bool>| flag.written().is_some() && flag.literal() != Some(&false);
        if may_hold(&task.keywords.ignore_errors) {
            reach = reach.min(Reach::Doubtful);
        } else if may_hold(&task.keywords.run_once) {
            reach = reach.min(Reach::Open);
        }
        let passes = match &task.repetition {
            Some(repetition) => self.passes(task, repetition, &scope, reach),
            None => vec![(Map::new(), reach)],
        };
        let mut highest = Reach::Never;
        for (item, reach) in passes {
            highest = highest.max(self.pass(task, &scope, &item, reach));
        }
        for name in task.register.iter().map(|(name, _)| name.to_string()) {
            self.knowledge.note_result(&name, highest);
            self.knowledge.note_shape(&name, ResultShape::of(task));
        }
        self.note_arguments(task);
    }

    /// The variables of a loop's items, each with its reach. An item that is unknown stands for all that are left out.
    fn passes(&mut self, task: &Task, repetition: &Loop, scope: &Scope, reach: Reach) -> Vec<(Map, Reach)> {
        let control = &repetition.control;
        let names = [control.loop_var.written().cloned().or(Some("item".into())), control.index_var.written().cloned()];
        let unknown: Map = names.into_iter().flatten().map(|name| (name, unknown_yet())).collect();
        self.knowledge.is_open_ended |= unknown.keys().filter_map(Value::as_text).any(|name| name.is_template());

        // A list that is undefined does no harm where a condition is false without it.
        let mut probe = self.probe(task, scope, &unknown, reach);
        for condition in task.keywords.when.iter() {
            probe.condition(condition);
        }
        let mut probe = self.probe(task, scope, &Map::new(), probe.reach);
        let is_lenient = repetition.lookup.as_ref().is_some_and(|name| name.ends_with("first_found"));
        let items = if probe.reach == Reach::Never || (!is_lenient && probe.lacks_variables(&repetition.terms)) {
            None
        } else {
            let outcome = probe.attempt(|templar| LoopItems::read(repetition, templar));
            let is_plain = !repetition.terms.as_text().is_some_and(|text| text.is_template());
            match outcome {
                Some(Err(error))
                    if error.cause().starts_with("The `loop` value")
                        && (is_plain
                            || (probe.reach == Reach::Certain && self.knowledge.given == super::Given::All)) =>
                {
                    probe.report(Fault::Loop, error, None);
                    None
                }
                outcome => probe.settle(outcome),
            }
        };
        self.found.append(&mut probe.found);
        let Some(items) = items else {
            let behind = probe.reach_behind(&surveys_of(&repetition.terms, probe.environment));
            let has_items = repetition.lookup.is_none() && repetition.terms.as_list().is_some_and(|it| !it.is_empty());
            return vec![(unknown, if has_items { reach } else { reach.min(behind) })];
        };
        let mut passes = Vec::from_iter((0..items.len().min(MAX_ITEMS)).map(|index| (items.vars(index), reach)));
        match items.len() {
            0 => passes.push((unknown, Reach::Never)),
            1..=MAX_ITEMS => {}
            _ => passes.push((unknown, reach.min(Reach::Doubtful))),
        }
        passes
    }

    /// One item of a task, or all of one without a loop. Returns its reach behind its conditions.
    fn pass(&mut self, task: &Arc<Task>, scope: &Scope, item: &Map, reach: Reach) -> Reach {
        // From the second item on, a task sees its own result.
        if task.repetition.is_some() {
            task.register.iter().for_each(|(name, _)| self.knowledge.note_set(&name.to_string()));
        }
        let mut probe = self.probe(task, scope, item, reach);
        for condition in task.keywords.when.iter() {
            if probe.reach > Reach::Never {
                probe.condition(condition);
            }
        }
        let reach = probe.reach;
        if reach >= Reach::Open {
            probe.check_templates();
        }
        self.check_call(&mut probe);
        self.check_looked_up_files(&mut probe);
        self.note_notifications(task, &probe);
        self.note_effects(&mut probe);
        self.found.append(&mut probe.found);
        if task.is_include() {
            self.include(&probe, item);
        }
        reach
    }
}
