//! `assert`.

use base::diagnostic::Diagnostic;

use super::prelude::*;
use crate::playbook::keywords;

module! {
    /// Fail unless some conditions hold
    name: "assert",
    params: Params,
    features: [Check, Local, LookAhead, Irreplaceable, JudgesConditions],
    returns: {},
    examples: "\n- assert: {that: workers > 0}\n",
}

params! {
    Params {
        /// The conditions, written as for `when`.
        that: Verbatim<Vec<String>>,
        /// The message if one does not hold.
        fail_msg["msg"]: Option<Verbatim>,
        /// The message if all hold.
        success_msg: Option<Verbatim>,
        /// Do not print the result of a success.
        quiet: bool = false,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    let params: Params = task.params()?;
    let message = |option: Option<Verbatim>| match option.as_ref().map(|given| (given.key(), task.value(given))) {
        None | Some((_, Value::None)) => Ok(None),
        Some((name, message)) if keywords::items(message).iter().any(|line| line.as_str().is_none()) => {
            let (found, option) = (message.type_name(), if name == "msg" { "fail_msg" } else { name });
            Err(task
                .refuse(name, format!("argument '{option}' is of type {found} and we were unable to convert to str_or_list_of_str: a string or list of strings is required")))
        }
        Some((_, message)) => Ok(Some(message.clone())),
    };
    let (on_failure, on_success) = (message(params.fail_msg)?, message(params.success_msg)?);
    let (that, always_shown) = (task.value(&params.that), !params.quiet);
    // A template may stand for the whole list. Otherwise it is one condition, which is judged as written.
    let rendered = match that {
        Value::Str(text) if text.is_template() => task.templar.render(that).unwrap_or_default(),
        _ => Value::None,
    };
    let conditions = match (rendered.as_list(), that.as_list()) {
        (Some(conditions), _) | (None, Some(conditions)) => conditions,
        (None, None) => std::slice::from_ref(that),
    };
    for condition in conditions {
        if condition.is_none() {
            return Err(task.fail("that", "Empty conditional expressions are not allowed."));
        }
        if !task.templar.condition(condition)? {
            let message = on_failure.unwrap_or_else(|| "Assertion failed".into());
            let error = Diagnostic::new(message.to_string()).context("Task failed");
            let assertion = condition.inert();
            let result = Map::new().with("failed", true).with("evaluated_to", false).with("assertion", assertion);
            return Ok(Done { always_shown, error: Some(error), ..result.with("msg", message).into() });
        }
    }
    let message = on_success.unwrap_or_else(|| "All assertions passed".into());
    Ok(Done { always_shown, ..Map::new().with("msg", message).into() })
}
