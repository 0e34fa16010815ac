//! What one host's failure means for it and for the others.

use base::config::settings::base::ANY_ERRORS_FATAL;
use base::diagnostic::{Diagnostic, Result, warn};
use base::value::{Map, Value};

use super::Event;
use super::batch::Batch;
use super::flow::Recovery;
use super::member::{BatchHost, hosts_where};
use super::strategy::Strategy;
use crate::playbook::Task;
use crate::vars::VarUpdate;

const FAILED_TASK: &str = "ansible_failed_task";
const FAILED_RESULT: &str = "ansible_failed_result";

impl Batch<'_> {
    /// Sends a host that failed `task` on to the nearest `rescue` or `always`.
    pub fn fail(&self, host: &BatchHost, task: &Task, result: &Map, place: Recovery) {
        self.mark_failing(host, place);
        if place.has_rescue {
            let vars = Map::new().with(FAILED_TASK, self.failed_task(host, task)).with(FAILED_RESULT, result.clone());
            self.run.store.update_vars(&host.name, &VarUpdate::Set(vars));
        }
    }

    fn mark_failing(&self, host: &BatchHost, place: Recovery) {
        let mut state = host.state();
        (state.failing, state.forgiven) = (true, false);
        state.removed |= !place.has_rescue;
        state.finished_failing = place.is_final();
        self.note_hosts_changed();
    }

    /// The task's keywords. What cannot be rendered stays as it is written, as inert text.
    fn failed_task(&self, host: &BatchHost, task: &Task) -> Map {
        let templar = self.scope(&task.inherited, Some(&host.name)).map(|scope| scope.into_templar());
        let render = |value: &Value| {
            templar.as_ref().ok().and_then(|templar| templar.render(value).ok()).unwrap_or_else(|| value.inert())
        };
        let mut keywords = Map::new()
            .with("name", task.name.clone().map_or_else(|| "".into(), |name| render(&name.into())))
            .with("action", task.written_action.as_str())
            .with("args", render(&task.call().map(|call| call.args.clone()).unwrap_or_default().into()))
            .with("tags", task.inherited.tags.iter().collect::<Value>())
            .with("when", Value::from(task.keywords.when.to_vec()).inert());
        let own = &task.keywords;
        for (name, conditions) in
            [("changed_when", &own.changed_when), ("failed_when", &own.failed_when), ("until", &own.until)]
        {
            keywords.insert(name, Value::from(conditions.to_vec()).inert());
        }
        for (name, written) in
            [("register", own.register.written()), ("retries", own.retries.written()), ("loop", own.r#loop.written())]
        {
            keywords.insert(name, written.map(Value::inert));
        }
        for (name, written) in [
            ("delegate_to", own.delegate_to.written()),
            ("become_user", own.become_user.written()),
            ("remote_user", own.remote_user.written()),
            ("notify", own.notify.written()),
            ("run_once", own.run_once.written()),
            ("port", own.port.written()),
        ] {
            keywords.insert(name, written.map(render));
        }
        for (name, flag) in [
            ("become", &own.r#become),
            ("no_log", &own.no_log),
            ("ignore_errors", &own.ignore_errors),
            ("ignore_unreachable", &own.ignore_unreachable),
            ("any_errors_fatal", &own.any_errors_fatal),
            ("check_mode", &own.check_mode),
            ("diff", &own.diff),
        ] {
            keywords.insert(name, flag.written().map(render).and_then(|flag| flag.to_bool()).unwrap_or(false));
        }
        keywords.with("vars", own.vars.written().map_or_else(|| Map::new().into(), Value::inert))
    }

    /// Applies `any_errors_fatal`, `run_once` and `max_fail_percentage` after a task.
    pub fn weigh_failures(&self, task: &Task, failed: &[&BatchHost], run_once: bool, place: Recovery) -> Result<()> {
        if let Some(first) = failed.first() {
            let templar = self.scope(&task.inherited, Some(&first.name))?.into_templar();
            let fatal =
                task.keywords.any_errors_fatal.get(&templar)?.unwrap_or(self.run.config().flag(&ANY_ERRORS_FATAL));
            if self.strategy != Strategy::Linear && fatal {
                warn(Diagnostic::new("any_errors_fatal has no effect unless the strategy is linear.").at(task.origin));
            } else if fatal || run_once {
                let others = self.active();
                others.iter().chain(failed).for_each(|host| self.mark_failing(host, place));
                if run_once && place.has_rescue && first.state().is_present() {
                    self.share_failure(task, first, &others)?;
                }
            }
        }
        self.apply_max_fail_percentage();
        Ok(())
    }

    /// A `run_once` task has failed for the other hosts too, so a `rescue` sees the same failure on each.
    fn share_failure(&self, task: &Task, first: &BatchHost, others: &[&BatchHost]) -> Result<()> {
        let scope = self.scope(&task.inherited, Some(&first.name))?;
        let vars = [FAILED_TASK, FAILED_RESULT].into_iter().filter_map(|name| Some((name, scope.stored(name)?)));
        let update = VarUpdate::Set(vars.collect());
        others.iter().for_each(|host| self.run.store.update_vars(&host.name, &update));
        Ok(())
    }

    /// A host counts once it has no `rescue` or `always` left to run, so those are never cut short by its failure.
    pub fn apply_max_fail_percentage(&self) {
        let Some(percentage) = self.plan.max_fail_percentage.filter(|_| self.strategy == Strategy::Linear) else {
            return;
        };
        let lost = hosts_where(&self.everyone(), |state| state.finished_failing).len();
        if lost as f64 / self.members.len() as f64 > percentage / 100.0 && !self.ending.lock().stops_run {
            for host in hosts_where(&self.everyone(), |state| !state.unreachable) {
                let mut state = host.state();
                (state.failing, state.ended, state.forgiven) = (true, true, false);
            }
            self.ending.lock().stops_run = true;
            // Ansible says it twice.
            self.run.emit(Event::NoHostsRemaining);
            self.run.emit(Event::NoHostsRemaining);
        }
    }

    fn active(&self) -> Vec<&BatchHost> {
        self.members.iter().filter(|member| member.is_active()).collect()
    }
}
