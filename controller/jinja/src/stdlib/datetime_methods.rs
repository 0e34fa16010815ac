//! The attributes and methods of `date` and `datetime`.

use base::diagnostic::{Diagnostic, Result};
use base::value::{DateTime, Object, Value};
use base::yaml;
use chrono::{Datelike, FixedOffset, NaiveDateTime, Timelike};

use super::datetime::{self, as_datetime, assemble};
use super::strftime;
use super::{numbers, strptime};
use crate::call::FunctionCall;
use crate::callable::Method;
use crate::data::objects::{NamedTuple, TimeOfDay};
use crate::data::timedelta::{SECOND, TimeDelta, out_of_range};
use crate::{data, tracking};

const FIELDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "microsecond"];

#[derive(Debug)]
struct Zone(FixedOffset);

impl Object for Zone {
    fn type_name(&self) -> &'static str {
        "timezone"
    }

    fn repr(&self) -> String {
        if self.0.local_minus_utc() == 0 { "UTC".into() } else { format!("UTC{}", self.0) }
    }
}

fn own(receiver: &Value) -> Result<DateTime> {
    moment(receiver).ok_or_else(out_of_range)
}

fn moment(receiver: &Value) -> Option<DateTime> {
    as_datetime(receiver).or_else(|| data::downcast::<TimeOfDay>(receiver).map(|time| time.moment))
}

fn time_of_day(receiver: &Value, keeps_zone: bool) -> Result<Value> {
    let time = own(receiver)?;
    let [.., hour, minute, second, microsecond] = fields(&time);
    let moment = assemble([1900, 1, 1, hour, minute, second, microsecond], time.offset.filter(|_| keeps_zone))?;
    let text = strftime::strftime(if microsecond == 0 { "%H:%M:%S%:z" } else { "%H:%M:%S.%f%:z" }, &moment);
    Ok(data::object(TimeOfDay { moment, text: text.into() }))
}

fn time_tuple(at: NaiveDateTime, summer_time: i32) -> Value {
    let names = &["tm_year", "tm_mon", "tm_mday", "tm_hour", "tm_min", "tm_sec", "tm_wday", "tm_yday", "tm_isdst"];
    let (year, weekday) = (at.year().unsigned_abs(), at.weekday().num_days_from_monday());
    let numbers = [year, at.month(), at.day(), at.hour(), at.minute(), at.second(), weekday, at.ordinal()];
    let items = numbers.into_iter().map(|number| Value::Int(number.into())).chain([summer_time.into()]).collect();
    data::object(NamedTuple { names, items })
}

fn fields(time: &DateTime) -> [u32; 7] {
    let at = time.local;
    [at.year().unsigned_abs(), at.month(), at.day(), at.hour(), at.minute(), at.second(), time.microsecond()]
}

pub fn attribute(receiver: &Value, name: &str) -> Option<Value> {
    let time = moment(receiver)?;
    let (has_date, has_time) = (!matches!(receiver, Value::Object(_)), !matches!(receiver, Value::Date(_)));
    if name == "tzinfo" && has_time {
        return Some(time.offset.map(|offset| data::object(Zone(offset))).into());
    }
    let index =
        FIELDS.iter().position(|field| *field == name).filter(|index| if *index < 3 { has_date } else { has_time })?;
    Some(Value::Int(fields(&time)[index].into()))
}

fn zone(value: &Value) -> Result<Option<FixedOffset>> {
    match data::downcast::<Zone>(value) {
        None if !value.is_none() => Err(Diagnostic::new("tzinfo argument must be None or the tzinfo of another time")),
        zone => Ok(zone.map(|zone| zone.0)),
    }
}

fn replace(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let time = own(receiver)?;
    let offset = call.keyword("tzinfo").passed().map_or(Ok(time.offset), zone)?;
    let args = call.bind(["year?", "month?", "day?", "hour?", "minute?", "second?", "microsecond?"])?;
    let mut numbers = fields(&time);
    for (number, arg) in numbers.iter_mut().zip(args) {
        *number = u32::try_from(arg.int_or((*number).into())?).map_err(|_| out_of_range())?;
    }
    let changed = DateTime { is_repeated: time.is_repeated, ..assemble(numbers, offset)? };
    Ok(if let Value::Date(_) = receiver { Value::Date(changed.local.date()) } else { Value::DateTime(changed) })
}

fn iso_format(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let Value::DateTime(time) = receiver else { return Ok(receiver.to_string().into()) };
    let [separator, precision] = call.bind(["sep?", "timespec?"])?;
    let clock = format!("{}.{:06}", time.local.format("%H:%M:%S"), time.microsecond());
    let length = match precision.str_or("auto")? {
        "hours" => 2,
        "minutes" => 5,
        "auto" if time.microsecond() == 0 => 8,
        "seconds" => 8,
        "milliseconds" => 12,
        "auto" | "microseconds" => 15,
        _ => return Err(Diagnostic::new("Unknown timespec value")),
    };
    let offset = strftime::strftime("%:z", time);
    Ok(format!("{}{}{}{offset}", time.local.date(), separator.str_or("T")?, &clock[..length]).into())
}

fn as_time_zone(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let ([target], time) = (call.bind(["tz?"])?, datetime::with_zone(&own(receiver)?));
    let Some(offset) = zone(&target.value())? else {
        return Ok(Value::DateTime(datetime::with_zone(&datetime::from_timestamp(datetime::timestamp(&time), false)?)));
    };
    let local = time.instant().checked_add_offset(offset).ok_or_else(out_of_range)?;
    Ok(Value::DateTime(DateTime::new(local, Some(offset))))
}

fn from_timestamp(call: &mut FunctionCall, utc: bool) -> Result<Value> {
    let [seconds] = call.bind(["timestamp"])?;
    let seconds = numbers::as_float(&seconds.value()).ok_or_else(|| seconds.wrong_type("a number"))?;
    Ok(Value::DateTime(DateTime { offset: None, ..datetime::from_timestamp(seconds, utc)? }))
}

fn now(utc: bool) -> Result<Value> {
    tracking::note_impure();
    Ok(Value::DateTime(datetime::now(utc)))
}

pub fn date_method(name: &str) -> Option<Method> {
    Some(match name {
        "strftime" => |time, call| Ok(strftime::strftime(call.bind(["format"])?[0].str()?, &own(time)?).into()),
        "ctime" => |time, _| Ok(strftime::strftime("%c", &own(time)?).into()),
        "isoformat" => iso_format,
        "replace" => replace,
        "weekday" => |time, _| Ok(Value::Int(own(time)?.local.weekday().num_days_from_monday().into())),
        "isoweekday" => |time, _| Ok(Value::Int(own(time)?.local.weekday().number_from_monday().into())),
        "toordinal" => |time, _| Ok(own(time)?.local.num_days_from_ce().into()),
        "isocalendar" => |time, _| {
            let at = own(time)?.local;
            let numbers = [at.iso_week().year(), at.iso_week().week() as i32, at.weekday().number_from_monday() as i32];
            Ok(data::object(NamedTuple { names: &["year", "week", "weekday"], items: numbers.map(Value::from).into() }))
        },
        "timetuple" => |time, _| Ok(time_tuple(own(time)?.local, -1)),
        _ => return None,
    })
}

pub fn time_method(name: &str) -> Option<Method> {
    match name {
        "isoformat" => Some(|time, call| {
            call.positional.insert(0, "T".into());
            let whole = iso_format(&Value::DateTime(own(time)?), call)?.to_string();
            Ok(whole.split_once('T').map(|(_, clock)| clock).into())
        }),
        "replace" => Some(|time, call| time_of_day(&replace(time, call)?, true)),
        "strftime" | "tzname" | "utcoffset" => datetime_method(name),
        _ => None,
    }
}

pub fn datetime_method(name: &str) -> Option<Method> {
    Some(match name {
        "date" => |time, _| Ok(Value::Date(own(time)?.local.date())),
        "time" => |time, _| time_of_day(time, false),
        "timetz" => |time, _| time_of_day(time, true),
        "utctimetuple" => |time, _| Ok(time_tuple(own(time)?.instant(), 0)),
        "dst" => |_, _| Ok(Value::None),
        "timestamp" => |time, _| Ok(datetime::timestamp(&own(time)?).into()),
        "astimezone" => as_time_zone,
        "utcoffset" => |time, _| {
            own(time)?
                .offset
                .map_or(Ok(Value::None), |offset| TimeDelta::value(i128::from(offset.local_minus_utc()) * SECOND))
        },
        "tzname" => |time, _| Ok(Some(strftime::strftime("%Z", &own(time)?)).filter(|name| !name.is_empty()).into()),
        "now" | "today" => |_, _| now(false),
        "utcnow" => |_, _| now(true),
        "fromtimestamp" => |_, call| from_timestamp(call, false),
        "utcfromtimestamp" => |_, call| from_timestamp(call, true),
        "strptime" => |_, call| {
            let [text, format] = call.bind(["string", "format"])?;
            strptime::parse(text.str()?, format.str()?).map(Value::DateTime)
        },
        "fromisoformat" => |_, call| {
            let [text] = call.bind(["date_string"])?;
            let time = as_datetime(&yaml::resolve_plain(text.str()?));
            time.map(Value::DateTime)
                .ok_or_else(|| Diagnostic::new(format!("Invalid isoformat string: {}", text.value().repr())))
        },
        _ => return date_method(name),
    })
}
