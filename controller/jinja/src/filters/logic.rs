//! Filters that choose between values, or ask what a value is.

use base::diagnostic::{Diagnostic, Result, deprecate};
use base::value::Value;

use crate::call::FunctionCall;
use crate::data::{self, access};
use crate::plugins::{Function, on_data, on_lazy, on_undefined};
use crate::stdlib::methods;

pub const FILTERS: &[Function] = &[
    on_undefined("default d", default),
    on_undefined("mandatory", mandatory),
    on_undefined("ternary", ternary),
    on_undefined("type_debug", |input, _| Ok(type_debug(&input).into())),
    on_data("bool", to_bool),
    on_lazy("attr", attr),
    on_lazy("extract", extract),
];

fn type_debug(input: &Value) -> &'static str {
    match input {
        Value::Undefined(error) if error.ciphertext().is_some() => "VaultExceptionMarker",
        Value::Undefined(_) if !data::is_undefined(input) => "CapturedExceptionMarker",
        _ => input.type_name(),
    }
}

fn default(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [default, when_false] = call.bind(["default_value?", "boolean?"])?;
    if let Some(other) = when_false.passed().filter(|flag| !matches!(flag, Value::Bool(_))) {
        let kind = data::defined(other)?.type_name();
        return Err(Diagnostic::new(format!("The 'boolean' argument must be of type 'bool', not '{kind}'.")));
    }
    let applies = match &input {
        Value::Undefined(_) => data::is_undefined(&input),
        _ => when_false.flag() && !data::truthy(&input)?,
    };
    Ok(if applies { default.or("") } else { input })
}

fn mandatory(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [message] = call.bind(["msg?"])?;
    let (Value::Undefined(cause), true) = (&input, data::is_undefined(&input)) else { return Ok(input) };
    let name =
        cause.cause().strip_suffix(" is undefined").or_else(|| Some(cause.cause().rsplit_once("has no attribute ")?.1));
    Err(Diagnostic::new(match (message.given(), name) {
        (Some(message), _) => data::text(message)?.to_string(),
        (None, Some(name)) => format!("Mandatory variable '{}' not defined.", name.trim_matches('\'')),
        (None, None) => "Mandatory variable not defined.".into(),
    }))
}

fn ternary(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [when_true, when_false, when_none] = call.bind(["true_val", "false_val", "none_val?"])?;
    Ok(match input {
        Value::Undefined(_) => input,
        Value::None if when_none.given().is_some() => when_none.value(),
        _ => if data::truthy(&input)? { when_true } else { when_false }.value(),
    })
}

fn to_bool(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let word = match &input {
        Value::Bool(_) => return Ok(input),
        Value::Str(_) | Value::Int(_) => input.to_string().to_lowercase(),
        _ => String::new(),
    };
    Ok(Value::Bool(match word.as_str() {
        "yes" | "on" | "true" | "1" => true,
        "no" | "off" | "false" | "0" => false,
        _ => {
            let result = Value::Bool(input == Value::Int(1));
            let shown = if input.holds_secret() { "from the vault".into() } else { input.repr() };
            let message =
                format!("The `bool` filter coerced invalid value {shown} ({}) to {result}.", input.type_name());
            deprecate(
                base::diagnostic::deprecation(message, "2.23")
                    .at(input.origin())
                    .hint("Use 'is truthy', or one of yes, no, true, false, on, off, 1 and 0."),
            );
            return Ok(result);
        }
    }))
}

fn attr(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [name] = call.bind(["name"])?;
    let own = || if data::is_mapping(&input) { None } else { access::lookup(&input, &name.value()) };
    let missing =
        || data::undefined(format!("object of type '{}' has no attribute {}", input.type_name(), name.value().repr()));
    Ok(methods::built_in_attribute(&input, name.str()?).or_else(own).unwrap_or_else(missing))
}

fn extract(key: Value, call: &mut FunctionCall) -> Result<Value> {
    let [container, more] = call.bind(["container", "morekeys?"])?;
    let more = match more.given() {
        Some(keys) if data::is_list(keys) => data::items(keys)?.to_vec(),
        other => other.into_iter().cloned().collect(),
    };
    more.iter().try_fold(methods::item(&container.value(), &key)?, |value, key| methods::item(&value, key))
}
