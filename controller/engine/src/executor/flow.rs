//! Walks a play's steps with the set of hosts that have come that far.

use std::sync::Arc;
use std::time::Duration;

use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::{Text, Value};
use jinja::Templar;
use transport::session::Claim;

use super::batch::Batch;
use super::job::{Finished, TaskContext};
use super::member::{BatchHost, Cursor, hosts_where};
use super::strategy::Strategy;
use super::{Event, TaskInfo};
use crate::playbook::{Action, Block, Role, Step, Task, TaskId, short_name};

/// What would follow a failure here.
#[derive(Clone, Copy, Default)]
pub struct Recovery {
    pub has_rescue: bool,
    pub has_always: bool,
}

impl Recovery {
    /// Whether a host that fails here has nothing left to run.
    pub fn is_final(self) -> bool {
        !self.has_rescue && !self.has_always
    }
}

impl Batch<'_> {
    pub fn run_steps(&self, steps: &[Step], hosts: &[&BatchHost], place: Recovery) -> Result<()> {
        let is_new = self.sequences.add(steps);
        let outcome = self.run_each(steps, hosts, place);
        // Hosts that run freely may still be in these steps.
        if is_new && self.strategy == Strategy::Linear {
            self.sequences.remove(steps);
        }
        outcome
    }

    fn run_each(&self, steps: &[Step], hosts: &[&BatchHost], place: Recovery) -> Result<()> {
        let mut hosts = hosts.to_vec();
        for step in steps {
            hosts.retain(|host| host.is_active());
            if hosts.is_empty() || self.run.interrupt.is_raised() {
                break;
            }
            match step {
                Step::Task(task) if self.admits(task) => {
                    self.run_task(task, &hosts_where(&hosts, |state| state.reaches(&task.path)), place)?
                }
                Step::Task(_) => {}
                Step::Block(block) => self.run_block(block, &hosts, place)?,
                Step::Role(role, steps) => self.run_role(role, steps, &hosts, place)?,
            }
        }
        Ok(())
    }

    fn run_block(&self, block: &Block, hosts: &[&BatchHost], outer: Recovery) -> Result<()> {
        // A section whose tasks are all left out by tags is no section: it rescues nothing.
        let has_tasks = |steps: &[Step]| Step::find(steps, &|task| self.admits(task)).is_some();
        let (rescues, has_always) = (has_tasks(&block.rescue), has_tasks(&block.always));
        let after_body = Recovery { has_always: outer.has_always || has_always, ..outer };
        self.run_steps(&block.body, hosts, Recovery { has_rescue: outer.has_rescue || rescues, ..after_body })?;
        if rescues {
            let starts_inside = |cursor: &Cursor| Step::contains(&block.rescue, cursor.path());
            let caught = hosts_where(hosts, |state| {
                state.is_present() && (state.failing || state.cursor.as_ref().is_some_and(starts_inside))
            });
            for host in &caught {
                let mut state = host.state();
                (state.failing, state.removed, state.finished_failing) = (false, false, false);
                self.note_hosts_changed();
            }
            self.run_steps(&block.rescue, &caught, after_body)?;
        }
        if has_always {
            self.run_always(hosts, outer, || self.run_steps(&block.always, hosts, outer))?;
        }
        Ok(())
    }

    /// Lets failed hosts take part in `work`. They stay failed, unless `clear_host_errors` has run.
    pub fn run_always(&self, hosts: &[&BatchHost], outer: Recovery, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let failed = hosts_where(hosts, |state| std::mem::take(&mut state.failing));
        let outcome = work();
        let failed = hosts_where(&failed, |state| !state.forgiven);
        for host in &failed {
            let mut state = host.state();
            (state.failing, state.finished_failing) = (true, outer.is_final());
        }
        if !failed.is_empty() && outcome.is_ok() {
            self.apply_max_fail_percentage();
        }
        outcome
    }

    fn run_role(&self, role: &Role, steps: &[Step], hosts: &[&BatchHost], place: Recovery) -> Result<()> {
        let hosts = hosts_where(hosts, |state| role.allows_duplicates || !state.roles_done.contains(&role.identity));
        self.run_steps(steps, &hosts, place)?;
        for host in hosts {
            let mut state = host.state();
            state.leaving_role.take_if(|leaving| *leaving == role.identity);
            if !state.failing && state.is_present() && state.roles_begun.contains(&role.identity) {
                state.roles_done.insert(role.identity.clone());
            }
        }
        Ok(())
    }

    pub fn run_task(&self, task: &Arc<Task>, hosts: &[&BatchHost], place: Recovery) -> Result<()> {
        let Some(first) = hosts.first() else { return Ok(()) };
        self.refresh_host_lists();
        let templar = self.scope(&task.inherited, Some(&first.name))?.into_templar();
        let info = self.describe(task, &templar);
        if let Action::Meta(meta) = &task.action {
            let meta = meta.clone().inspect_err(|_| self.run.emit(Event::TaskStarted(&info)))?;
            self.run.epoch.advance();
            return self.run_meta(meta, task, &info, hosts, place);
        }
        let run_once = self.runs_once(task, &templar)?;
        let is_shared = run_once && task.keywords.run_once.get(&templar)? == Some(true);
        let throttle = task.keywords.throttle.get(&templar)?.filter(|limit| *limit > 0);
        // Still held, it would force a copy of the variables that the task changes.
        drop(templar);
        if self.run.options.step && !self.run.takes_step(&info, &first.name)? {
            return Ok(());
        }
        self.note_selected(task);
        self.run.emit(Event::TaskStarted(&info));
        if info.in_lockstep {
            self.run.emit(Event::HostsDue { count: if run_once { 1 } else { hosts.len() } });
        }
        if run_once {
            self.members.iter().for_each(|member| _ = member.state().handlers_due.remove(&info.instance()));
        }
        let hosts = if run_once { &hosts[..1] } else { hosts };
        // In lockstep all queue at once, which keeps them in order. A host that waits for a throttle must not hold a place.
        let title = info.title.as_str().into();
        let claim = || self.run.forks.claim(&title);
        let queued: Vec<_> = hosts.iter().map(|member| (*member, info.in_lockstep.then(claim))).collect();
        let work = |(member, early_claim): &(&BatchHost, Option<Arc<Claim>>)| {
            self.within_throttle(task, throttle, || {
                let (info, run_once, claim) = (&info, is_shared, &early_claim.clone().unwrap_or_else(claim));
                let control = &jinja::RenderControl::interruptible(self.run.interrupt.flag());
                let id = &TaskId { path: task.path.clone(), iterations: member.state().iterations.clone() };
                let job = TaskContext {
                    id,
                    batch: self,
                    task,
                    info,
                    member,
                    place,
                    claim,
                    control,
                    run_once,
                    position: None,
                    stage: None,
                };
                let finished = job.run_timed();
                claim.release();
                finished
            })
        };
        let finished = self.workers.map(&queued, throttle.map_or(usize::MAX, |limit| limit as usize), work);
        // After an error, some have not been started.
        queued.iter().flat_map(|(_, claim)| claim).for_each(|claim| claim.release());
        let finished: Vec<Finished> = finished?;
        if self.strategy == Strategy::Free && !matches!(task.action, Action::IncludeTasks(_) | Action::IncludeRole(_)) {
            self.turns.pass();
        }
        let included = self.load_includes(task, &info, hosts, &finished, place)?;
        let failed: Vec<&BatchHost> =
            hosts.iter().copied().filter(|host| !host.is_active() && !host.state().ended).collect();
        self.weigh_failures(task, &failed, run_once, place)?;
        self.run_included(task, included, place)
    }

    fn note_selected(&self, task: &Task) {
        let is_implicit = || Step::contains(&self.play.fact_gathering, &task.path);
        if matches!(task.action, Action::Module(_)) && self.run.tags.asks_for(&task.inherited.tags) && !is_implicit() {
            self.run.stats.lock().coverage.has_selected_task = true;
        }
    }

    fn describe(&self, task: &Arc<Task>, templar: &Templar) -> TaskInfo {
        let render =
            |name: &Text| templar.render_for_display(&name.clone().into()).ok().filter(|name| *name != Value::Omit);
        let name = task.name.as_ref().map(|name| match render(name).filter(|_| name.is_template()) {
            Some(rendered) => rendered.hidden_name(),
            None => name.to_string(),
        });
        let chosen_module = || short_name(&render(&task.written_action).unwrap_or_default().to_string()).into();
        TaskInfo {
            source: task.clone(),
            title: task.title(name.as_deref().map(secrets::mask).as_deref()),
            module: task.module().map_or_else(chosen_module, String::from),

            check: task.keywords.check_mode.literal().copied().unwrap_or(self.run.options.check),
            in_lockstep: self.strategy == Strategy::Linear,
        }
    }

    fn runs_once(&self, task: &Task, templar: &Templar) -> Result<bool> {
        let by_nature = task.module().is_some_and(|module| crate::playbook::declares(module, sdk::Feature::RunsOnce));
        let by_keyword = task.keywords.run_once.get(templar)? == Some(true);
        if self.strategy == Strategy::Linear {
            return Ok(by_nature || by_keyword);
        }
        if by_nature {
            let message = format!(
                "The '{}' module bypasses the host loop, which needs the linear strategy.",
                task.written_action
            );
            return Err(Diagnostic::new(message).at(task.origin).hint("Move the task to a play of its own."));
        } else if by_keyword {
            warn(
                Diagnostic::new("run_once has no effect unless the strategy is linear: every host runs the task.")
                    .at(task.origin),
            );
        }
        Ok(false)
    }

    /// In lockstep the workers keep to the limit. Otherwise hosts arrive one by one, and wait here.
    fn within_throttle<T>(&self, task: &Task, throttle: Option<i64>, work: impl FnOnce() -> T) -> T {
        let Some(limit) = throttle.filter(|_| self.strategy != Strategy::Linear) else { return work() };
        let place = task.origin.map_or_else(|| task.path.to_string(), |origin| origin.to_string());
        let change = |step: i64| {
            let mut throttled = self.throttled.lock();
            let inside = throttled.entry(place.clone()).or_default();
            (*inside + step <= limit).then(|| *inside += step).is_some()
        };
        while !change(1) {
            std::thread::sleep(Duration::from_millis(2));
        }
        let outcome = work();
        change(-1);
        outcome
    }
}
