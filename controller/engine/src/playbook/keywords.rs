//! Which keywords go where, and how their values are read.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;

use crate::vars::check_name;

pub(super) type Names = &'static [&'static str];

/// Those that a task takes from the nearest block, role or play that sets them.
pub(super) const INHERITED: Names = &[
    "any_errors_fatal",
    "become",
    "become_exe",
    "become_flags",
    "become_method",
    "become_user",
    "check_mode",
    "connection",
    "delegate_facts",
    "delegate_to",
    "diff",
    "ignore_errors",
    "ignore_unreachable",
    "no_log",
    "notify",
    "port",
    "remote_user",
    "run_once",
    "throttle",
    "timeout",
];
pub(super) const COMMON: Names = &[
    "any_errors_fatal",
    "become",
    "become_exe",
    "become_flags",
    "become_method",
    "become_user",
    "check_mode",
    "collections",
    "connection",
    "debugger",
    "diff",
    "environment",
    "ignore_errors",
    "ignore_unreachable",
    "module_defaults",
    "name",
    "no_log",
    "port",
    "remote_user",
    "run_once",
    "tags",
    "throttle",
    "timeout",
    "vars",
];
pub(super) const PLAY: Names = &[
    "fact_path",
    "force_handlers",
    "gather_facts",
    "gather_subset",
    "gather_timeout",
    "handlers",
    "hosts",
    "max_fail_percentage",
    "order",
    "post_tasks",
    "pre_tasks",
    "roles",
    "serial",
    "strategy",
    "tasks",
    "user",
    "validate_argspec",
    "vars_files",
    "vars_prompt",
];
pub(super) const BELOW_PLAY: Names = &["delegate_facts", "delegate_to", "when"];
pub(super) const BLOCK: Names = &["always", "block", "notify", "rescue"];
pub(super) const TASK: Names = &[
    "action",
    "args",
    "async",
    "changed_when",
    "delay",
    "failed_when",
    "local_action",
    "loop",
    "loop_control",
    "notify",
    "poll",
    "register",
    "retries",
    "until",
];
pub(super) const HANDLER: Names = &["listen"];
/// All that `include_tasks` and `include_role` take.
pub(super) const INCLUDE: Names = &[
    "action",
    "args",
    "collections",
    "debugger",
    "ignore_errors",
    "listen",
    "loop",
    "loop_control",
    "name",
    "no_log",
    "register",
    "run_once",
    "tags",
    "timeout",
    "vars",
    "when",
];
pub(super) const LOOP_CONTROL: Names =
    &["break_when", "extended", "extended_allitems", "index_var", "label", "loop_var", "pause"];
pub(super) const PLAYBOOK_IMPORT: Names = &["name", "tags", "vars", "when"];

pub(super) fn is_among(name: &str, sets: &[Names]) -> bool {
    sets.iter().any(|set| set.contains(&name))
}

/// `holder` is Ansible's word for what the keywords are on.
pub(super) fn refuse_unknown(entry: &Map, valid: &[Names], holder: &str) -> Result<()> {
    match entry.keys().find(|key| !key.as_str().is_some_and(|key| is_among(key, valid))) {
        Some(key) => Err(unknown(key, valid, holder)),
        None => Ok(()),
    }
}

pub(super) fn unknown(key: &Value, valid: &[Names], holder: &str) -> Diagnostic {
    let name = key.to_string();
    let error = Diagnostic::parse(format!("'{name}' is not a valid attribute for a {holder}")).at(key.origin());
    let home = [
        (TASK, "a task"),
        (HANDLER, "a handler"),
        (BELOW_PLAY, "a task or block"),
        (PLAY, "a play"),
        (COMMON, "a play or task"),
    ];
    match home.into_iter().find(|(set, _)| set.contains(&name.as_str())) {
        Some((_, home)) => error.hint(format!("It belongs on {home}. Check its indentation.")),
        None if holder == "Play" && super::resolve::built_in(&name).is_some() => {
            error.hint("Tasks go into a play, under 'tasks:'.")
        }
        None => error.suggest(&name, valid.iter().copied().flatten()).hint("Remove it, or check its indentation."),
    }
}

/// A keyword that takes a list or one item.
pub fn list(entry: &Map, name: &str) -> Vec<Value> {
    entry.get(name).map(items).unwrap_or_default()
}

pub fn items(value: &Value) -> Vec<Value> {
    match value {
        Value::None | Value::Omit => Vec::new(),
        _ => value.as_list().unwrap_or(std::slice::from_ref(value)).to_vec(),
    }
}

pub(super) fn vars(entry: &Map) -> Result<Map> {
    match entry.get("vars") {
        None | Some(Value::None) => Ok(Map::new()),
        Some(Value::Map(vars)) => {
            let invalid = |error: Diagnostic| error.at(entry.key_origin("vars"));
            vars.keys().try_for_each(|name| check_name(name).map(drop)).map_err(invalid)?;
            Ok(vars.clone())
        }
        Some(_) => Err(Diagnostic::parse("Vars must be specified as a dictionary.")
            .at(entry.key_origin("vars"))
            .hint("Write each variable as 'name: value', without a dash.")),
    }
}

/// A type that a keyword's value converts to.
pub trait Keyword: Sized {
    const TYPE: &'static str;
    fn convert(value: &Value) -> Option<Self>;
}

macro_rules! keyword_types {
    ($($type:ty, $name:literal, $convert:expr;)*) => {$(
        impl Keyword for $type {
            const TYPE: &'static str = $name;
            fn convert(value: &Value) -> Option<Self> {
                $convert(value)
            }
        }
    )*};
}

keyword_types! {
    bool, "bool", Value::to_bool;
    i64, "int", Value::to_int;
    f64, "float", |value: &Value| value.to_float().filter(|number| number.is_finite());
    String, "string", |value: &Value| (!matches!(value, Value::List(_) | Value::Map(_))).then(|| value.to_string());
    Value, "any", |value: &Value| Some(value.clone());
}

/// The keyword `name` of the first of `entries` that gives it a value other than `omit`.
pub fn read<'a, T: Keyword>(
    entries: impl IntoIterator<Item = &'a Map>,
    name: &str,
    templar: &Templar,
) -> Result<Option<T>> {
    for entry in entries {
        let Some(written) = entry.get(name) else { continue };
        let failure =
            |error: Diagnostic| error.at(entry.key_origin(name)).context(format!("Error processing keyword '{name}'"));
        match templar.render(written).map_err(failure)? {
            Value::Omit => {}
            Value::None => break,
            value => {
                let shown = if value.holds_secret() { "<vaulted>".into() } else { value.repr() };
                let refusal = || Diagnostic::new(format!("The value {shown} could not be converted to '{}'.", T::TYPE));
                return T::convert(&value).map(Some).ok_or_else(|| failure(refusal()));
            }
        }
    }
    Ok(None)
}
