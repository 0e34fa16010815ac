//! `debug`, `assert` and `fail`.

use base::diagnostic::{Diagnostic, verbosity};
use base::value::{Map, Value};

use super::{Done, Halt, LocalTask};
use crate::playbook::keywords;

pub fn debug(task: &LocalTask) -> Result<Done, Halt> {
    task.exclude("msg", "var")?;
    task.expect_only(&["msg", "var", "verbosity"])?;
    if task.option::<i64>("verbosity")?.unwrap_or(0) > verbosity().into() {
        return Ok(Map::new().with("skipped_reason", "Verbosity threshold not met.").with("skipped", true).into());
    }
    let result = match (task.args.get("var").filter(|var| var.is_truthy()), task.args.get("msg")) {
        (Some(Value::Str(expression)), _) => {
            let value = task.templar.expression_for_display(expression);
            let value = value.map_err(|error| error.context("Error while resolving `var` expression"))?;
            Map::new().with(expression.as_str(), if value == Value::Omit { Value::None } else { value })
        }
        (Some(other), _) => {
            let message =
                format!("argument 'var' is of type {}, but must be the name of a variable", other.type_name());
            return Err(Halt::Refused(Diagnostic::new(message).hint("Leave out the braces, or use 'msg'.")));
        }
        (None, Some(Value::None)) => Map::new(),
        (None, message) => Map::new().with("msg", message.cloned().unwrap_or_else(|| "Hello world!".into())),
    };
    Ok(Done { always_shown: true, ..result.into() })
}

pub fn fail(task: &LocalTask) -> Result<Done, Halt> {
    if let Some(key) = task.args.keys().find(|key| key.as_str() != Some("msg")) {
        let error = Diagnostic::new(format!("Invalid options for {}: {key}", task.invoked_as)).at(key.origin());
        return Err(Halt::Refused(error.hint("Its only option is 'msg'.")));
    }
    let message = task.args.get("msg").cloned().unwrap_or_else(|| "Failed as requested from task".into());
    Ok(Map::new().with("failed", true).with("msg", message).into())
}

pub fn assert(task: &LocalTask) -> Result<Done, Halt> {
    let that = task.args.get("that").ok_or_else(|| task.refuse("that", "missing required arguments: that"))?;
    task.expect_only(&["fail_msg", "msg", "quiet", "success_msg", "that"])?;
    let message = |name: &str| match task.args.get(name).filter(|message| !message.is_none()) {
        Some(message) if keywords::items(message).iter().any(|line| line.as_str().is_none()) => {
            let found = message.type_name();
            Err(task
                .refuse(name, format!("argument '{name}' is of type {found}: a string or list of strings is required")))
        }
        message => Ok(message.cloned()),
    };
    let (on_failure, on_success) = (message("msg")?.or(message("fail_msg")?), message("success_msg")?);
    let always_shown = task.option("quiet")? != Some(true);
    // A template may stand for the whole list. Otherwise it is one condition, which is judged as written.
    let listed = that.as_text().filter(|text| text.is_template()).and_then(|_| task.templar.render(that).ok());
    for condition in listed.as_ref().and_then(Value::as_list).or(that.as_list()).unwrap_or(std::slice::from_ref(that)) {
        if condition.is_none() {
            return Err(task.refuse("that", "a condition in 'that' is empty, so there is nothing to check"));
        }
        if !task.templar.condition(condition)? {
            let message = on_failure.unwrap_or_else(|| "Assertion failed".into());
            let error = Diagnostic::new(message.to_string()).at(condition.origin()).context("Task failed");
            let assertion = condition.inert();
            let result = Map::new().with("failed", true).with("evaluated_to", false).with("assertion", assertion);
            return Ok(Done { always_shown, error: Some(error), ..result.with("msg", message).into() });
        }
    }
    let message = on_success.unwrap_or_else(|| "All assertions passed".into());
    Ok(Done { always_shown, ..Map::new().with("msg", message).into() })
}
