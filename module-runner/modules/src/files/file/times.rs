//! `access_time` and `modification_time`.

use chrono::format::{Parsed, StrftimeItems};
use chrono::{Local, NaiveDate, NaiveDateTime, TimeDelta};
use sdk::prelude::*;
use sdk::system::Time;
use sdk::target::step::When;

use super::Params;

pub struct Times {
    accessed: When,
    modified: When,
}

impl Times {
    pub fn wanted(params: &Params, touching: bool) -> Result<Self> {
        let when = |option, text: &Option<String>, format: &str| match text.as_deref() {
            None if touching => Ok(When::Now),
            None | Some("preserve") => Ok(When::Preserve),
            Some("now") => Ok(When::Now),
            Some(text) => strptime(text, format)
                .and_then(|moment| local_time(moment).ok_or_else(|| "year is out of range".into()))
                .map(When::At)
                .map_err(|why| {
                    failure!("Error while obtaining timestamp for time {text} using format {format}: {why}")
                        .parameter(option)
                }),
        };
        Ok(Self {
            modified: when("modification_time", &params.modification_time, &params.modification_time_format)?,
            accessed: when("access_time", &params.access_time, &params.access_time_format)?,
        })
    }

    pub fn apply(&self, target: &mut Target, path: &str) -> Result<()> {
        target.apply(step::Times { path, accessed: self.accessed, modified: self.modified }).map(drop)
    }
}

fn strptime(text: &str, format: &str) -> std::result::Result<NaiveDateTime, String> {
    let (mut parsed, items) = (Parsed::new(), format.replace(".%f", "%.f"));
    let time = match chrono::format::parse_and_remainder(&mut parsed, text, StrftimeItems::new(&items)) {
        Ok("") => moment(&parsed),
        Ok(rest) => return Err(format!("unconverted data remains: {rest}")),
        Err(_) => None,
    };
    time.ok_or_else(|| format!("time data '{text}' does not match format '{format}'"))
}

/// As in Python, what the format leaves out is that of midnight on 1 January 1900.
fn moment(parsed: &Parsed) -> Option<NaiveDateTime> {
    let partial_date = || {
        NaiveDate::from_ymd_opt(parsed.year().unwrap_or(1900), parsed.month().unwrap_or(1), parsed.day().unwrap_or(1))
    };
    let hour = parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0);
    let date = parsed.to_naive_date().ok().or_else(partial_date).filter(|_| parsed.timestamp().is_none())?;
    date.and_hms_opt(hour, parsed.minute().unwrap_or(0), parsed.second().unwrap_or(0).min(59))
}

fn local_time(moment: NaiveDateTime) -> Option<Time> {
    // A time that the clocks skip in spring counts as one hour later.
    let resolve = |moment: NaiveDateTime| moment.and_local_timezone(Local).earliest();
    let local = resolve(moment).or_else(|| resolve(moment.checked_add_signed(TimeDelta::hours(1))?))?;
    Some(Time::from_seconds(local.timestamp()))
}

#[cfg(test)]
mod tests {
    use super::strptime;

    #[test]
    fn a_format_may_leave_parts_out() {
        let parse = |text, format| strptime(text, format).map(|moment| moment.to_string());
        assert_eq!(parse("201507081200.30", "%Y%m%d%H%M.%S").unwrap(), "2015-07-08 12:00:30");
        assert_eq!(parse("2020-02", "%Y-%m").unwrap(), "2020-02-01 00:00:00");
        assert_eq!(parse("2020-02x", "%Y-%m").unwrap_err(), "unconverted data remains: x");
        assert!(parse("2021-02-29", "%Y-%m-%d").is_err());
        assert_eq!(parse("x", "%Q").unwrap_err(), "time data 'x' does not match format '%Q'");
    }
}
