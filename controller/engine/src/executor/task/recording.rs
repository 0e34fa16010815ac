//! Writes a task into the journal: before each request that could change a host, and again with its result.
//!
//! A request that the journal has as sent and not as settled is *in doubt*. A resumed run sends it with the same receipt, so
//! that its host can give the outcome from then in place of running it again.

use base::diagnostic::{Diagnostic, warn};
use base::value::{Map, Value};
use protocol::{ModuleRequest, Recalled, Response};
use sdk::Feature;
use transport::session::BatchCalls;

use super::context::TaskContext;
use super::items::LoopPosition;
use crate::action::Receipts;
use crate::executor::event::Status;
use crate::executor::prefetch::Turn;
use crate::executor::results::{Inclusion, TaskResult};
use crate::executor::resume::host_journal::{Current, HostJournal};
use crate::executor::resume::passing;
use crate::executor::upcoming::Upcoming;
use crate::journal::{HostRecord, ItemRecord, Kind, Outcome, RecordedInclusion, RecordedTask, SentRequest};
use crate::playbook::{Step, Task};

/// Whether the play may act on the task's `changed`.
fn is_watched(task: &Task) -> bool {
    !task.register.is_empty() || task.keywords.notify.written().is_some()
}

/// Whether the result must be on the disk before it is shown. A command may have done anything, whatever `changed_when` says.
fn is_unrepeatable(task: &Task, result: &TaskResult) -> bool {
    result.flag("changed") || (Kind::of(task) == Kind::Acts && !result.flag("skipped"))
}

pub fn stays_on_controller(task: &Task) -> bool {
    task.is_include() || task.declares(Feature::Local)
}

/// The task, or an item of it, is about to go to its host.
pub fn begin(context: &TaskContext, position: Option<&LoopPosition>) {
    let mut journal = context.host.journal.lock();
    let item = position.map(|position| position.items.item(position.index).clone());
    let index = position.map(|position| position.index);
    let is_alike = |it: &&SentRequest| it.item == item && it.task.signature().path == context.task.path.to_string();
    // Of equal items, each has its own request, unless the list has changed.
    let has_moved = |it: &&SentRequest| {
        let is_in_place =
            |(then, at): (usize, &LoopPosition)| then < at.items.len() && Some(at.items.item(then)) == item.as_ref();
        !it.index.zip(position).is_some_and(is_in_place)
    };
    let alike = || journal.earlier.in_doubt.iter().filter(is_alike);
    let number = alike().find(|it| it.index == index).or_else(|| alike().find(has_moved)).map(|it| it.number);
    journal.current = Current { item, index, number, is_in_doubt: number.is_some(), ..Current::default() };
}

/// It must differ from those of earlier runs too.
fn new_number() -> u64 {
    fastrand::u64(..1 << 48)
}

/// Numbers the task whose turn it is. `None` if the journal has it already, or there is no journal.
fn number_current(context: &TaskContext, journal: &mut HostJournal) -> Option<SentRequest> {
    if journal.current.number.is_some() || context.run().resumption().journal.is_none() {
        return None;
    }
    let number = *journal.current.number.insert(new_number());
    Some(SentRequest {
        number,
        batch: number,
        task: RecordedTask::Loaded(context.info.source.clone()),
        title: context.claim.title(),
        item: journal.current.item.clone(),
        index: journal.current.index,
    })
}

/// For work that reaches the host in its own way, and may change it.
pub fn announce(context: &TaskContext) {
    let mut journal = context.host.journal.lock();
    let request = number_current(context, &mut journal);
    journal.announce(Vec::from_iter(request));
}

/// All that a batch is to carry out are announced if one could change the host, since those that only read would find it
/// changed if they ran again.
pub fn announce_batch(context: &TaskContext, turns: &mut [Turn], batch: &BatchCalls) {
    let only_reads = batch.calls[..batch.sure].iter().all(|it| sdk::module_only_reads(&it.call.request));
    if only_reads || context.run().resumption().journal.is_none() {
        return;
    }
    let (mut journal, [first, later @ ..]) = (context.host.journal.lock(), &mut turns[..batch.sure]) else { return };
    let mut requests = Vec::from_iter(number_current(context, &mut journal));
    first.receipt = journal.current_receipt(is_watched(context.task));
    let batch = journal.current.number.unwrap_or_default();
    for turn in later {
        let (number, task) = (new_number(), RecordedTask::Loaded(turn.source.clone()));
        turn.receipt = journal.receipt(number, is_watched(&turn.source));
        let (item, index) = (turn.value.clone(), turn.value.is_some().then_some(turn.item));
        requests.push(SentRequest { number, batch, task, title: turn.title.clone(), item, index });
    }
    journal.announce(requests);
}

/// The answer for the task whose turn it is has come from a batch.
pub fn take_over(context: &TaskContext, turn: &Turn) {
    if let Some(receipt) = &turn.receipt {
        let current = &mut context.host.journal.lock().current;
        (current.number, current.steps, current.was_sent_ahead) = (Some(receipt.number), receipt.step + 1, true);
    }
}

impl Receipts for TaskContext<'_> {
    fn give(&self, request: &mut ModuleRequest) {
        let is_known = self.host.journal.lock().current.number.is_some();
        // A job's state is on the host anyway, and asking for it may take any number of requests.
        if (is_known || !sdk::module_only_reads(request)) && request.module != "async_status" {
            announce(self);
            request.receipt = self.host.journal.lock().current_receipt(is_watched(self.task));
        }
    }

    fn note(&self, response: &Response) {
        let Some(recalled) = response.recalled else { return };
        let journal = &mut *self.host.journal.lock();
        if *journal.current.recalled.get_or_insert(recalled) == Recalled::NotStarted {
            let mut from_own =
                journal.earlier.in_doubt.iter().skip_while(|it| Some(it.number) != journal.current.number);
            let batch = from_own.next().map(|own| own.batch);
            journal.settle(Vec::from_iter(from_own.filter(|it| Some(it.batch) == batch).map(|it| it.number)));
        }
    }
}

/// A task may find nothing left to change because of its own earlier attempt. Its handlers must not be lost over that.
pub fn recall_change(context: &TaskContext, result: &mut TaskResult) {
    if context.run().resumption().past.is_none() || result.status() != Status::Ok || !is_watched(context.task) {
        return;
    }
    let (journal, path) = (context.host.journal.lock(), context.task.path.to_string());
    let begun = journal.earlier.unfinished.iter().find(|it| it.is_at(&path, &context.id.iterations));
    let has_changed = begun.is_some_and(|it| {
        Some(it.task.action.as_str()) == context.task.module() && it.changed_in_vain.contains(&journal.current.item)
    });
    let may_have_changed = journal.current.is_in_doubt && journal.current.recalled.is_none();
    if (has_changed || may_have_changed) && !context.info.declares(Feature::OnlyReads) {
        result.fields.insert("changed", true);
    }
}

/// How the task's requests ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Answered,
    /// It is not known how far the host has come with the last one.
    Unknown,
    /// The run was stopped before the last one left.
    Interrupted,
}

/// `has_run` is false if something has kept the module from giving a result.
pub fn end(context: &TaskContext, ending: Ending, has_run: bool) {
    let mut journal = context.host.journal.lock();
    let current = std::mem::take(&mut journal.current);
    let is_settled = match ending {
        _ if current.is_in_doubt => has_run,
        Ending::Answered => true,
        Ending::Interrupted => current.steps <= 1,
        // Nothing changes a host without a fork, its own or that of the task which took it along.
        Ending::Unknown => !context.claim.has_fork() && !current.was_sent_ahead,
    };
    journal.settle(current.number.filter(|_| is_settled));
    drop(journal);
    let what = match current.recalled {
        _ if !current.is_in_doubt || !has_run => return,
        Some(Recalled::NotStarted) => return,
        Some(Recalled::Finished) => "has finished there. Its recorded outcome is used",
        None if context.run().options.check => "has no recorded outcome there. It would run again",
        None => "has no recorded outcome there. It has been run again",
    };
    warn(Diagnostic::new(format!("[{}] was under way on {}, and {what}.", context.info.title, context.host.name)));
}

pub fn outcome(task: &Task, result: &TaskResult) -> Outcome {
    let is_needed = !stays_on_controller(task)
        || !task.register.is_empty()
        || result.status() != Status::Ok
        || matches!(task.module(), Some("add_host" | "group_by"));
    let inclusion =
        |it: &Inclusion| RecordedInclusion { item: it.item.clone(), index: it.index, label: it.label.clone() };
    Outcome {
        fields: if is_needed { result.fields.clone() } else { Map::new() },
        var_updates: result.var_updates.clone(),
        stats: result.stats.clone(),
        notifications: result.notifications.clone(),
        inclusions: result.inclusions.iter().map(inclusion).collect(),
        is_summary: result.is_summary,
        // A failure that an interrupt has caused is not the one that the author meant to ignore.
        ignored: result.ignored && !result.was_stopped,
        no_log: result.no_log,
        is_passed_over: false,
        inputs: result.inputs.clone(),
    }
}

/// An item of a loop has its result. A loop that stays on the controller is simply gone through again.
pub fn item(context: &TaskContext, index: usize, item: &Value, result: &TaskResult) {
    let Some(journal) = &context.run().resumption().journal else { return };
    let has_changed = result.flag("changed");
    let has_finished = matches!(result.status(), Status::Ok | Status::Changed) || result.ignored;
    if stays_on_controller(context.task) || !(has_finished || has_changed) || context.host.journal.lock().is_repeating {
        return;
    }
    let follower = match context.upcoming {
        Upcoming::Steps([Step::Task(next), ..], _) => Some(RecordedTask::Loaded(next.clone())),
        _ => None,
    };
    let record = HostRecord::Item(ItemRecord {
        task: RecordedTask::Loaded(context.info.source.clone()),
        follower,
        iterations: context.id.iterations.clone(),
        is_stopped: context.host.state().is_stopped,
        item: item.clone(),
        outcome: outcome(context.task, result),
        index: Some(index),
    });
    let mut own = context.host.journal.lock();
    let record = own.own(record);
    own.note(Some(record));
    drop(own);
    if is_unrepeatable(context.task, result) {
        journal.write();
    }
}

/// The task has its result.
pub fn task(context: &TaskContext, result: &TaskResult) {
    let (resumption, status) = (context.run().resumption(), result.status());
    if resumption.journal.is_none() && resumption.past.is_none() {
        return;
    }
    let mut own = context.host.journal.lock();
    if own.is_repeating {
        drop(own);
        return repeated_task(context, result);
    }
    // The rest of its items are still to do, and then it gets its result.
    if own.is_behind() || (result.is_cut_short && !result.flag("unreachable") && context.run().interrupt.is_raised()) {
        return;
    }
    let outcome = outcome(context.task, result);
    let is_rescued = status == Status::Failed && context.recovery.has_rescue && !result.was_stopped;
    let stops = outcome.went_wrong() && !is_rescued;
    if matches!(status, Status::Failed | Status::Unreachable) && !stops && result.is_in_doubt {
        own.settle_all();
    }
    if resumption.past.is_some() {
        own.earlier.note_work(&context.task.path.to_string(), Kind::of(context.task), &outcome);
    }
    drop(own);
    let hosts = context.shared_with.unwrap_or(std::slice::from_ref(&context.host));
    passing::note(&context.info.source, hosts, context.shared_with.is_some(), stops, outcome);
    if let Some(journal) = &resumption.journal
        && is_unrepeatable(context.task, result)
    {
        journal.write();
    }
}

/// A finished task has run again. Only a change takes the place of its earlier result, whose notifications must not be lost.
fn repeated_task(context: &TaskContext, result: &TaskResult) {
    let (outcome, mut own) = (outcome(context.task, result), context.host.journal.lock());
    if outcome.went_wrong() || result.is_cut_short {
        return;
    }
    own.is_repeating = false;
    if result.status() != Status::Changed {
        own.index += 1;
        return;
    }
    let index = own.index;
    own.earlier.note_repeated(index, &outcome);
    drop(own);
    passing::note_passed(&context.info.source, &[context.host], false, outcome);
    context.run().resumption().journal.iter().for_each(|journal| journal.write());
}
