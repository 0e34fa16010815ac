//! Renders the values of one task as far as they are known, and reports what would fail in them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{Text, Value};
use jinja::{Environment, Read, RenderControl, Survey, Templar, Variables};

use super::knowledge::{KnownVariables, is_fact};
use super::{Fault, Forecast, Given, Reach};
use crate::inventory::Name;
use crate::playbook::Task;

/// A render that takes longer counts as unknown.
const TIME_LIMIT: Duration = Duration::from_millis(500);
/// How far a variable is followed into the variables that it is made of.
const MAX_DEPTH: usize = 4;

pub struct Probe<'a> {
    pub task: &'a Task,
    pub host: Option<&'a Name>,
    pub environment: &'a Arc<Environment>,
    pub variables: Arc<KnownVariables>,
    pub reach: Reach,
    pub found: Vec<Forecast>,
}

impl Probe<'_> {
    /// `None` if the outcome depends on something unknown. Also says whether it looked at the controller's files, which
    /// the run may change before it comes here.
    pub fn attempt_with_files<T>(&self, work: impl FnOnce(&Templar) -> Result<T>) -> (Option<Result<T>>, bool) {
        let control = RenderControl::default().with_deadline(Some(Instant::now() + TIME_LIMIT));
        let templar = Templar::new(self.environment.clone(), self.variables.clone());
        let templar = templar.for_module(self.task.module().unwrap_or_default());
        let (outcome, paths) =
            jinja::rehearse(|| control.ahead(|control| work(&templar.with_control(control.clone()))));
        (outcome.filter(|_| !control.timed_out()), !paths.is_empty())
    }

    pub fn attempt<T>(&self, work: impl FnOnce(&Templar) -> Result<T>) -> Option<Result<T>> {
        let (outcome, has_read_files) = self.attempt_with_files(work);
        outcome.filter(|_| !has_read_files)
    }

    pub fn report(&mut self, fault: Fault, error: Diagnostic, unless_declared: Option<&str>) {
        let error = if error.origin().is_some() { error } else { error.at(self.task.origin) };
        let unless_declared = unless_declared.map(String::from);
        self.found.push(Forecast { fault, error, task: self.task.origin, unless_declared });
    }

    /// Reports the variables that `value` cannot do without. True if there is one.
    pub fn lacks_variables(&mut self, value: &Value) -> bool {
        let surveys = surveys_of(value, self.environment);
        surveys.iter().filter(|survey| self.lacks_variables_of(survey)).count() > 0
    }

    pub fn lacks_variables_of(&mut self, survey: &Survey) -> bool {
        self.follow_reads(survey, MAX_DEPTH)
    }

    fn follow_reads(&mut self, survey: &Survey, depth: usize) -> bool {
        let mut lacks = false;
        for read in survey.reads.iter().filter(|read| read.is_certain) {
            if let Some(error) = self.missing_key(read) {
                self.report(Fault::Undefined, error.at(read.origin), None);
                lacks = true;
            }
            match self.variables.get(&read.name) {
                Ok(None) => {
                    let error = Diagnostic::new(format!("'{}' is undefined", read.name)).at(read.origin);
                    self.undefined_name(&read.name, error);
                    lacks = true;
                }
                Ok(Some(Value::Str(text))) if depth > 0 && text.is_template() => {
                    let inner = self.environment.survey_text(&text);
                    lacks |= inner.is_ok_and(|inner| self.follow_reads(&inner, depth - 1));
                }
                _ => {}
            }
        }
        lacks
    }

    fn missing_key(&self, read: &Read) -> Option<Diagnostic> {
        let shape = self.variables.knowledge.shape_of(&read.name).filter(|_| self.reach >= Reach::Open)?;
        // An earlier condition may have asked which keys the result has.
        let shape = if self.reach == Reach::Certain { shape } else { shape.ignoring_loop() };
        shape.fault(&read.name, read.key.as_ref()?).filter(|_| !self.variables.hides_results(&read.name))
    }

    /// The outcome of a render if it is known and good. An error is reported if it is about something undefined.
    pub fn settle<T>(&mut self, outcome: Option<Result<T>>) -> Option<T> {
        let error = match outcome? {
            Ok(value) => return Some(value),
            Err(error) if error.kind() == DiagnosticKind::Undefined => error,
            Err(_) => return None,
        };
        let quoted = |start: &str, end: &str| error.cause().split_once(start)?.1.strip_suffix(end).map(String::from);
        if let Some(name) = quoted("'", "' is undefined") {
            self.undefined_name(&name, Diagnostic::new(error.cause()).at(error.origin()));
        } else if let Some(key) = quoted("has no attribute '", "'").filter(|_| self.reach == Reach::Certain) {
            let is_slip = error.advice().is_some();
            let advice = match self.variables.knowledge.has_facts || !is_fact(&format!("ansible_{key}")) {
                true => error.advice().unwrap_or("Correct the key, or give it a default."),
                false => NO_FACTS,
            };
            // Without `-e`, a mapping may be only a placeholder.
            if is_slip || advice == NO_FACTS || self.variables.knowledge.given == Given::All {
                let error =
                    Diagnostic::new(format!("{}{}.", error.cause(), self.for_host())).at(error.origin()).hint(advice);
                self.report(Fault::Undefined, error, None);
            }
        }
        None
    }

    fn for_host(&self) -> String {
        self.host.map(|host| format!(" for {host}")).unwrap_or_default()
    }

    fn undefined_name(&mut self, name: &str, error: Diagnostic) {
        if self.reach < Reach::Open {
            return;
        }
        let knowledge = &self.variables.knowledge;
        let error = Diagnostic::new(format!("{}{}.", error.cause(), self.for_host())).at(error.origin());
        let (error, is_own) = match () {
            () if is_fact(name) => (error.hint(NO_FACTS), true),
            () if knowledge.is_set_later(name) => (error.hint("Move this after the task that registers it."), true),
            () if name == "item" => (error.hint("Add a loop, or use the name that loop_var gives."), true),
            () => {
                let error = error.suggest(name, self.variables.names());
                (error.hint("Define it, pass it with -e, or give it a default."), false)
            }
        };
        let is_sure = self.reach == Reach::Certain && (is_own || knowledge.given == Given::All);
        self.report(Fault::Undefined, error, (!is_sure).then_some(name));
    }

    /// Whether a condition holds, if that is known. If not, the reach is lowered.
    pub fn condition(&mut self, condition: &Value) -> Option<bool> {
        let survey = condition.as_text().and_then(|text| self.survey_condition(text));
        if survey.as_ref().is_some_and(|survey| self.lacks_variables_of(survey)) {
            self.reach = Reach::Never;
            return None;
        }
        if condition.as_str().is_some_and(|name| self.variables.knowledge.is_result(name.trim()))
            && self.reach >= Reach::Open
        {
            let error = Diagnostic::new(format!("'{condition}' is a task's result, and has to be true or false here."));
            self.report(Fault::Conditional, error.at(condition.origin()).hint("Test it, as with 'is changed'."), None);
        }
        let outcome = self.attempt(|templar| templar.condition(condition));
        if let Some(Err(error)) = &outcome
            && error.cause().starts_with("Conditional result")
            && self.reach >= Reach::Open
            && survey.as_ref().is_some_and(|survey| survey.other_type.is_none())
        {
            let message = Diagnostic::new(error.cause().replace(" at '<unknown>'", "")).at(condition.origin());
            self.report(Fault::Conditional, message.hint(error.advice().unwrap_or_default()), None);
        }
        let holds = self.settle(outcome);
        match holds {
            Some(true) => {}
            Some(false) => self.reach = Reach::Never,
            None => self.reach = self.reach.min(self.reach_behind(survey.as_slice())),
        }
        holds
    }

    pub fn survey_condition(&self, text: &Text) -> Option<Survey> {
        self.environment.survey_condition(text).ok().filter(|_| text.is_trusted())
    }

    /// The reach of what depends on these templates, whose results are unknown.
    pub fn reach_behind(&self, surveys: &[Survey]) -> Reach {
        let read = |survey| Survey::names(survey).map(|name| self.variables.knowledge.tells_of_the_host(name));
        let mut names = surveys.iter().flat_map(read).peekable();
        if names.peek().is_some() && names.all(|is_state| is_state) { Reach::Open } else { Reach::Doubtful }
    }
}

const NO_FACTS: &str = "No facts have been gathered by then: set 'gather_facts: true', or run setup first.";

/// One for each template in a value. Those that do not parse are left out.
pub fn surveys_of(value: &Value, environment: &Environment) -> Vec<Survey> {
    match value {
        Value::Str(text) if text.is_template() => Vec::from_iter(environment.survey_text(text).ok()),
        Value::List(items) => items.iter().flat_map(|item| surveys_of(item, environment)).collect(),
        Value::Map(map) => map.values().flat_map(|item| surveys_of(item, environment)).collect(),
        _ => Vec::new(),
    }
}
