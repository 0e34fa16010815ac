//! Python's dates, times and time spans: their arithmetic and their text.

use base::diagnostic::{Diagnostic, Result};
use base::value::{DateTime, Value};
use chrono::{Datelike, FixedOffset, Local, NaiveDate, NaiveDateTime, NaiveTime, TimeZone, Utc};

use super::numbers;
use crate::data;
use crate::data::timedelta::{DAY, TimeDelta, out_of_range};
use crate::operator::Operator;

/// A date counts as its midnight.
pub fn as_datetime(value: &Value) -> Option<DateTime> {
    match value {
        Value::Date(date) => Some(DateTime::new(date.and_time(NaiveTime::MIN), None)),
        Value::DateTime(time) => Some(*time),
        _ => None,
    }
}

pub fn assemble(
    [year, month, day, hour, minute, second, microsecond]: [u32; 7],
    offset: Option<FixedOffset>,
) -> Result<DateTime> {
    let date = NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| (1..=9999).contains(&year));
    let date = date.ok_or_else(|| Diagnostic::new("day is out of range for month"))?;
    let local = date.and_hms_micro_opt(hour, minute, second, microsecond).filter(|_| microsecond < 1_000_000);
    Ok(DateTime::new(local.ok_or_else(|| Diagnostic::new("the time of day is out of range"))?, offset))
}

pub fn now(utc: bool) -> DateTime {
    if utc { DateTime::new(Utc::now().naive_utc(), None) } else { on_local_clock(Utc::now().naive_utc()) }
}

/// In UTC, or else on the local clock and without a zone.
pub fn from_timestamp(seconds: f64, utc: bool) -> Result<DateTime> {
    let time = chrono::DateTime::from_timestamp_micros((seconds * 1e6).round_ties_even() as i64);
    let time = time.filter(|time| (1..=9999).contains(&time.year()) && !seconds.is_nan()).ok_or_else(out_of_range)?;
    if utc {
        return Ok(DateTime::new(time.naive_utc(), Some(*time.fixed_offset().offset())));
    }
    Ok(on_local_clock(time.naive_utc()))
}

fn on_local_clock(instant: NaiveDateTime) -> DateTime {
    let first = DateTime::new(Local.from_utc_datetime(&instant).naive_local(), None);
    DateTime { is_repeated: with_zone(&first).instant() != instant, ..first }
}

/// A time without a zone is local time. One that the clocks skip or show twice goes by the offset before the change.
pub fn with_zone(time: &DateTime) -> DateTime {
    let local_offset = || {
        let day = chrono::TimeDelta::days(1);
        let [before, after] = [time.local - day, time.local + day].map(|at| Local.offset_from_utc_datetime(&at));
        let fits = |offset: FixedOffset| Local.offset_from_utc_datetime(&(time.local - offset)) == offset;
        if fits(after) && (time.is_repeated || !fits(before)) { after } else { before }
    };
    DateTime { offset: Some(time.offset.unwrap_or_else(local_offset)), ..*time }
}

pub fn timestamp(time: &DateTime) -> f64 {
    with_zone(time).instant().and_utc().timestamp_micros() as f64 / 1e6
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
        Value::DateTime(DateTime::new(local, time.offset))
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
