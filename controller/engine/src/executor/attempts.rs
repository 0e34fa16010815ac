//! Judges a result by `changed_when`, `failed_when` and `until`.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::execution::{Abort, Prepared, judge_conditions};
use super::interrupt::seconds;
use super::job::TaskContext;
use super::results::TaskResult;
use super::{Event, Progress};
use crate::action::local::Console;

const DEFAULT_RETRIES: i64 = 3;
const DEFAULT_DELAY: f64 = 5.0;

impl TaskContext<'_> {
    pub fn attempt_until_done(&self, prepared: &Prepared) -> Result<TaskResult, Abort> {
        let keywords = &self.task.keywords;
        let by_default = (!keywords.until.is_empty()).then_some(DEFAULT_RETRIES);
        let retries = keywords.retries.get(prepared.templar)?.or(by_default).unwrap_or(0);
        let delay = keywords.delay.get(prepared.templar)?.unwrap_or(DEFAULT_DELAY);
        let mut attempt = 0;
        loop {
            attempt += 1;
            let mut outcome = self.attempt(prepared)?;
            if retries > 0 {
                outcome.result.insert("attempts", attempt);
            }
            if !outcome.flag("skipped") {
                self.judge(prepared, &mut outcome);
            }
            if retries <= 0 {
                return Ok(outcome);
            }
            let verdict = self
                .holds(&keywords.until, prepared, &outcome)
                .map_err(|error| error.context("An 'until' expression failed"))?;
            if verdict.unwrap_or(!outcome.flag("failed")) {
                return Ok(outcome);
            }
            if attempt > retries {
                let error = outcome.error.take().unwrap_or_else(|| {
                    Diagnostic::new(format!("The condition still did not hold after {retries} retries."))
                        .at(keywords.until.origin())
                        .context("Task failed")
                });
                outcome.result.insert("attempts", retries);
                // A `failed_when` that does not hold has the last word.
                if outcome.result.get("failed_when_result") != Some(&false.into()) {
                    outcome.result.insert("failed", true);
                    outcome.error = Some(error);
                }
                return Ok(outcome);
            }
            outcome.result.insert("retries", retries + 1);
            self.report_progress(prepared, &mut outcome, Progress::Retrying { left: retries - attempt });
            if !self.batch.run.sleep(seconds(if delay < 0.0 { 1.0 } else { delay })) {
                outcome.overrule(Diagnostic::new("The run was stopped before the task's next attempt."));
                return Ok(outcome);
            }
        }
    }

    pub fn report_progress(&self, prepared: &Prepared, outcome: &mut TaskResult, progress: Progress) {
        outcome.no_log = prepared.no_log;
        outcome.delegate = prepared.target.label(self.host(), prepared.endpoint.as_ref());
        self.emit(Event::Progress(&outcome.report(self.info, self.host()), progress));
    }

    fn judge(&self, prepared: &Prepared, outcome: &mut TaskResult) {
        let keywords = &self.task.keywords;
        for (keyword, key, conditions) in [
            ("changed_when", "changed_when_result", &keywords.changed_when),
            ("failed_when", "failed_when_result", &keywords.failed_when),
        ] {
            match self.holds(conditions, prepared, outcome) {
                Ok(None) => {}
                Ok(Some(holds)) => {
                    outcome.result.insert(key, holds);
                    match (keyword, holds) {
                        ("changed_when", _) => _ = outcome.result.insert("changed", holds),
                        (_, false) => outcome.forgive(),
                        (_, true) if outcome.flag("failed") => {}
                        (_, true) => {
                            let error = Diagnostic::new("A 'failed_when' expression evaluated to 'True'.");
                            outcome.overrule(error.at(conditions.origin()).context("Action failed"));
                        }
                    }
                }
                Err(error) => {
                    outcome.result.insert(key, error.to_string());
                    return outcome
                        .overrule(error.context(format!("A '{keyword}' expression failed")).context("Action failed"));
                }
            }
        }
    }

    /// `None` if the task does not have the keyword.
    fn holds(&self, conditions: &[Value], prepared: &Prepared, outcome: &TaskResult) -> Result<Option<bool>> {
        if conditions.is_empty() {
            return Ok(None);
        }
        let mut scope = self.with_result(prepared.scope, &outcome.result, None);
        outcome.var_updates.iter().for_each(|(_, update)| scope.preview(update));
        Ok(Some(judge_conditions(conditions, &scope.into_templar())?.is_none()))
    }
}
