//! `strftime`. As in Python, the C library does all but the fields that it knows nothing of.

use std::ffi::CString;

use base::value::DateTime;
use chrono::{Datelike, Timelike};

use super::datetime::timestamp;

pub fn strftime(format: &str, time: &DateTime) -> String {
    let parts: Vec<String> = with_own_fields(format, time).split('\0').map(|part| by_c_library(part, time)).collect();
    parts.join("\0")
}

fn with_own_fields(format: &str, time: &DateTime) -> String {
    let offset = time.offset.map(|offset| offset.to_string()).unwrap_or_default();
    let (mut text, mut rest) = (String::new(), format);
    while let Some((before, after)) = rest.split_once('%') {
        let length = if after.starts_with(":z") { 2 } else { after.chars().next().map_or(0, char::len_utf8) };
        let (directive, tail) = after.split_at(length);
        text += before;
        text += &match directive {
            "f" => format!("{:06}", time.microsecond()),
            "s" => (timestamp(time).floor() as i64).to_string(),
            ":z" => offset.clone(),
            "z" => offset.replace(':', ""),
            "Z" if time.offset.is_none() => String::new(),
            "Z" => format!("UTC{}", offset.trim_end_matches("+00:00")),
            other => format!("%{other}"),
        };
        rest = tail;
    }
    text + rest
}

fn by_c_library(format: &str, time: &DateTime) -> String {
    let Ok(format) = CString::new(format) else { return String::new() };
    let at = time.local;
    // SAFETY: `tm` is plain data, in which a null zone name is allowed.
    let mut fields: libc::tm = unsafe { std::mem::zeroed() };
    [fields.tm_sec, fields.tm_min, fields.tm_hour] = [at.second(), at.minute(), at.hour()].map(|it| it as i32);
    [fields.tm_mday, fields.tm_mon, fields.tm_yday] = [at.day(), at.month0(), at.ordinal0()].map(|it| it as i32);
    fields.tm_wday = at.weekday().num_days_from_sunday() as i32;
    (fields.tm_year, fields.tm_isdst) = (at.year() - 1900, -1);
    // A result that does not fit looks like an empty one. Python, too, gives up on one of absurd width.
    let mut buffer = vec![0_u8; 1024];
    loop {
        // SAFETY: the buffer comes with its length, and the format ends in a zero byte.
        let length = unsafe { libc::strftime(buffer.as_mut_ptr().cast(), buffer.len(), format.as_ptr(), &fields) };
        if length > 0 || buffer.len() >= (256 * format.count_bytes()).min(64 << 20) {
            return String::from_utf8_lossy(&buffer[..length]).into();
        }
        buffer.resize(2 * buffer.len(), 0);
    }
}

/// What the controller's time zone is called at that time, such as `CEST`.
pub fn zone_name(timestamp: i64) -> Option<String> {
    // SAFETY: `tm` is plain data, and its zone name is null or a C string that the library keeps.
    unsafe {
        let mut fields: libc::tm = std::mem::zeroed();
        let name = libc::localtime_r(&timestamp, &mut fields).as_ref()?.tm_zone;
        (!name.is_null()).then(|| std::ffi::CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}
