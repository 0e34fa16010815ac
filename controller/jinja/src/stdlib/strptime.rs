//! Python's `datetime.strptime`.

use base::diagnostic::{Diagnostic, Result};
use base::value::DateTime;
use chrono::{Datelike, Days, FixedOffset, NaiveDate, Weekday};
use pycompat::regex::{self, Flags};
use pycompat::text::string_repr;

use super::datetime::assemble;
use crate::data::timedelta::out_of_range;

const MONTHS: &str = "january|february|march|april|may|june|july|august|september|october|november|december";
const SHORT_MONTHS: &str = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec";
const DAYS: &str = "monday|tuesday|wednesday|thursday|friday|saturday|sunday";
const SHORT_DAYS: &str = "mon|tue|wed|thu|fri|sat|sun";

fn accepted(letter: char) -> Option<&'static str> {
    Some(match letter {
        'Y' | 'G' => r"\d{4}",
        'y' => r"\d\d",
        'm' | 'I' => "1[0-2]|0?[1-9]",
        'd' => r"3[01]|[12]\d|[0 ]?[1-9]",
        'H' => r"2[0-3]|[01]?\d",
        'M' => r"[0-5]?\d",
        'S' => r"6[01]|[0-5]?\d",
        'f' => r"\d{1,6}",
        'j' => r"36[0-6]|3[0-5]\d|[0-2]?\d?\d",
        'U' | 'W' | 'V' => r"5[0-3]|[0-4]?\d",
        'w' => "[0-6]",
        'u' => "[1-7]",
        'z' => r"[+-]\d\d:?[0-5]\d(?::?[0-5]\d)?|Z",

        'p' => "am|pm",
        'B' => MONTHS,
        'b' => SHORT_MONTHS,
        'A' => DAYS,
        'a' => SHORT_DAYS,
        _ => return None,
    })
}

/// UTC's, and those of the controller's own zone in winter and in summer.
fn zone_names() -> Vec<String> {
    const HALF_A_YEAR: i64 = 183 * 86_400;
    let now = chrono::Utc::now().timestamp();
    let local = [now, now + HALF_A_YEAR].into_iter().filter_map(super::strftime::zone_name);
    ["utc".into(), "gmt".into()].into_iter().chain(local.map(|name| regex::escape(&name))).collect()
}

/// The regular expression, and the directive of each of its groups.
fn translate(format: &str, pattern: &mut String, letters: &mut Vec<char>) -> Result<()> {
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next().unwrap_or(' ')) {
            None if character.is_whitespace() && pattern.ends_with(r"\s+") => {}
            None if character.is_whitespace() => pattern.push_str(r"\s+"),
            None | Some('%') => pattern.push_str(&regex::escape(&character.to_string())),
            Some('c') => translate("%a %b %d %H:%M:%S %Y", pattern, letters)?,
            Some('x') => translate("%m/%d/%y", pattern, letters)?,
            Some('X') => translate("%H:%M:%S", pattern, letters)?,
            Some('Z') => {
                pattern.extend(["(", &zone_names().join("|"), ")"]);
                letters.push('Z');
            }
            Some(letter) => {
                let refuse = || Diagnostic::new(format!("'{letter}' is a bad directive in format '{format}'"));
                pattern.extend(["(", accepted(letter).ok_or_else(refuse)?, ")"]);
                letters.push(letter);
            }
        }
    }
    Ok(())
}

pub fn parse(text: &str, format: &str) -> Result<DateTime> {
    let (mut pattern, mut letters) = (String::new(), Vec::new());
    translate(format, &mut pattern, &mut letters)?;
    let mismatch =
        || Diagnostic::new(format!("time data {} does not match format {}", string_repr(text), string_repr(format)));
    let regex = regex::compile(&pattern, Flags { ignore_case: true, ..Flags::default() }).map_err(|_| mismatch())?;
    let found = regex.match_start(text).ok().flatten().ok_or_else(mismatch)?;
    if let Some(rest) = text.get(found.range().end..).filter(|rest| !rest.is_empty()) {
        return Err(Diagnostic::new(format!("unconverted data remains: {rest}")));
    }
    let field =
        |letter: char| found.group(letters.iter().position(|other| *other == letter)? + 1).map(str::to_lowercase);
    let number = |letter: char| field(letter)?.trim().parse::<u32>().ok();
    let among = |letter: char, names: &str| {
        field(letter).and_then(|name| names.split('|').position(|other| other == name)).map(|index| index as u32)
    };

    let year = number('Y').or(number('y').map(|year| year + if year < 69 { 2000 } else { 1900 })).unwrap_or(1900);
    let month = among('B', MONTHS).or(among('b', SHORT_MONTHS)).map(|index| index + 1).or(number('m')).unwrap_or(1);
    let weekday = among('A', DAYS).or(among('a', SHORT_DAYS)).or(number('u').or(number('w')).map(|day| (day + 6) % 7));
    let date = match (number('j'), weekday, number('G').zip(number('V')), number('W'), number('U')) {
        (Some(day), ..) => Some(nth_day(year, i64::from(day) - 1)?),
        (_, Some(day), Some((year, week)), ..) => {
            let day = Weekday::try_from(day as u8).map_err(|_| out_of_range())?;
            Some(NaiveDate::from_isoywd_opt(year as i32, week, day).ok_or_else(out_of_range)?)
        }
        (_, Some(day), _, Some(week), _) => Some(day_in_week(year, week, day, Weekday::Mon)?),
        (_, Some(day), _, _, Some(week)) => Some(day_in_week(year, week, (day + 1) % 7, Weekday::Sun)?),
        _ => None,
    };
    let [year, month, day] =
        date.map_or([year, month, number('d').unwrap_or(1)], |date| [date.year() as u32, date.month(), date.day()]);
    let afternoon = if field('p').as_deref() == Some("pm") { 12 } else { 0 };
    let hour = number('I').map(|hour| hour % 12 + afternoon).or(number('H')).unwrap_or(0);
    let microsecond = field('f').and_then(|digits| format!("{digits:0<6}").parse().ok()).unwrap_or(0);
    let offset = field('z').map(|zone| parse_offset(&zone)).transpose()?;
    assemble([year, month, day, hour, number('M').unwrap_or(0), number('S').unwrap_or(0), microsecond], offset)
}

/// Counted from 0 on the first of January.
fn nth_day(year: u32, day: i64) -> Result<NaiveDate> {
    let week_before = NaiveDate::from_ymd_opt(year as i32 - 1, 12, 25);
    week_before.and_then(|date| date.checked_add_days(Days::new((day + 7).unsigned_abs()))).ok_or_else(out_of_range)
}

/// Week 1 begins on the year's first `first_day`.
fn day_in_week(year: u32, week: u32, day: u32, first_day: Weekday) -> Result<NaiveDate> {
    let into_week = i64::from(nth_day(year, 0)?.weekday().days_since(first_day));
    let start = if week == 0 { -into_week } else { (7 - into_week) % 7 + 7 * (i64::from(week) - 1) };
    nth_day(year, start + i64::from(day))
}

fn parse_offset(zone: &str) -> Result<FixedOffset> {
    let digits: Vec<i32> = zone.chars().filter_map(|digit| digit.to_digit(10)).map(|digit| digit as i32).collect();
    let seconds: i32 = digits.iter().zip([36_000, 3600, 600, 60, 10, 1]).map(|(digit, weight)| digit * weight).sum();
    FixedOffset::east_opt(if zone.starts_with('-') { -seconds } else { seconds }).ok_or_else(out_of_range)
}
