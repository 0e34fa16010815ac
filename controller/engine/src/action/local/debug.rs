//! `debug`.

use base::diagnostic::{Diagnostic, verbosity};

use super::prelude::*;

module! {
    /// Print a message or a variable
    name: "debug",
    params: Params,
    features: [Check, Local, LookAhead, Irreplaceable, PrintsValues],
    returns: {},
    examples: "\n- debug: {var: ansible_facts.distribution}\n",
}

params! {
    Params {
        /// What to print. By default it is "Hello world!".
        msg: Option<Verbatim>,
        /// An expression to print with its value, in place of `msg`.
        var: Option<Verbatim>,
        /// Print only with at least this many `-v`.
        verbosity: i64 = 0,
    }
    rules [Rule::MutuallyExclusive(&["msg", "var"])]
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    let params: Params = task.params()?;
    if params.verbosity > verbosity().into() {
        return Ok(Map::new().with("skipped_reason", "Verbosity threshold not met.").with("skipped", true).into());
    }
    let [var, message] = [&params.var, &params.msg].map(|option| option.as_ref().map(|given| task.value(given)));
    let result = match (var.filter(|var| var.is_truthy()), message) {
        (Some(Value::Str(expression)), _) => {
            let value = task.templar.expression_for_display(expression);
            let value = value.map_err(|error| error.context("Error while resolving `var` expression"))?;
            Map::new().with(expression.as_str(), if value == Value::Omit { Value::None } else { value })
        }
        (Some(other), _) => {
            let message = format!(
                "argument 'var' is of type {} and we were unable to convert to _check_type_str_no_conversion: '{}' is not a string and conversion is not allowed",
                other.type_name(),
                other.hidden()
            );
            return Err(Halt::Refused(Diagnostic::new(message).hint("Leave out the braces, or use 'msg'.")));
        }
        (None, Some(Value::None)) => Map::new(),
        (None, message) => Map::new().with("msg", message.cloned().unwrap_or_else(|| "Hello world!".into())),
    };
    Ok(Done { always_shown: true, ..result.into() })
}
