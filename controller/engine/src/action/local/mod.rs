//! Tasks that run on the controller and never reach a host.

mod argument_spec;
mod include_vars;
mod inventory;
mod messages;
mod pause;
mod set_values;

use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
pub use set_values::CustomStats;

use crate::playbook::Inherited;
use crate::playbook::keywords::Keyword;
use crate::vars::{Lesson, Store};

/// The run's terminal, for a task that waits.
pub trait Console: Sync {
    fn say(&self, text: &str);
    /// False if the run was interrupted first.
    fn sleep(&self, duration: Duration) -> bool;
}

pub struct LocalTask<'a> {
    pub invoked_as: &'a str,
    pub title: &'a str,
    pub args: Map,
    pub host: &'a str,
    pub templar: &'a Templar,
    pub inherited: &'a Inherited,
    pub store: &'a Store,
    pub console: &'a dyn Console,
    /// From the `timeout` keyword.
    pub deadline: Option<Instant>,
}

/// A result, with what the engine is to do about it.
#[derive(Default)]
pub struct Done {
    pub result: Map,
    /// The full report of a failure, where there is more to say than `msg`.
    pub error: Option<Diagnostic>,
    pub lessons: Vec<Lesson>,
    pub stats: Option<CustomStats>,
    /// Whether the result is printed without `-v`.
    pub always_shown: bool,
    /// Whether the result is censored, as if the task had `no_log`.
    pub no_log: bool,
}

impl From<Map> for Done {
    fn from(result: Map) -> Self {
        Self { result, ..Self::default() }
    }
}

impl Done {
    pub fn failure(error: Diagnostic) -> Self {
        let result = Map::new().with("failed", true).with("msg", error.to_string());
        Self { result, error: Some(error), ..Self::default() }
    }
}

pub enum Halt {
    /// The arguments make no sense. The message stands as it is.
    Refused(Diagnostic),
    Failed(Diagnostic),
    TimedOut,
    Interrupted,
}

impl From<Diagnostic> for Halt {
    fn from(error: Diagnostic) -> Self {
        Self::Failed(error)
    }
}

pub type LocalAction = fn(&LocalTask) -> Result<Done, Halt>;

pub fn find(module: &str) -> Option<LocalAction> {
    Some(match module {
        "add_host" => inventory::add_host,
        "assert" => messages::assert,
        "debug" => messages::debug,
        "fail" => messages::fail,
        "group_by" => inventory::group_by,
        "include_vars" => include_vars::run,
        "pause" => pause::run,
        "set_fact" => set_values::set_fact,
        "set_stats" => set_values::set_stats,
        "validate_argument_spec" => argument_spec::run,
        _ => return None,
    })
}

/// Whether a module runs for the first host only, whatever `run_once` says.
pub fn runs_once(module: &str) -> bool {
    matches!(module, "add_host" | "pause")
}

/// Whether an argument reaches its action as written, because it is no ordinary value.
pub fn is_left_unrendered(module: &str, argument: &str) -> bool {
    (module, argument) == ("assert", "that")
}

impl LocalTask<'_> {
    fn refuse(&self, argument: &str, message: impl Into<String>) -> Halt {
        Halt::Refused(Diagnostic::new(message).at(self.args.key_origin(argument)))
    }

    fn expect_only(&self, options: &[&str]) -> Result<(), Halt> {
        let is_unknown = |key: &&Value| !key.as_str().is_some_and(|key| options.contains(&key));
        let unknown: Vec<String> = self.args.keys().filter(is_unknown).map(Value::to_string).collect();
        let Some(first) = unknown.first() else { return Ok(()) };
        let listed: Vec<&str> = options.iter().copied().filter(|option| !option.starts_with('_')).collect();
        let message = format!(
            "Unsupported parameters for ({}) module: {}. Supported parameters include: {}.",
            self.invoked_as,
            unknown.join(", "),
            listed.join(", ")
        );
        Err(Halt::Refused(Diagnostic::new(message).at(self.args.key_origin(first)).suggest(first, listed)))
    }

    /// An argument that is given and not null.
    fn option<T: Keyword>(&self, name: &str) -> Result<Option<T>, Halt> {
        let Some(value) = self.args.get(name).filter(|value| !value.is_none()) else { return Ok(None) };
        let (found, wanted) = (value.type_name(), T::TYPE);
        let message = || format!("argument '{name}' is of type {found} and we were unable to convert to {wanted}");
        T::convert(value).map(Some).ok_or_else(|| self.refuse(name, message()))
    }

    fn exclude(&self, first: &str, second: &str) -> Result<(), Halt> {
        match self.args.contains(first) && self.args.contains(second) {
            true => Err(self.refuse(second, format!("parameters are mutually exclusive: {first}|{second}"))),
            false => Ok(()),
        }
    }
}
