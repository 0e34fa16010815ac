//! Renders later tasks and loop items early, to learn which requests they would send.
//!
//! Nothing that a rehearsal does can be seen: it prints nothing, learns nothing, and gives up at what has an effect.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths;
use base::value::{Map, Value};
use parking_lot::RwLock;
use sdk::Feature;
use transport::session::{Call, Endpoint};

use super::job::TaskContext;
use super::loops::{Items, Position};
use super::{Status, TaskInfo};
use crate::inventory::{Layer, Level};
use crate::playbook::{Loop, Step, Task, TaskId, TaskInstance, declares, keywords};
use crate::vars::Scope;

/// How many tasks or items may be passed over for each request that is wanted.
const PATIENCE: usize = 4;
const LOOP_BYTES: u64 = 4 << 20;

/// Where a rehearsed task leaves its request, in place of sending it.
pub type Stage = RefCell<Option<(Endpoint, Call<'static>)>>;

pub fn is_foreseeable(task: &Task) -> bool {
    let keywords = &task.keywords;
    let repeats_or_waits =
        keywords.r#async.given().is_some() || keywords.retries.given().is_some() || !keywords.until.is_empty();
    let steers_loop = |it: &Loop| it.control.pause.given().is_some() || !it.control.break_when.is_empty();
    task.module().is_some_and(|module| declares(module, Feature::LookAhead))
        && !repeats_or_waits
        && !task.repetition.as_ref().is_some_and(steers_loop)
}

type Sequence = Arc<[Arc<Task>]>;

/// For each task, the list that it is in and its place there.
#[derive(Default)]
pub struct Sequences(RwLock<HashMap<TaskInstance, (Sequence, usize)>>);

impl Sequences {
    /// Says whether these steps are new, and not part of a longer list.
    pub fn add(&self, steps: &[Step]) -> bool {
        if Step::find(steps, &|_| true).is_none_or(|first| self.0.read().contains_key(&TaskInstance::of(first))) {
            return false;
        }
        let tasks: Sequence = Step::main_tasks(steps).into_iter().cloned().collect();
        self.0
            .write()
            .extend(tasks.iter().enumerate().map(|(index, task)| (TaskInstance::of(task), (tasks.clone(), index))));
        true
    }

    pub fn remove(&self, steps: &[Step]) {
        let mut known = self.0.write();
        Step::main_tasks(steps).iter().for_each(|task| _ = known.remove(&TaskInstance::of(task)));
    }
}

/// Where a request writes, if its host is the controller.
fn written_by(call: &Call) -> Option<PathBuf> {
    let path = paths::expand(["dest", "path"].iter().find_map(|key| call.request.args.get(*key)?.as_str())?);
    let start = call.request.cwd.as_ref().map(PathBuf::from).or_else(std::env::home_dir).unwrap_or_default();
    Some(real_path(&start.join(path)))
}

/// With links resolved, as far as it exists.
fn real_path(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into())
}

enum Rehearsed {
    Sends(Box<Call<'static>>),
    Skips,
    Unknown,
}

impl TaskContext<'_> {
    /// `None` if `work` rendered something that could turn out otherwise at the task's turn.
    fn render_ahead<T>(&self, scope: &Scope, work: impl FnOnce(Scope) -> T) -> Option<T> {
        self.control.ahead(|control| work(scope.clone().with_control(control)))
    }

    fn rehearse(&self, scope: &Scope, item: &Map, endpoint: &Endpoint) -> Rehearsed {
        let stage = Stage::default();
        let job = TaskContext { stage: Some(&stage), ..*self };
        let outcome = self.render_ahead(scope, |scope| job.execute(&scope, item));
        match (outcome, stage.into_inner()) {
            (Some(None), Some((other, call))) if other.shares_runner_with(endpoint) => Rehearsed::Sends(call.into()),
            (Some(Some(outcome)), None) if outcome.status() == Status::Skipped => Rehearsed::Skips,
            _ => Rehearsed::Unknown,
        }
    }

    fn rehearse_item(&self, scope: &Scope, items: &Items, index: usize, endpoint: &Endpoint) -> Rehearsed {
        let names = self.task.register.iter().map(|(name, _)| name.clone()).chain(["_task".into()]);
        let unknown: Map = names.map(|name| (name, jinja::unknown_yet())).collect();
        let (mut scope, vars) = (scope.clone(), items.vars(index));
        scope.push(Layer::new(Level::Loop, unknown));
        scope.push(Layer::new(Level::Loop, vars.clone()));
        // The label is rendered after the item, by when later ones may have been carried out.
        let label = self.task.repetition.as_ref().and_then(|repetition| repetition.control.label.written());
        if label.is_some_and(|label| self.render_ahead(&scope, |scope| scope.into_templar().render(label)).is_none()) {
            return Rehearsed::Unknown;
        }
        self.rehearse(&scope, &vars, endpoint)
    }

    /// A condition on an item's result may look at the world, which must then be as that item left it.
    fn judges_items(&self) -> bool {
        let mut conditions = self.task.keywords.changed_when.iter().chain(self.task.keywords.failed_when.iter());
        conditions.any(|condition| !matches!(condition, Value::Bool(_)))
    }

    /// The requests of the items after this one, each with its index, and whether they reach to the loop's end.
    pub fn later_items(
        &self,
        at: &Position,
        lead: &Call,
        endpoint: &Endpoint,
        limit: usize,
    ) -> (Vec<(usize, Call<'static>)>, bool) {
        if self.judges_items() {
            return (Vec::new(), at.index + 1 == at.items.len());
        }
        let search_path = keywords::items(&at.scope.stored("ansible_search_path").unwrap_or_default());
        let content: Vec<PathBuf> = search_path.iter().map(|folder| real_path(folder.to_string().as_ref())).collect();
        let (mut calls, mut bytes, mut written) = (Vec::new(), 0, Vec::from_iter(written_by(lead)));
        // The host may be the controller, where an earlier item could be writing a source, or what a template includes.
        let may_be_stale = |call: &Call, written: &[PathBuf]| {
            call.sources.iter().map(|source| real_path(source)).any(|source| {
                let mut folders = content.iter().map(PathBuf::as_path).chain(source.parent());
                folders.any(|folder| written.iter().any(|path| path.starts_with(folder)))
            })
        };
        for index in at.index + 1..at.items.len() {
            if calls.len() >= limit || bytes > LOOP_BYTES || index - at.index > PATIENCE * limit {
                return (calls, false);
            }
            match self.rehearse_item(at.scope, at.items, index, endpoint) {
                Rehearsed::Sends(call) if may_be_stale(&call, &written) => return (calls, false),
                Rehearsed::Sends(call) => {
                    bytes += call.request.attachments.iter().map(|attachment| attachment.size).sum::<u64>();
                    written.extend(written_by(&call));
                    calls.push((index, *call));
                }
                Rehearsed::Skips => {}
                Rehearsed::Unknown => return (calls, false),
            }
        }
        (calls, true)
    }

    /// The requests that the next tasks seem about to send, each with its task's id. A wrong guess only goes unused.
    pub fn later_tasks(&self, endpoint: &Endpoint, limit: usize) -> Vec<(TaskId, Call<'static>)> {
        let Some((tasks, index)) = self.batch.sequences.0.read().get(&self.info.instance()).cloned() else {
            return Vec::new();
        };
        let mut calls = Vec::new();
        for task in tasks[index + 1..].iter().filter(|task| self.batch.admits(task)).take(PATIENCE * limit) {
            let Some(module) = task.module().filter(|_| calls.len() < limit) else { break };
            let info = TaskInfo { source: task.clone(), module: module.into(), title: String::new(), ..*self.info };
            let id = TaskId { path: task.path.clone(), ..self.id.clone() };
            let job = TaskContext { task, id: &id, info: &info, position: None, ..*self };
            let Some(Ok(scope)) =
                self.control.ahead(|control| self.batch.scope_under(control, &task.inherited, Some(self.host())))
            else {
                break;
            };
            if is_foreseeable(task) {
                let sent = job.rehearse_task(&scope, endpoint, limit - calls.len());
                calls.extend(sent.into_iter().map(|call| (id.clone(), call)));
            } else if (declares(module, Feature::Waits) || !declares(module, Feature::Local))
                && !job.seems_skipped(&scope)
            {
                break;
            }
        }
        calls
    }

    fn rehearse_task(&self, scope: &Scope, endpoint: &Endpoint, limit: usize) -> Vec<Call<'static>> {
        let sent = |rehearsed| if let Rehearsed::Sends(call) = rehearsed { Some(*call) } else { None };
        let Some(repetition) = &self.task.repetition else {
            return Vec::from_iter(sent(self.rehearse(scope, &Map::new(), endpoint)));
        };
        let read = |scope: Scope| Items::read(repetition, &scope.into_templar().for_module(&self.info.module));
        let Some(Ok(items)) = self.render_ahead(scope, read) else { return Vec::new() };
        let indexes = 0..items.len().min(PATIENCE * limit);
        indexes.filter_map(|index| sent(self.rehearse_item(scope, &items, index, endpoint))).take(limit).collect()
    }

    fn seems_skipped(&self, scope: &Scope) -> bool {
        let judge = |scope: Scope| super::execution::judge_conditions(&self.task.keywords.when, &scope.into_templar());
        matches!(self.render_ahead(scope, judge), Some(Ok(Some(_))))
    }
}
