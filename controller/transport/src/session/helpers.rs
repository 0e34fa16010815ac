//! Requests for the helpers that record a run, take it back and guard it, and their answers.

use base::diagnostic::Diagnostic;
use protocol::undo::{Order, UNDO_HELPER};
use protocol::{Json, JsonMap, ModuleRequest};
use serde::de::DeserializeOwned;

use super::call::Call;
use super::pipe::protocol_error;
use crate::connection::Result;

pub fn helper_call(name: &str, args: JsonMap) -> Call<'static> {
    Call::new(ModuleRequest { module: name.into(), args, is_helper: true, ..ModuleRequest::default() })
}

pub fn unless_failed(result: JsonMap) -> Result<JsonMap> {
    match result.get("msg").and_then(Json::as_str).filter(|_| result.contains_key("failed")) {
        Some(message) => Err(Diagnostic::new(message).into()),
        None => Ok(result),
    }
}

pub fn order_call(order: &Order) -> Result<Call<'static>> {
    let order = serde_json::to_string(order).map_err(|error| Diagnostic::new(error.to_string()))?;
    Ok(helper_call(UNDO_HELPER, sdk::fields! { order: order }))
}

pub fn answer_in<A: DeserializeOwned>(result: JsonMap) -> Result<A> {
    let answer = serde_json::from_value(unless_failed(result)?.remove("answer").unwrap_or_default());
    answer.map_err(|_| protocol_error("an answer that does not fit the request"))
}
