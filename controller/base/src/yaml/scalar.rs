//! What an unquoted scalar means in YAML 1.1, as PyYAML reads it.

use chrono::{FixedOffset, NaiveDate, NaiveTime};

use crate::value::{DateTime, Value};

/// The value of a plain scalar. Text stays inert.
pub fn resolve_plain(text: &str) -> Value {
    typed(text).unwrap_or_else(|| text.into())
}

/// `None` if the scalar is just text.
pub(super) fn typed(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::None),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        _ if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) => None,
        _ => integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float)).or_else(|| timestamp(text)),
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn are_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|c| c == '_' || c.is_digit(radix))
}

fn whole(digits: &str, radix: u32) -> Option<i128> {
    if are_digits(digits, radix) { i128::from_str_radix(&digits.replace('_', ""), radix).ok() } else { None }
}

fn sexagesimal(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = whole(places.next().filter(|first| !first.starts_with('_'))?, 10)?;
    places.try_fold(first, |sum, place| {
        let place = whole(Some(place).filter(|place| place.len() <= 2 && !place.contains('_'))?, 10)?;
        sum.checked_mul(60)?.checked_add(Some(place).filter(|place| *place < 60)?)
    })
}

pub(super) fn integer(text: &str) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    let magnitude = match digits.as_bytes() {
        [b'0', b'b', ..] => whole(&digits[2..], 2),
        [b'0', b'x', ..] => whole(&digits[2..], 16),
        [b'0', ..] => whole(digits, 8),
        _ => sexagesimal(digits),
    }?;
    Some(if negative { -magnitude } else { magnitude })
}

pub(super) fn float(text: &str) -> Option<f64> {
    let (negative, unsigned) = split_sign(text);
    let magnitude = match unsigned.split_once('.')? {
        ("", "inf" | "Inf" | "INF") => f64::INFINITY,
        ("", _) if unsigned != text => return None,
        ("", "nan" | "NaN" | "NAN") => f64::NAN,
        (before, fraction) if before.contains(':') && are_digits(fraction, 10) => {
            sexagesimal(before)? as f64 + format!("0.{fraction}").replace('_', "").parse::<f64>().ok()?
        }
        (before, after) => {
            let (fraction, exponent) = after.split_once(['e', 'E']).unwrap_or((after, "+0"));
            let leading = if before.is_empty() { fraction } else { before };
            let well_formed = leading.starts_with(|c: char| c.is_ascii_digit())
                && are_digits(before, 10)
                && are_digits(fraction, 10)
                && exponent.strip_prefix(['+', '-']).is_some_and(|digits| digits.bytes().all(|b| b.is_ascii_digit()));
            if !well_formed {
                return None;
            }
            unsigned.replace('_', "").parse().ok()?
        }
    };
    Some(if negative { -magnitude } else { magnitude })
}

/// Takes between `least` and `most` digits off the front.
fn take_number(text: &mut &str, least: usize, most: usize) -> Option<u32> {
    let length = text.bytes().take(most).take_while(u8::is_ascii_digit).count();
    let (digits, rest) = text.split_at(length);
    *text = rest;
    if length >= least { digits.parse().ok() } else { None }
}

fn take_after(text: &mut &str, separator: char, least: usize) -> Option<u32> {
    *text = text.strip_prefix(separator)?;
    take_number(text, least, 2)
}

pub(super) fn timestamp(text: &str) -> Option<Value> {
    let mut rest = text;
    let year = take_number(&mut rest, 4, 4)? as i32;
    let date = NaiveDate::from_ymd_opt(year, take_after(&mut rest, '-', 1)?, take_after(&mut rest, '-', 1)?)?;
    if rest.is_empty() {
        return (text.len() == "2000-01-01".len()).then_some(Value::Date(date));
    }
    let blanks = [' ', '\t'];
    rest = rest.strip_prefix(['T', 't']).or_else(|| Some(rest.strip_prefix(blanks)?.trim_start_matches(blanks)))?;
    let hour = take_number(&mut rest, 1, 2)?;
    let (minute, second) = (take_after(&mut rest, ':', 2)?, take_after(&mut rest, ':', 2)?);
    let mut microsecond = 0;
    if let Some(fraction) = rest.strip_prefix('.') {
        rest = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
        microsecond = format!("{:0<6.6}", &fraction[..fraction.len() - rest.len()]).parse().ok()?;
    }
    let offset = match rest.trim_start_matches(blanks) {
        "" => None,
        "Z" => FixedOffset::east_opt(0),
        zone => {
            let mut rest = zone.strip_prefix(['+', '-'])?;
            let hours = take_number(&mut rest, 1, 2)?;
            let minutes = if rest.is_empty() { 0 } else { take_after(&mut rest, ':', 2)? };
            if !rest.is_empty() {
                return None;
            }
            let seconds = (hours * 3600 + minutes * 60) as i32;
            Some(FixedOffset::east_opt(if zone.starts_with('-') { -seconds } else { seconds })?)
        }
    };
    let local = date.and_time(NaiveTime::from_hms_micro_opt(hour, minute, second, microsecond)?);
    Some(Value::DateTime(DateTime::new(local, offset)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn near_misses_stay_text() {
        for text in ["y", "yEs", "0o17", "089", "8080:80", "0:30", "1e3", "1.5e3", "1.2.3", "2019-3-7", "-.5", "+", "."]
        {
            assert_eq!(resolve_plain(text).as_str(), Some(text));
        }
    }

    proptest! {

        #[test]
        fn every_base_gives_the_number_back(number in 60u32.., sign in "[+-]?") {
            let expected = if sign == "-" { -i128::from(number) } else { number.into() };
            let base_60 = format!("{}:{:02}", number / 60, number % 60);
            for digits in [format!("{number}"), format!("0{number:o}"), format!("0x{number:X}"), format!("0b{number:b}"), base_60] {
                prop_assert_eq!(resolve_plain(&format!("{sign}{digits}")).repr(), expected.to_string());
            }
        }

        #[test]
        fn an_exponent_needs_a_point_and_a_sign(digits in "[1-9][0-9]{0,4}", exponent in 0..30) {
            let is_float = |text: String| matches!(resolve_plain(&text), Value::Float(_));
            let found = [".e+", ".5e-", "e+", ".5e"].map(|middle| is_float(format!("{digits}{middle}{exponent}")));
            prop_assert_eq!(found, [true, true, false, false]);
        }

        #[test]
        fn text_is_never_altered(text in "[-+.0-9_:exbTZ é]{0,24}") {
            prop_assert!(resolve_plain(&text).as_str().is_none_or(|kept| kept == text));
        }
    }
}
