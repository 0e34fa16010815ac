//! Filters between times and text.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::{math, string_or};
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data};
use crate::stdlib::strftime;
use crate::stdlib::{datetime, strptime};
use crate::tracking;

pub const FILTERS: &[Function] = &[on_data("strftime", strftime), on_data("to_datetime", to_datetime)];

fn strftime(format: Value, call: &mut FunctionCall) -> Result<Value> {
    let [second, utc] = call.bind(["second?", "utc?"])?;
    let seconds = match second.given() {
        Some(second) => {
            math::float(second).ok_or_else(|| Diagnostic::new(format!("Invalid value for epoch value ({second})")))?
        }
        None => {
            tracking::note_impure();
            chrono::Utc::now().timestamp_micros() as f64 / 1e6
        }
    };
    let format = string_or(&format, "strftime() argument 1 must be str, not {}")?;
    Ok(strftime::strftime(format, &datetime::from_timestamp(seconds, utc.flag())?).into())
}

fn to_datetime(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [format] = call.bind(["format?"])?;
    strptime::parse(
        string_or(&input, "strptime() argument 1 must be str, not {}")?,
        format.str_or("%Y-%m-%d %H:%M:%S")?,
    )
    .map(Value::DateTime)
}
