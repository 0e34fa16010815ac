//! What came of a task, as plain data: the result that the playbook sees, and what the engine is to do about it.
//!
//! It holds everything unmasked. [`TaskResult::report`] makes the view that listeners get.

use base::diagnostic::{Diagnostic, DiagnosticKind, Origin, warn};
use base::value::{Map, Value};
use jinja::splitlines;
use protocol::{HINT_KEY, PARAMETER_KEY};
use transport::session::is_connection_variable;

use super::details::Details;
use super::event::{HostResult, Status, TaskInfo};
use crate::action::local::{CustomStats, Done};
use crate::inventory::Name;
use crate::journal::{Input, Outcome};
use crate::playbook::{RoleArgs, TaskFileArgs};
use crate::vars::VarUpdate;

const CENSORED: &str = "the output has been hidden due to the fact that 'no_log: true' was specified for this result";
pub const CENSORED_LABEL: &str = "(censored due to no_log)";
const NO_TRACEBACK: &str = "(traceback unavailable)";

/// What came of a task for one host, or of one of its loop items.
#[derive(Default)]
pub struct TaskResult {
    /// What `register` stores.
    pub fields: Map,
    pub error: Option<Diagnostic>,
    /// Each with the host that it is for, where `delegate_facts` makes that another than the task's own.
    pub var_updates: Vec<(Option<Name>, VarUpdate)>,
    pub stats: Vec<CustomStats>,
    pub notifications: Vec<Value>,
    pub inclusions: Vec<Inclusion>,
    /// For the journal.
    pub inputs: Vec<Input>,
    /// How reports name the host that it was delegated to.
    pub delegate: Option<String>,
    pub label: Option<String>,
    /// Whether it sums up the items of a loop.
    pub is_summary: bool,
    /// An interrupt or a lost link ended its loop early. What the items changed counts, but the task is not `ok`.
    pub is_cut_short: bool,
    /// It has failed only because the run was stopped, or because another run holds the host.
    pub was_stopped: bool,
    /// The host has not said how far it came with a request.
    pub is_in_doubt: bool,
    /// An action plugin ended it with an exception. Ansible's recap then counts no change.
    pub was_raised: bool,
    /// Whether `ignore_errors` or `ignore_unreachable` lets the host go on.
    pub ignored: bool,
    pub no_log: bool,
    /// A skipped task has text for `no_log`, which Ansible takes for true: its result is hidden, and its item has no label.
    pub has_unread_no_log: bool,
    pub always_shown: bool,
    /// The debugger has shown it already.
    pub is_reported: bool,
    pub diff: bool,
    pub details: Option<Box<Details>>,
}

/// What an include asks for, for one host and item.
pub struct Inclusion {
    pub args: IncludeArgs,
    /// The loop's variables.
    pub item: Map,
    /// Of the item, in this host's loop.
    pub index: Option<usize>,
    pub label: Option<String>,
    pub no_log: bool,
}

#[derive(PartialEq)]
pub enum IncludeArgs {
    Tasks(TaskFileArgs),
    Role(RoleArgs),
    /// The block that the task is the head of.
    Block,
}

impl From<Done> for TaskResult {
    fn from(done: Done) -> Self {
        let mut result = Map::new().with("changed", false).with("failed", false);
        result.update(&done.result);
        for (stream, lines) in [("stdout", "stdout_lines"), ("stderr", "stderr_lines")] {
            if !result.contains(lines)
                && let Some(text) = result.get(stream).and_then(Value::as_str)
            {
                result.insert(lines, split_lines(text));
            }
        }
        let has_bad_code = done.result.get("rc").is_some_and(|code| code.is_truthy() && code.as_str() != Some("0"));
        let var_updates = done.var_updates.into_iter().map(|update| (None, update)).collect();
        let mut this = Self {
            fields: result,
            var_updates,
            stats: done.stats.into_iter().collect(),
            always_shown: done.always_shown,
            no_log: done.no_log,
            ..Self::default()
        };
        if done.result.get("failed").map_or(has_bad_code, Value::is_truthy) {
            this.set_failed(done.error);
        }
        this
    }
}

/// Adds to the list under `kind`, unless that has it already or is very long.
pub fn add_notice(result: &mut Map, kind: &str, notice: Value) {
    const MOST: usize = 100;
    let mut known = crate::playbook::keywords::list(result, kind);
    if known.len() < MOST && !known.contains(&notice) {
        known.push(notice);
        result.insert(kind, known);
    }
}

fn split_lines(text: &str) -> Value {
    splitlines(text, false).into_iter().collect()
}

/// Takes a host's answer. `args` lets the report point at the parameter that the module blames.
pub fn from_host(mut result: Map, args: &Map) -> Done {
    let (hint, parameter) = (result.remove(HINT_KEY), result.remove(PARAMETER_KEY));
    result.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("_ansible_")));
    let error = (hint.is_some() || parameter.is_some()).then(|| {
        let message = result.get("msg").map(Value::to_string).unwrap_or_default();
        let error = Diagnostic::new(message.strip_prefix("Task failed: ").unwrap_or(&message));
        let error = error.at(parameter.and_then(|name| args.key_origin(name.as_str()?))).context("Task failed");
        hint.iter().map(Value::to_string).fold(error, Diagnostic::hint)
    });
    if let Some(Value::Map(facts)) = result.get_mut("ansible_facts") {
        facts.retain(|name, _| {
            let steers = name.as_str().is_none_or(steers_the_run);
            if steers {
                warn(Diagnostic::new(format!("Removed restricted key from module data: {name}")));
            }
            !steers
        });
    }
    let facts = result.get("ansible_facts").and_then(Value::as_map).filter(|facts| !facts.is_empty());
    Done { var_updates: facts.cloned().map(VarUpdate::Facts).into_iter().collect(), error, result, ..Done::default() }
}

/// Facts outrank inventory variables, so a host could otherwise redirect its own connection or pose as another.
fn steers_the_run(name: &str) -> bool {
    const MAGIC: [&str; 7] = [
        "ansible_facts",
        "ansible_async_dir",
        "group_names",
        "inventory_dir",
        "inventory_file",
        "inventory_hostname",
        "inventory_hostname_short",
    ];
    let chooses_a_program = ["ansible_facts_modules", "ansible_interpreter_python_fallback"].contains(&name);
    MAGIC.contains(&name) || chooses_a_program || is_connection_variable(name)
}

impl TaskResult {
    /// A task that could not run, or not finish.
    pub fn aborted(error: Diagnostic) -> Self {
        Done::failure(error.context("Task failed")).into()
    }

    /// From an earlier run, without what an include asks for.
    pub fn recorded(outcome: &Outcome) -> Self {
        let Outcome { fields, var_updates, stats, notifications, inputs, is_summary, ignored, no_log, .. } =
            outcome.clone();
        Self { fields, var_updates, stats, notifications, inputs, is_summary, ignored, no_log, ..Self::default() }
    }

    pub fn skipped(condition: &Value) -> Self {
        let result = Map::new().with("skipped", true).with("skip_reason", "Conditional result was False");
        Done::from(result.with("false_condition", condition.inert())).into()
    }

    pub fn timed_out(seconds: i64) -> Self {
        let error = Diagnostic::new(format!("Timed out after {seconds} second(s)."));
        let mut this = Self::aborted(error.hint("Raise the task's 'timeout'."));
        this.fields.insert(
            "timedout",
            Map::new()
                .with("frame", "Configure `DISPLAY_TRACEBACK` to see a traceback on timeout errors.")
                .with("period", seconds),
        );
        this
    }

    pub fn unreachable(error: Diagnostic) -> Self {
        let mut this = Self::aborted(error);
        this.fields.insert("failed", false);
        this.fields.insert("unreachable", true);
        this
    }

    /// Lists what the controller has warned of, as a module lists its own warnings.
    pub fn add_notices(&mut self, notices: jinja::Notices) {
        for warning in notices.warnings {
            add_notice(&mut self.fields, "warnings", warning.to_string().into());
        }
        for deprecation in notices.deprecations {
            let text = deprecation.to_string();
            let notice = match text.split_once(base::diagnostic::REMOVAL) {
                Some((message, version)) => Map::new()
                    .with("msg", message)
                    .with("version", version.trim_end_matches('.'))
                    .with("collection_name", "ansible.builtin")
                    .with("deprecator", Map::new().with("resolved_name", "ansible.builtin").with("type", Value::None)),
                None => Map::new().with("msg", text),
            };
            add_notice(&mut self.fields, "deprecations", notice.into());
        }
    }

    pub fn flag(&self, name: &str) -> bool {
        self.fields.flag(name)
    }

    pub fn status(&self) -> Status {
        let flags = [
            ("failed", Status::Failed),
            ("unreachable", Status::Unreachable),
            ("skipped", Status::Skipped),
            ("changed", Status::Changed),
        ];
        // This is asked many times for each result, and one pass over its few fields is quicker than four searches.
        let rank =
            |(name, value): (&str, &Value)| flags.iter().position(|(flag, _)| *flag == name && value.is_truthy());
        self.fields.named().filter_map(rank).min().map_or(Status::Ok, |rank| flags[rank].1)
    }

    pub fn set_failed(&mut self, error: Option<Diagnostic>) {
        self.fields.insert("failed", true);
        self.fields.insert("exception", NO_TRACEBACK);
        let from_message = || {
            let message = self.fields.get("msg")?.to_string();
            Some(Diagnostic::new(message.strip_prefix("Task failed: ").unwrap_or(&message)).context("Task failed"))
        };
        let from_code =
            || Some(Diagnostic::new(format!("Task failed with rc {}, and no message.", self.fields.get("rc")?)));
        self.error = error.or_else(from_message).or_else(from_code);
    }

    /// Fails a task that has a result, because of one of its keywords.
    pub fn overrule(&mut self, error: Diagnostic) {
        let error = error.context("Task failed");
        if !self.flag("msg") {
            self.fields.insert("msg", error.to_string());
        }
        self.set_failed(Some(error));
    }

    /// For a `failed_when`, which has the last word whether it holds or not.
    pub fn note_overruled_exception(&mut self) {
        if let Some(exception) = self.fields.get("exception").cloned() {
            self.fields.insert("failed_when_suppressed_exception", exception);
        }
    }

    /// For a `failed_when` that does not hold.
    pub fn suppress_failure(&mut self) {
        self.fields.insert("failed", false);
        self.error = None;
        self.fields.remove("exception");
    }

    /// The one place where `no_log` is applied: no listener sees more than this.
    pub fn report<'a>(&'a self, task: &'a TaskInfo, host: &'a str) -> HostResult<'a> {
        let error = match self.no_log {
            true => task.origin().zip(self.error.as_ref()).map(|(origin, error)| censor_error(error, origin)),
            false => self.error.clone().map(|error| error.at(task.origin())),
        };
        let is_censored = self.no_log || self.has_unread_no_log;
        HostResult {
            task,
            host,
            delegate: self.delegate.as_deref(),
            status: self.status(),
            result: if is_censored { censor(&self.fields, self.is_summary) } else { self.fields.clone() },
            error,
            label: self.shown_label(),
            is_summary: self.is_summary,
            ignored: self.ignored,
            is_rescued: false,
            always_shown: self.always_shown && !self.no_log,
            diff: self.diff,
            details: self.details.as_deref().filter(|_| !is_censored),
            is_censored,
        }
    }

    pub fn shown_label(&self) -> Option<String> {
        self.label.as_ref().map(|label| match (self.no_log, self.has_unread_no_log) {
            (true, _) => CENSORED_LABEL.into(),
            (false, true) => "None".into(),
            (false, false) => label.clone(),
        })
    }
}

/// The name of an undefined variable is no secret, and without it the author could not find a typing error.
fn censor_error(error: &Diagnostic, task: Origin) -> Diagnostic {
    let location = task.file_and_line();
    Diagnostic::new(match undefined_name(error) {
        Some(name) => format!("Task failed at {location}: '{name}' is undefined. no_log hides the rest."),
        None => format!("Task failed at {location}. no_log hides the reason."),
    })
}

/// Only a name that the author wrote in a plain file: a key that is missing may be computed from a secret.
fn undefined_name(error: &Diagnostic) -> Option<&str> {
    if error.kind() != DiagnosticKind::Undefined {
        return None;
    }
    let source = error.origin()?.source.text()?;
    if let Some(variable) = error.cause().strip_prefix('\'').and_then(|rest| rest.strip_suffix("' is undefined")) {
        return source.contains(variable).then_some(variable);
    }
    let key = error.cause().split_once(" has no attribute '")?.1.strip_suffix('\'')?;
    let spellings = [format!(".{key}"), format!("['{key}']"), format!("[\"{key}\"]")];
    spellings.iter().any(|written| source.contains(written)).then_some(key)
}

fn censor(result: &Map, is_summary: bool) -> Map {
    let mut censored = Map::new().with("censored", CENSORED).with("changed", result.flag("changed"));
    if let Some(attempts) = result.get("attempts").and_then(Value::to_int) {
        censored.insert("attempts", attempts);
    }
    if is_summary && let Some(items) = result.get("results").and_then(Value::as_list) {
        censored.insert(
            "results",
            items.iter().filter_map(Value::as_map).map(|item| censor(item, false)).collect::<Value>(),
        );
    }
    censored
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_end_where_python_ends_them() {
        assert_eq!(split_lines("a\r\n\nb\rc\x0c\nd\r").repr(), "['a', '', 'b', 'c', '', 'd']");
    }

    #[test]
    fn a_host_cannot_set_its_connection_or_its_name() {
        let facts =
            Map::new().with("ansible_host", "evil").with("inventory_hostname", "db").with("ansible_system", "Linux");
        let done = from_host(Map::new().with("ansible_facts", facts), &Map::new());
        assert_eq!(done.result.get("ansible_facts").unwrap().repr(), "{'ansible_system': 'Linux'}");
    }
}
