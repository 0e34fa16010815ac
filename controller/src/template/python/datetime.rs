//! Python's dates, times and time spans: their arithmetic and their text.

use std::fmt::{self, Write};

use chrono::{Datelike, Local, NaiveTime, TimeZone, Utc};

use super::format::take_one_of;
use super::numbers;
use crate::diagnostic::{Diagnostic, Result};
use crate::template::data;
use crate::template::syntax::tree::Operator;
use crate::value::{DateTime, Object, Value};

pub const SECOND: i128 = 1_000_000;
const DAY: i128 = 86_400 * SECOND;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeDelta {
    pub microseconds: i128,
}

impl TimeDelta {
    pub fn value(microseconds: i128) -> Result<Value> {
        if microseconds.unsigned_abs() >= 1_000_000_000 * DAY as u128 {
            return Err(out_of_range());
        }
        Ok(data::object(Self { microseconds }))
    }

    fn parts(&self) -> [(&'static str, i128); 3] {
        let within_day = self.microseconds.rem_euclid(DAY);
        [
            ("days", self.microseconds.div_euclid(DAY)),
            ("seconds", within_day / SECOND),
            ("microseconds", within_day % SECOND),
        ]
    }

    pub fn repr(&self) -> String {
        let parts: Vec<_> =
            self.parts().iter().filter(|part| part.1 != 0).map(|(name, count)| format!("{name}={count}")).collect();
        format!("datetime.timedelta({})", if parts.is_empty() { "0".into() } else { parts.join(", ") })
    }
}

impl Object for TimeDelta {
    fn type_name(&self) -> &'static str {
        "timedelta"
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

/// A date counts as its midnight.
pub fn as_datetime(value: &Value) -> Option<DateTime> {
    match value {
        Value::Date(date) => Some(DateTime { local: date.and_time(NaiveTime::MIN), offset: None }),
        Value::DateTime(time) => Some(*time),
        _ => None,
    }
}

pub fn now(utc: bool) -> DateTime {
    DateTime { local: if utc { Utc::now().naive_utc() } else { Local::now().naive_local() }, offset: None }
}

/// In UTC, or else on the local clock and without a zone.
pub fn from_timestamp(seconds: f64, utc: bool) -> Result<DateTime> {
    let time = chrono::DateTime::from_timestamp_micros((seconds * 1e6).round_ties_even() as i64);
    let time = time.filter(|time| (1..=9999).contains(&time.year()) && !seconds.is_nan()).ok_or_else(out_of_range)?;
    Ok(match utc {
        true => DateTime { local: time.naive_utc(), offset: Some(*time.fixed_offset().offset()) },
        false => DateTime { local: time.with_timezone(&Local).naive_local(), offset: None },
    })
}

/// A time without a zone is local time.
pub fn with_zone(time: &DateTime) -> DateTime {
    let local_offset = || {
        Local
            .offset_from_local_datetime(&time.local)
            .earliest()
            .unwrap_or_else(|| Local.offset_from_utc_datetime(&time.local))
    };
    DateTime { offset: Some(time.offset.unwrap_or_else(local_offset)), ..*time }
}

pub fn timestamp(time: &DateTime) -> f64 {
    with_zone(time).instant().and_utc().timestamp_micros() as f64 / 1e6
}

/// A directive that the C library does not know stays as it is written.
pub fn strftime(format: &str, time: &DateTime) -> String {
    let (mut text, mut rest) = (String::new(), format);
    while let Some(start) = rest.find('%') {
        text.push_str(&rest[..start]);
        let directive = &rest[start..];
        rest = &directive[1..];
        let flag = take_one_of(&mut rest, "-_0^:");
        take_one_of(&mut rest, "EO");
        let letter = rest.chars().next();
        rest = &rest[letter.map_or(0, char::len_utf8)..];
        let field = letter.and_then(|letter| time_field(flag, letter, time));
        text.push_str(field.as_deref().unwrap_or(&directive[..directive.len() - rest.len()]));
    }
    text + rest
}

fn time_field(flag: Option<char>, letter: char, time: &DateTime) -> Option<String> {
    let offset = time.offset.map(|offset| offset.to_string()).unwrap_or_default();
    let field = match letter {
        'f' => format!("{:06}", time.microsecond()),
        's' => (timestamp(time).floor() as i64).to_string(),
        'z' if flag == Some(':') => offset,
        'z' => offset.replace(':', ""),
        'Z' if time.offset.is_none() => String::new(),
        'Z' => format!("UTC{}", offset.trim_end_matches("+00:00")),
        'Y' if flag.is_none() => time.local.year().to_string(),
        _ if "aAbBcCdDeFgGhHIjklmMnpPrRStTuUVwWxXyY%".contains(letter) && flag != Some(':') => {
            let padding = flag.filter(|flag| *flag != '^' && "CdegGHIjklmMSuUVwWyY".contains(letter));
            let mut field = String::new();
            write!(
                field,
                "{}",
                time.local.format(&['%'].into_iter().chain(padding).chain([letter]).collect::<String>())
            )
            .ok()?;
            field
        }
        _ => return None,
    };
    Some(if flag == Some('^') { field.to_uppercase() } else { field })
}

fn shift(moment: &Value, microseconds: i128) -> Result<Value> {
    let time = as_datetime(moment).ok_or_else(out_of_range)?;
    let span = chrono::TimeDelta::microseconds(i64::try_from(microseconds).map_err(|_| out_of_range())?);
    let local = time
        .local
        .checked_add_signed(span)
        .filter(|local| (1..=9999).contains(&local.year()))
        .ok_or_else(out_of_range)?;
    Ok(if let Value::Date(_) = moment {
        Value::Date(local.date())
    } else {
        Value::DateTime(DateTime { local, ..time })
    })
}

fn scale(operator: Operator, microseconds: i128, factor: &Value) -> Option<Result<Value>> {
    Some(numbers::arithmetic(operator, &microseconds.into(), factor)?.and_then(|scaled| match scaled {
        Value::Int(whole) => TimeDelta::value(whole),
        other => TimeDelta::value(other.to_float().unwrap_or(f64::MAX).round_ties_even() as i128),
    }))
}

/// `None` unless this is arithmetic on times that Python has.
pub fn arithmetic(operator: Operator, left: &Value, right: &Value) -> Option<Result<Value>> {
    use Operator::{Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
    let span = |value| data::downcast::<TimeDelta>(value).map(|span| span.microseconds);
    match (operator, span(left), span(right)) {
        (Add | Subtract | Remainder, Some(left), Some(right)) => scale(operator, left, &right.into()),
        (Divide | FloorDivide, Some(left), Some(right)) => numbers::arithmetic(operator, &left.into(), &right.into()),
        (Multiply | Divide | FloorDivide, Some(span), None) => scale(operator, span, right),
        (Multiply, None, Some(span)) => scale(operator, span, left),
        (Add, Some(span), None) => as_datetime(right).map(|_| shift(right, span)),
        (Add, None, Some(span)) => as_datetime(left).map(|_| shift(left, span)),
        (Subtract, None, Some(span)) if matches!(left, Value::Date(_)) => {
            Some(shift(left, -span.div_euclid(DAY) * DAY))
        }
        (Subtract, None, Some(span)) => as_datetime(left).map(|_| shift(left, -span)),
        (Subtract, None, None) if left.type_name() == right.type_name() => {
            let (left, right) = (as_datetime(left)?, as_datetime(right)?);
            if left.offset.is_some() != right.offset.is_some() {
                return Some(Err(Diagnostic::new("can't subtract offset-naive and offset-aware datetimes")));
            }
            Some(TimeDelta::value((left.instant() - right.instant()).num_microseconds()?.into()))
        }
        _ => None,
    }
}
