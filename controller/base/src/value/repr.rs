//! Python's `str()` and `repr()`.

use std::fmt::{self, Write};

use chrono::{Datelike, Timelike};
use pycompat::text::{float_repr, string_repr};

use super::{DateTime, Value};

impl Value {
    pub fn repr(&self) -> String {
        Repr(self).to_string()
    }
}

impl DateTime {
    /// Python's `isoformat`.
    pub fn iso_format(&self, separator: char) -> String {
        let mut text = format!("{}{separator}{}", self.local.date(), self.local.format("%H:%M:%S"));
        if self.microsecond() > 0 {
            _ = write!(text, ".{:06}", self.microsecond());
        }
        if let Some(offset) = self.offset {
            _ = write!(text, "{offset}");
        }
        text
    }

    pub fn microsecond(&self) -> u32 {
        self.local.nanosecond() / 1000
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Str(text) => out.write_str(text),
            Self::Date(date) => write!(out, "{date}"),
            Self::DateTime(time) => out.write_str(&time.iso_format(' ')),
            _ => Repr(self).fmt(out),
        }
    }
}

struct Repr<'a>(&'a Value);

impl fmt::Display for Repr<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            Value::None => out.write_str("None"),
            Value::Bool(flag) => out.write_str(if *flag { "True" } else { "False" }),
            Value::Int(number) => write!(out, "{number}"),
            Value::BigInt(number) => write!(out, "{number}"),
            Value::Float(number) => out.write_str(&float_repr(*number)),
            Value::Str(text) => out.write_str(&string_repr(text)),
            Value::Bytes(bytes) => write_bytes(out, bytes),
            Value::List(items) => write_items(out, "[", items, "]"),
            Value::Tuple(items) => write_items(out, "(", items, if items.len() == 1 { ",)" } else { ")" }),
            Value::Map(map) => {
                out.write_char('{')?;
                for (index, (key, value)) in map.iter().enumerate() {
                    write!(out, "{}{}: {}", if index > 0 { ", " } else { "" }, Repr(key), Repr(value))?;
                }
                out.write_char('}')
            }
            Value::Date(date) => write!(out, "datetime.date({}, {}, {})", date.year(), date.month(), date.day()),
            Value::DateTime(time) => write_datetime(out, time),
            Value::Vaulted(_) => out.write_str("<vaulted>"),
            Value::Undefined(error) => write!(out, "<< error - {} >>", error.cause()),
            Value::Omit => out.write_str("<<Omit>>"),
            Value::Object(object) => out.write_str(&object.repr()),
        }
    }
}

fn write_items(out: &mut fmt::Formatter, open: &str, items: &[Value], close: &str) -> fmt::Result {
    out.write_str(open)?;
    for (index, item) in items.iter().enumerate() {
        write!(out, "{}{}", if index > 0 { ", " } else { "" }, Repr(item))?;
    }
    out.write_str(close)
}

fn write_bytes(out: &mut fmt::Formatter, bytes: &[u8]) -> fmt::Result {
    let quote = if bytes.contains(&b'\'') && !bytes.contains(&b'"') { b'"' } else { b'\'' };
    write!(out, "b{}", char::from(quote))?;
    for &byte in bytes {
        match byte {
            b'"' | b'\'' if byte != quote => out.write_char(char::from(byte))?,
            _ => write!(out, "{}", byte.escape_ascii())?,
        }
    }
    out.write_char(char::from(quote))
}

fn write_datetime(out: &mut fmt::Formatter, time: &DateTime) -> fmt::Result {
    let at = time.local;
    write!(out, "datetime.datetime({}, {}, {}, {}, {}", at.year(), at.month(), at.day(), at.hour(), at.minute())?;
    match (at.second(), time.microsecond()) {
        (0, 0) => {}
        (second, 0) => write!(out, ", {second}")?,
        (second, microsecond) => write!(out, ", {second}, {microsecond}")?,
    }
    match time.offset.map(|offset| offset.local_minus_utc()) {
        None => {}
        Some(0) => out.write_str(", tzinfo=datetime.timezone.utc")?,
        Some(east @ 1..) => write!(out, ", tzinfo=datetime.timezone(datetime.timedelta(seconds={east}))")?,
        Some(west) => write!(out, ", tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds={}))", 86400 + west)?,
    }
    out.write_char(')')
}
