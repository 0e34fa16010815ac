//! Prepares later loop items and tasks ahead of their turn, to find the requests that they would send.
//!
//! Nothing of this can be seen. The renders print no warning, and give up at a lookup that could have an effect and at
//! whatever may differ by the task's turn, such as the clock.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::value::{Map, Value};
use sdk::Feature;
use transport::session::{Call, Endpoint};

use super::conditions::first_unmet;
use super::context::TaskContext;
use super::items::{LoopItems, LoopPosition};
use super::prepare::{Preparation, may_go_ahead, prepare};
use crate::action::{self, Prepared};
use crate::executor::event::{Status, TaskInfo};
use crate::executor::prefetch::Calls;
use crate::inventory::{Layer, Level};
use crate::playbook::{Task, TaskId, keywords};
use crate::vars::Scope;

/// How many tasks or items are looked at for each request that is wanted. The rest may be skipped ones.
const CANDIDATES_PER_REQUEST: usize = 4;
/// No more items are added once their files are this large together.
const MAX_LOOP_BYTES: u64 = 4 << 20;

/// What a task or item would do at its turn.
enum Prediction {
    Sends(Box<Call<'static>>),
    Skips,
    Unknown,
}

/// The requests of the items after the one that sends `current`, and whether they reach to the loop's end.
///
/// These are really carried out, so the list ends at the first item of which anything is unsure.
pub fn later_items(
    context: &TaskContext,
    position: &LoopPosition,
    current: &Call,
    endpoint: &Endpoint,
    limit: usize,
) -> (Calls<usize>, bool) {
    if judges_items(context.task) {
        return (Vec::new(), position.is_last());
    }
    let search_path = keywords::items(&position.scope.stored("ansible_search_path").unwrap_or_default());
    let content: Vec<PathBuf> = search_path.iter().map(|folder| real_path(folder.to_string().as_ref())).collect();
    let (mut calls, mut bytes, mut written) = (Vec::new(), 0, Vec::from_iter(written_by(current)));
    // The host may be the controller, where an earlier item could be writing a source, or what a template includes.
    let may_be_stale = |call: &Call, written: &[PathBuf]| {
        call.sources.iter().map(|source| real_path(source)).any(|source| {
            let mut folders = content.iter().map(PathBuf::as_path).chain(source.parent());
            folders.any(|folder| written.iter().any(|path| path.starts_with(folder)))
        })
    };
    for index in position.index + 1..position.items.len() {
        if calls.len() >= limit || bytes > MAX_LOOP_BYTES || index - position.index > CANDIDATES_PER_REQUEST * limit {
            return (calls, false);
        }
        match predict_item(context, position.scope, position.items, index, endpoint) {
            Prediction::Sends(call) if !may_be_stale(&call, &written) => {
                bytes += call.request.attachments.iter().map(|attachment| attachment.size).sum::<u64>();
                written.extend(written_by(&call));
                calls.push((index, *call));
            }
            Prediction::Skips => {}
            Prediction::Sends(_) | Prediction::Unknown => return (calls, false),
        }
    }
    (calls, true)
}

/// The requests that the next tasks seem about to send. These are only observed, so a wrong guess just goes unused.
pub fn later_tasks(context: &TaskContext, endpoint: &Endpoint, limit: usize) -> Calls<TaskId> {
    let (batch, mut calls) = (context.batch, Vec::new());
    let Some((tasks, index)) = batch.task_order.find(&context.info.instance()) else { return calls };
    for task in tasks[index + 1..].iter().filter(|task| batch.admits(task)).take(CANDIDATES_PER_REQUEST * limit) {
        let (Some(module), true) = (task.module(), calls.len() < limit) else { break };
        let info = &TaskInfo {
            source: task.clone(),
            module: module.into(),
            title: String::new(),
            play_vars: None,
            ..*context.info
        };
        let id = &TaskId { path: task.path.clone(), iterations: context.id.iterations.clone() };
        let later = TaskContext { task, id, info, ..*context };
        let scope =
            context.control.ahead(|control| batch.scope_under(control, &task.inherited, Some(&context.host.name)));
        let Some(Ok(scope)) = scope else { break };
        let voids_early_answers = task.declares(Feature::Waits) || !task.declares(Feature::Local);
        if may_go_ahead(task) {
            let requests = requests_of(&later, &scope, endpoint, limit - calls.len());
            calls.extend(requests.into_iter().map(|call| (id.clone(), call)));
        } else if voids_early_answers && !seems_skipped(&later, &scope) {
            break;
        }
    }
    calls
}

/// `None` if `work` rendered something that could turn out otherwise at the task's turn.
fn render_ahead<T>(context: &TaskContext, scope: &Scope, work: impl FnOnce(Scope) -> T) -> Option<T> {
    context.control.ahead(|control| work(scope.clone().with_control(control)))
}

/// Only a request that can travel to `endpoint` counts.
fn predict(context: &TaskContext, scope: &Scope, item: &Map, endpoint: &Endpoint) -> Prediction {
    let work = |scope: Scope| {
        let ready = match prepare(context, &scope, item) {
            Preparation::Ready(ready) if ready.goes_ahead(context.task) && ready.schedule.is_ok() => ready,
            Preparation::Settled(result) if result.status() == Status::Skipped => return Prediction::Skips,
            _ => return Prediction::Unknown,
        };
        let Some(own) = ready.endpoint().filter(|own| own.shares_runner_with(endpoint)) else {
            return Prediction::Unknown;
        };
        match ready.with_host_task(context, ready.invocation(own), action::prepare) {
            Ok(Ok(Prepared::Request(call, _))) => Prediction::Sends(call),
            _ => Prediction::Unknown,
        }
    };
    render_ahead(context, scope, work).unwrap_or(Prediction::Unknown)
}

fn predict_item(
    context: &TaskContext,
    scope: &Scope,
    items: &LoopItems,
    index: usize,
    endpoint: &Endpoint,
) -> Prediction {
    // At its turn an item sees the result of the one before.
    let names = context.task.register.iter().map(|(name, _)| name.clone()).chain(["_task".into()]);
    let unknown: Map = names.map(|name| (name, jinja::unknown_yet())).collect();
    let (mut scope, vars) = (scope.clone(), items.vars(index));
    scope.push(Layer::new(Level::Loop, unknown));
    scope.push(Layer::new(Level::Loop, vars.clone()));
    // The label is rendered after the item, by when later ones may have been carried out.
    let label = context.task.repetition.as_ref().and_then(|repetition| repetition.control.label.written());
    if label.is_some_and(|label| render_ahead(context, &scope, |scope| scope.into_templar().render(label)).is_none()) {
        return Prediction::Unknown;
    }
    predict(context, &scope, &vars, endpoint)
}

/// The request of a task, or those of its items.
fn requests_of(context: &TaskContext, scope: &Scope, endpoint: &Endpoint, limit: usize) -> Vec<Call<'static>> {
    let request = |prediction| match prediction {
        Prediction::Sends(call) => Some(*call),
        Prediction::Skips | Prediction::Unknown => None,
    };
    let Some(repetition) = &context.task.repetition else {
        return Vec::from_iter(request(predict(context, scope, &Map::new(), endpoint)));
    };
    let read = |scope: Scope| LoopItems::read(repetition, &scope.into_templar().for_module(&context.info.module));
    let Some(Ok(items)) = render_ahead(context, scope, read) else { return Vec::new() };
    let indexes = 0..items.len().min(CANDIDATES_PER_REQUEST * limit);
    indexes.filter_map(|index| request(predict_item(context, scope, &items, index, endpoint))).take(limit).collect()
}

fn seems_skipped(context: &TaskContext, scope: &Scope) -> bool {
    let unmet = render_ahead(context, scope, |scope| first_unmet(&context.task.keywords.when, &scope.into_templar()));
    matches!(unmet, Some(Ok(Some(_))))
}

/// A condition on an item's result may look at the world, which must then be as that item left it.
fn judges_items(task: &Task) -> bool {
    let mut conditions = task.keywords.changed_when.iter().chain(task.keywords.failed_when.iter());
    conditions.any(|condition| !matches!(condition, Value::Bool(_)))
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
