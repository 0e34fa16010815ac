//! Work on a batch's hosts that no playbook has written, such as taking a run back. It is reported like a task.

use base::diagnostic::{Diagnostic, Result};
use base::value::Map;
use transport::session::{Endpoint, SessionError};

use super::batch::Batch;
use super::event::{Event, Status, TaskInfo};
use super::results::TaskResult;
use super::task::{Destination, describe};
use crate::action::local::Done;
use crate::inventory::Name;
use crate::inventory::{Layer, Level};
use crate::playbook::{Step, TaskId};

pub struct OwnTask<'a> {
    batch: &'a Batch<'a>,
    info: TaskInfo,
}

impl<'a> OwnTask<'a> {
    /// It has the play's keywords, as the gathering of facts does.
    pub fn new(batch: &'a Batch<'a>, module: &str, title: &str) -> Result<Self> {
        let Some(Step::Task(task)) = batch.play.fact_gathering.first() else {
            return Err(Diagnostic::new("The play has no keywords to connect with."));
        };
        let info = describe(batch, task, &batch.scope(&task.inherited, None)?.into_templar());
        Ok(Self { batch, info: TaskInfo { title: title.into(), module: module.into(), in_lockstep: true, ..info } })
    }

    pub fn start(&self, hosts: &[&Name]) {
        let (task, run) = (&self.info, self.batch.run);
        run.emit(Event::TaskStarted(task));
        run.emit(Event::HostsDue { count: hosts.len() });
        let id = &TaskId { path: task.source.path.clone(), iterations: Default::default() };
        hosts.iter().for_each(|host| run.emit(Event::HostStarted { task, id, host }));
    }

    /// The way to a host by its variables as they are now. `overrides` beat them all.
    pub fn endpoint(&self, host: &Name, overrides: Map) -> Result<Endpoint> {
        let task = &self.info.source;
        let mut scope = self.batch.scope(&task.inherited, Some(host))?;
        scope.push(Layer::new(Level::Loop, overrides));
        Destination::new(self.batch, task, host, &scope, &Map::new())?.endpoint(self.batch, task)
    }

    pub fn report_item(&self, host: &Name, label: &str, fields: Map) {
        let diff = self.batch.run.options.diff;
        let result = TaskResult { label: Some(label.into()), diff, error: None, ..Done::from(fields).into() };
        self.batch.run.emit(Event::Item(&result.report(&self.info, host)));
    }

    /// Counts it too.
    pub fn report(&self, host: &Name, outcome: Result<TaskResult, SessionError>) {
        let result = match outcome {
            Ok(result) => result,
            Err(SessionError::Failed(error)) => Done::failure(error).into(),
            Err(SessionError::Unreachable(error)) => TaskResult::unreachable(error),
            Err(SessionError::TimedOut) => TaskResult::unreachable(Diagnostic::new("The host did not answer in time.")),
            Err(SessionError::Interrupted) => return,
        };
        let (run, status) = (self.batch.run, result.status());
        // A host is lost only once.
        let is_counted = match status {
            Status::Failed => run.failed.lock().insert(host.clone()),
            Status::Unreachable => run.unreachable.lock().insert(host.clone()),
            _ => true,
        };
        let mut stats = run.stats.lock();
        let counts = stats.of(host);
        counts.changed += usize::from(result.flag("changed"));
        *match status {
            Status::Failed => &mut counts.failed,
            Status::Unreachable => &mut counts.unreachable,
            _ => &mut counts.ok,
        } += usize::from(is_counted);
        drop(stats);
        let mut report = result.report(&self.info, host);
        // The play's line is not at fault.
        report.error.clone_from(&result.error);
        run.emit(Event::Result(&report));
    }
}
