//! Python's `timedelta`.

use std::fmt;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Value};

pub const SECOND: i128 = 1_000_000;
pub const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeDelta {
    pub microseconds: i128,
}

impl TimeDelta {
    pub fn value(microseconds: i128) -> Result<Value> {
        if microseconds.unsigned_abs() >= 1_000_000_000 * DAY as u128 {
            return Err(out_of_range());
        }
        Ok(super::object(Self { microseconds }))
    }

    fn parts(&self) -> [(&'static str, i128); 3] {
        let within_day = self.microseconds.rem_euclid(DAY);
        [
            ("days", self.microseconds.div_euclid(DAY)),
            ("seconds", within_day / SECOND),
            ("microseconds", within_day % SECOND),
        ]
    }
}

impl Object for TimeDelta {
    fn type_name(&self) -> &'static str {
        "timedelta"
    }

    fn repr(&self) -> String {
        let parts: Vec<_> =
            self.parts().iter().filter(|part| part.1 != 0).map(|(name, count)| format!("{name}={count}")).collect();
        format!("datetime.timedelta({})", if parts.is_empty() { "0".into() } else { parts.join(", ") })
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.parts().into_iter().find(|(name, _)| key.as_str() == Some(name)).map(|(_, count)| count.into()))
    }
}

impl fmt::Display for TimeDelta {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let [(_, days), (_, seconds), (_, microseconds)] = self.parts();
        if days != 0 {
            write!(out, "{days} day{}, ", if days.abs() == 1 { "" } else { "s" })?;
        }
        write!(out, "{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
        if microseconds == 0 { Ok(()) } else { write!(out, ".{microseconds:06}") }
    }
}

pub fn out_of_range() -> Diagnostic {
    Diagnostic::new("date value out of range")
}
