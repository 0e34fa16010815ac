//! What a local action is given, and what it gives back.

use std::marker::PhantomData;
use std::time::{Duration, Instant};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use protocol::{Json, JsonMap};
use sdk::params::{self, Kind, Param, Params};

use crate::action::task::{diagnose, invalid_options, unknown_options};
use crate::playbook::Inherited;
use crate::vars::{Store, VarUpdate};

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
    /// Whether the variables that it sets must be kept from callback plugins and explanations.
    pub conceals: bool,
    /// From the `timeout` keyword.
    pub deadline: Option<Instant>,
}

/// A result, with what the engine is to do about it.
#[derive(Default)]
pub struct Done {
    pub result: Map,
    /// The full report of a failure, where there is more to say than `msg`.
    pub error: Option<Diagnostic>,
    pub var_updates: Vec<VarUpdate>,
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

#[derive(Clone)]
pub struct CustomStats {
    pub data: Map,
    pub per_host: bool,
    pub aggregate: bool,
}

/// An option of type raw, list or dict, which `T` says for the manual.
///
/// Such a value does not pass through JSON, where it would lose its origin, its trust and its vault mark. The validator
/// gets a placeholder that holds only the option's name, and [`LocalTask::value`] looks the value up by that.
pub struct Verbatim<T = Json>(String, PhantomData<T>);

impl<T> Verbatim<T> {
    /// As the task spells it.
    pub fn key(&self) -> &str {
        &self.0
    }
}

impl<T: Param> Param for Verbatim<T> {
    const KIND: Kind = T::KIND;

    fn from_json(stand_in: Json) -> Option<Self> {
        let key = [&stand_in, &stand_in[0], &stand_in["key"]].into_iter().find_map(Json::as_str)?;
        Some(Self(key.into(), PhantomData))
    }
}

fn stand_in(kind: &Kind, key: &str) -> Option<Json> {
    match kind {
        Kind::Raw => Some(key.into()),
        Kind::List(_) => Some([key].into()),
        Kind::Dict => Some(serde_json::json!({ "key": key })),
        _ => None,
    }
}

impl LocalTask<'_> {
    pub(super) fn refuse(&self, argument: &str, message: impl Into<String>) -> Halt {
        Halt::Refused(Diagnostic::new(message).at(self.args.key_origin(argument)))
    }

    /// The arguments that are none of the module's options.
    pub(super) fn unknown_options<P: Params>(&self) -> Vec<String> {
        unknown_options::<P>(&self.args)
    }

    /// Like [`Self::params`], for the modules for which Ansible has other words about an unknown option.
    pub(super) fn listed_params<P: Params>(&self) -> Result<P, Halt> {
        match invalid_options::<P>(self.invoked_as, &self.args) {
            Some((_, error)) => Err(Halt::Refused(error)),
            None => self.params(),
        }
    }

    /// Like [`Self::refuse`], where Ansible's message starts with "Task failed".
    pub(super) fn fail(&self, argument: &str, message: impl Into<String>) -> Halt {
        Halt::Failed(Diagnostic::new(message).at(self.args.key_origin(argument)))
    }

    /// The arguments, validated against the module's declaration. A null counts as not given, unless it is `Verbatim`.
    pub(super) fn params<P: Params>(&self) -> Result<P, Halt> {
        self.parse(false)
    }

    /// The same, for a module that gives all other keys a meaning of their own.
    pub(super) fn known_params<P: Params>(&self) -> Result<P, Halt> {
        self.parse(true)
    }

    fn parse<P: Params>(&self, takes_any_key: bool) -> Result<P, Halt> {
        let (options, mut args) = (P::SPEC.options(), JsonMap::new());
        for (key, value) in &self.args {
            let name = key.to_string();
            let json = match options.iter().find(|option| option.names().any(|known| known == name)) {
                // An alias beats the option's own name, which a null must not.
                Some(option) if value.is_none() && option.name != name => continue,
                Some(option) => match stand_in(&option.kind, &name) {
                    Some(stand_in) => stand_in,
                    None if value.is_none() => continue,
                    // A module would take its printed form, which as a name or a pattern is never what was meant.
                    None if value.as_list().is_some() || value.as_map().is_some() => {
                        let (found, wanted) = (value.type_name(), option.kind.name());
                        let message =
                            format!("argument '{name}' is of type {found} and we were unable to convert to {wanted}");
                        return Err(self.refuse(&name, message));
                    }
                    None => value.to_json()?,
                },
                None if takes_any_key => continue,
                None => Json::Null,
            };
            args.insert(name, json);
        }
        params::parse(self.invoked_as, args).map_err(|failure| Halt::Refused(diagnose(failure, &self.args)))
    }

    pub(super) fn value<T>(&self, option: &Verbatim<T>) -> &Value {
        self.args.get(&option.0).unwrap_or(&Value::None)
    }
}
