//! `uri`: attaches the controller's files that make up the request's body, and carries long integers both ways.

use std::collections::HashSet;

use action_params::uri::{Format, LONG_INTEGERS, Params};
use base::diagnostic::Result;
use base::value::{JsonStyle, Map, Value};

use super::{SourceFile, locate, valid_params};
use crate::action::prepared::result_of;
use crate::action::{Action, HostTask, Prepared};

pub static ACTION: Action = Action::half_of("uri", prepare);

fn prepare(task: &HostTask) -> Result<Prepared> {
    if task.check {
        let message = "This action (uri) does not support check mode.";
        return Ok(Prepared::Done(Map::new().with("skipped", true).with("msg", message)));
    }
    let mut call = task.call(task.module, &task.args)?;
    let Some(params) = valid_params::<Params>(task) else { return Ok(call.into()) };
    if let Some(body) =
        task.args.get("body").filter(|body| params.body_format == Format::Json && has_long_integer(body))
    {
        let style = JsonStyle { sort_keys: false, ensure_ascii: true, ..JsonStyle::LINE };
        let text = with_leaves(body, &|leaf| match leaf {
            Value::Vaulted(_) | Value::DateTime(_) => leaf.to_json().map(Value::from),
            _ => Ok(leaf.clone()),
        })?;
        let holds_secret = call.holds_secret;
        let syslog = call.request.syslog.take();
        call = task.call(task.module, &task.args.clone().with("body", text.json_text(&style)))?;
        (call.holds_secret, call.request.syslog) = (holds_secret, syslog);
    }
    let option = if params.src.is_some() { "src" } else { "body" };
    for name in params.controller_files() {
        SourceFile::open(task, &locate(task, "files", option, name)?, true)?.attach_to(&mut call)?;
    }
    Ok(Prepared::request(call, |_, response| with_long_integers(result_of(response))))
}

fn has_long_integer(value: &Value) -> bool {
    match value {
        Value::Int(number) => i64::try_from(*number).is_err() && u64::try_from(*number).is_err(),
        Value::BigInt(_) => true,
        Value::Map(map) => map.iter().any(|(_, item)| has_long_integer(item)),
        _ => value.as_list().is_some_and(|items| items.iter().any(has_long_integer)),
    }
}

fn with_leaves(value: &Value, change: &dyn Fn(&Value) -> Result<Value>) -> Result<Value> {
    match (value.as_map(), value.as_list()) {
        (Some(map), _) => {
            let entries = map.iter().map(|(key, item)| Ok((key.clone(), with_leaves(item, change)?)));
            entries.collect::<Result<Map>>().map(Value::Map)
        }
        (_, Some(items)) => items.iter().map(|item| with_leaves(item, change)).collect(),
        _ => change(value),
    }
}

fn with_long_integers(mut result: Map) -> Result<Map> {
    let (Some(listed), Some(json)) = (result.remove(LONG_INTEGERS), result.get("json")) else { return Ok(result) };
    let listed: HashSet<&str> = listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str).collect();
    let json = with_leaves(json, &|leaf| {
        let digits = leaf.as_str().filter(|text| listed.contains(text));
        Ok(digits.map_or_else(
            || leaf.clone(),
            |digits| base::yaml::parse_data(digits).ok().filter(is_integer).unwrap_or(leaf.clone()),
        ))
    })?;
    Ok(result.with("json", json))
}

fn is_integer(value: &Value) -> bool {
    matches!(value, Value::Int(_) | Value::BigInt(_))
}
