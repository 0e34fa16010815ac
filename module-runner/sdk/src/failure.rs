//! How a module says that it failed, and the shorthand for the fields of a result.

use std::fmt::Display;
use std::io;

use protocol::{HINT_KEY, Json, JsonMap, PARAMETER_KEY};
use pycompat::regex;

pub type Result<T = JsonMap> = std::result::Result<T, Failure>;

/// The result of a task that failed.
#[derive(Clone, Debug)]
pub struct Failure {
    fields: Box<JsonMap>,
    reports_changed: bool,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { fields: Box::new(crate::fields! { failed: true, msg: message.into() }), reports_changed: false }
    }

    /// The opposite of [`Self::into_result`].
    pub(crate) fn from_result(result: JsonMap) -> Self {
        Self { fields: Box::new(result), reports_changed: false }
    }

    /// "Could not `action` '`path`': why".
    pub fn io(action: &str, path: &str, error: &io::Error) -> Self {
        let failure = Self::new(format!("Could not {action} '{path}': {}", crate::describe_io_error(error)));
        match error.kind() {
            io::ErrorKind::PermissionDenied => failure.hint("If the task needs more privileges, set `become: true`."),
            _ => failure,
        }
    }

    pub fn message(&self) -> &str {
        self.fields.get("msg").and_then(Json::as_str).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    /// Replaces the message and keeps the rest.
    pub fn reworded(mut self, message: impl Into<String>) -> Self {
        self.fields.insert("msg".into(), message.into().into());
        self
    }

    /// What to do about it. Only the diagnostic shows this; a playbook never sees it.
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.fields.insert(HINT_KEY.into(), hint.into().into());
        self
    }

    /// The parameter at fault, whose line the diagnostic then shows.
    pub fn parameter(mut self, name: &str) -> Self {
        self.fields.insert(PARAMETER_KEY.into(), name.into());
        self
    }

    /// Adds return values. Those that the failure has already are kept.
    pub fn with(mut self, fields: JsonMap) -> Self {
        for (key, value) in fields {
            self.fields.entry(key).or_insert(value);
        }
        self
    }

    /// Has the result say whether the steps before the failure changed anything. Most of Ansible's modules do not.
    pub fn with_changed(self) -> Self {
        Self { reports_changed: true, ..self }
    }

    pub(crate) fn reports_changed(&self) -> bool {
        self.reports_changed
    }

    pub fn into_result(self) -> JsonMap {
        *self.fields
    }
}

impl From<regex::Error> for Failure {
    fn from(error: regex::Error) -> Self {
        Self::new(error.0).hint("Patterns and replacements use the syntax of Python's `re` module.")
    }
}

pub trait Context<T> {
    /// Turns an error into a failure that reads "`what`: error".
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{what}: {}", pycompat::without_os_error_code(&error.to_string()))))
    }
}

/// A [`Failure`] with a formatted message.
#[macro_export]
macro_rules! failure {
    ($($message:tt)*) => { $crate::Failure::new(format!($($message)*)) };
}

/// Returns a [`Failure`] with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::failure!($($message)*)) };
}

/// A map of return values: `fields! { dest: path, rc: 0 }`. The values are borrowed, not moved.
#[macro_export]
macro_rules! fields {
    ($($key:ident: $value:expr),* $(,)?) => {
        $crate::to_map(&mut [$((stringify!($key), $crate::to_json(&$value))),*])
    };
}

#[doc(hidden)]
pub fn to_json(value: &(impl serde::Serialize + ?Sized)) -> Json {
    serde_json::to_value(value).unwrap_or_default()
}

#[doc(hidden)]
pub fn to_map(entries: &mut [(&str, Json)]) -> JsonMap {
    entries.iter_mut().map(|(key, value)| (key.strip_prefix("r#").unwrap_or(key).to_owned(), value.take())).collect()
}
