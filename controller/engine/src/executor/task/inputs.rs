//! What a converging task asks of its host. The journal keeps a digest, so that a resumed run sees a fixed template or variable.

use base::diagnostic::Result;
use base::value::{Map, Value};
use jinja::RenderControl;
use sdk::Feature;
use transport::session::{Body, Call};

use super::context::TaskContext;
use super::prepare::{Preparation, ReadyTask, prepare};
use super::steady::steady_items;
use crate::action::{self, HostTask, Prepared};
use crate::inventory::{Layer, Level};
use crate::journal::{Input, Kind, Outcome, digest_of};
use crate::playbook::{declares, keywords};
use crate::vars::Scope;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Same,
    Differs,
    /// It uses chance, the clock or a command, or a file that the run itself has written or removed.
    Unknown,
}

pub fn to_record(context: &TaskContext, ready: &ReadyTask, task: &HostTask, prepared: &Prepared) -> Option<Input> {
    let is_wanted = context.run().resumption().journal.is_some() && Kind::of(context.task) == Kind::Converges;
    (is_wanted && task.module == ready.module).then(|| input(task, call_of(prepared).filter(|_| sends_files(task))))
}

fn sends_files(task: &HostTask) -> bool {
    declares(task.module, Feature::NoAsync)
}

fn call_of(prepared: &Prepared) -> Option<&Call<'static>> {
    if let Prepared::Request(call, _) = prepared { Some(call) } else { None }
}

fn input(task: &HostTask, call: Option<&Call>) -> Input {
    let files = call.iter().flat_map(|call| &call.request.attachments).map(|file| Value::from(file.sha1.as_str()));
    let target = task.args.get("dest").or(task.args.get("path"));
    Input {
        digest: digest_of(files.chain([task.args.clone().into()])),
        target: target.map(|it| digest_of([it.clone()])),
    }
}

/// For a whole task that had this outcome.
pub fn compare_task(context: &TaskContext, scope: &Scope, then: &Outcome) -> Comparison {
    let results = keywords::list(&then.fields, "results");
    let items = match (&context.task.repetition, steady_items(context.batch, context.task, scope)) {
        (None, _) => vec![Map::new()],
        (Some(repetition), Some(items)) if repetition.control.break_when.is_empty() => {
            (0..items.len()).map(|index| items.vars(index)).collect()
        }
        _ => results.iter().filter_map(Value::as_map).map(loop_vars).collect(),
    };
    compare(context, scope, &items, then)
}

/// Those that an item's result holds.
fn loop_vars(result: &Map) -> Map {
    let own = ["ansible_loop_var", "ansible_index_var"];
    let names = own.iter().filter_map(|name| result.get(name)?.as_str()).chain(own).chain(["ansible_loop"]);
    names.filter_map(|name| Some((name, result.get(name)?.clone()))).collect()
}

/// `items` holds the loop's variables for each item that has gone into the outcome. It has no effect anywhere.
pub fn compare(context: &TaskContext, scope: &Scope, items: &[Map], then: &Outcome) -> Comparison {
    let Some(history) = context.run().resumption().history().filter(|_| !then.inputs.is_empty()) else {
        return Comparison::Same;
    };
    let render = |control: &RenderControl| {
        let context = &TaskContext { control, is_replay: true, ..*context };
        let scope = scope.clone().with_control(control);
        items.iter().filter_map(|item| render(context, &scope, item)).collect::<Option<Vec<Input>>>()
    };
    let (now, paths) = jinja::rehearse(|| RenderControl::default().ahead(render));
    match now.flatten() {
        Some(now) if now == then.inputs => Comparison::Same,
        _ if paths.iter().any(|path| history.was_written_meanwhile(path)) => Comparison::Unknown,
        None if !paths.iter().any(|path| history.was_written_since(path)) => Comparison::Unknown,
        _ => Comparison::Differs,
    }
}

/// `None` if the item is skipped, and `Some(None)` if it cannot be rendered.
fn render(context: &TaskContext, scope: &Scope, item: &Map) -> Option<Option<Input>> {
    let mut scope = scope.clone();
    scope.push(Layer::new(Level::Loop, item.clone()));
    let ready = match prepare(context, &scope, item) {
        Preparation::Settled(result) => return (!result.flag("skipped")).then_some(None),
        Preparation::Ready(ready) => ready,
    };
    // Folders and large files are not read for the sake of a host that runs nothing.
    let is_early = !context.host.journal.lock().may_run();
    let work = |task: &HostTask| -> Result<Input> {
        let (args, environment, cwd) = (task.args.clone(), task.environment.clone(), task.cwd.clone());
        let task = &HostTask { args, environment, cwd, is_early, ..*task };
        let prepared = sends_files(task).then(|| action::prepare(task)).transpose()?;
        let call = prepared.as_ref().and_then(call_of);
        for body in call.iter().flat_map(|call| &call.bodies) {
            if let Body::File(path) = body {
                jinja::note_path(path);
            }
        }
        Ok(input(task, call))
    };
    Some(
        ready
            .endpoint()
            .and_then(|endpoint| ready.with_host_task(context, ready.invocation(endpoint), work).ok()?.ok()),
    )
}
