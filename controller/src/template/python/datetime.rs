//! Python's dates, times and time spans.

use chrono::{Local, TimeZone, Utc};

use crate::diagnostic::{Diagnostic, Result};
use crate::template::syntax::tree::Operator;
use crate::value::{DateTime, Object, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeDelta {
    pub microseconds: i128,
}

impl Object for TimeDelta {
    fn type_name(&self) -> &'static str {
        "timedelta"
    }
}

impl TimeDelta {
    pub fn repr(&self) -> String {
        format!("datetime.timedelta(microseconds={})", self.microseconds)
    }
}

impl std::fmt::Display for TimeDelta {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.repr())
    }
}

pub fn now(utc: bool) -> DateTime {
    DateTime { local: if utc { Utc::now().naive_utc() } else { Local::now().naive_local() }, offset: None }
}

pub fn local_from_timestamp(seconds: i64, microseconds: u32) -> Result<DateTime> {
    let time = Local.timestamp_opt(seconds, microseconds * 1000).single();
    Ok(DateTime { local: time.ok_or_else(|| Diagnostic::new("timestamp out of range"))?.naive_local(), offset: None })
}

pub fn strftime(format: &str, time: &DateTime) -> Result<String> {
    let mut text = String::new();
    time.local.format(format).write_to(&mut text).map_err(|_| Diagnostic::new("invalid time format"))?;
    Ok(text)
}

pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
    let (Operator::Subtract, Value::DateTime(left), Value::DateTime(right)) = (operator, left, right) else {
        return None;
    };
    let microseconds = (left.instant() - right.instant()).num_microseconds()?.into();
    Some(Ok(crate::template::data::object(TimeDelta { microseconds })))
}
