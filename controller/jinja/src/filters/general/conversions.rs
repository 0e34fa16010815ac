//! Filters that query, parse and generate text.

use base::config::lines;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use num_bigint::BigInt;
use pycompat::config_parser::{DEFAULT_SECTION, Dialect};

use crate::call::FunctionCall;
use crate::filters::digests::to_bytes;
use crate::filters::string_input;
use crate::plugins::{Function, on_data, on_lazy};
use crate::stdlib::numbers;
use crate::stdlib::random::Random;
use crate::tracking;
use crate::{data, jmespath};

/// These were part of Ansible once, and keep their short names.
pub const REDIRECTED_FILTERS: &[Function] = &[
    on_lazy("json_query", |input, call| jmespath::search(call.bind(["expr"])?[0].str()?, &input)),
    on_data("random_mac", random_mac),
];

pub const FILTERS: &[Function] = &[
    on_data("crc32", crc32),
    on_data("from_csv", from_csv),
    on_data("from_ini", from_ini),
    on_data("to_ini", to_ini),
    on_data("to_time_unit", |input, call| {
        let unit = call.next_or_keyword("unit").or("ms");
        to_time_unit(&input, call, string_input(&unit)?)
    }),
    on_data("to_milliseconds", |input, call| to_time_unit(&input, call, "ms")),
    on_data("to_seconds", |input, call| to_time_unit(&input, call, "s")),
    on_data("to_minutes", |input, call| to_time_unit(&input, call, "m")),
    on_data("to_hours", |input, call| to_time_unit(&input, call, "h")),
    on_data("to_days", |input, call| to_time_unit(&input, call, "d")),
    on_data("to_weeks", |input, call| to_time_unit(&input, call, "w")),
    on_data("to_months", |input, call| to_time_unit(&input, call, "mo")),
    on_data("to_years", |input, call| to_time_unit(&input, call, "y")),
];

fn random_mac(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let ([seed], prefix) = (call.bind(["seed?"])?, string_input(&input)?.to_lowercase());
    let given: Vec<&str> = prefix.split(':').collect();
    if given.len() > 5 || !given.iter().all(|byte| byte.len() == 2 && hex::decode(byte).is_ok()) {
        return Err(Diagnostic::new(format!(
            "Invalid value ({prefix}) for random_mac: expected 1 to 5 bytes such as 52:54:00"
        )));
    }
    // Always ten digits, of which the first are used.
    let (lowest, limit) = (1_u64 << 36, 1_u64 << 40);
    let digits = (Random::new(seed.given())?.below(&BigInt::from(limit - lowest))? + lowest).to_str_radix(16);
    Ok((0..6 - given.len())
        .fold(prefix.clone(), |address, byte| format!("{address}:{}", &digits[2 * byte..][..2]))
        .into())
}

fn crc32(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let mut checksum = flate2::Crc::new();
    checksum.update(&string_input(&input).and_then(|_| to_bytes(&input))?);
    Ok(format!("{:x}", checksum.sum()).into())
}

fn from_csv(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [dialect, names, delimiter, skips_space, strict] =
        call.bind(["dialect?", "fieldnames?", "delimiter?", "skipinitialspace?", "strict?"])?;
    let usual = match dialect.str_or("excel")? {
        _ if strict.flag() => return Err(Diagnostic::new("errand does not support the option 'strict'")),
        "excel" | "unix" => ",",
        "excel-tab" => "\t",
        other => return Err(Diagnostic::new(format!("Dialect '{other}' is not supported"))),
    };
    let [delimiter] = delimiter.str_or(usual)?.as_bytes() else {
        return Err(Diagnostic::new("the delimiter must be one ASCII character"));
    };
    let mut text = string_input(&input)?.trim_start_matches('\u{feff}').as_bytes().to_vec();
    let (mut is_quoted, mut starts_field) = (false, true);
    text.retain(|byte| {
        let is_skipped = skips_space.flag() && starts_field && *byte == b' ';
        is_quoted ^= *byte == b'"';
        starts_field = is_skipped || !is_quoted && (byte == delimiter || *byte == b'\n');
        !is_skipped
    });
    let reader =
        csv::ReaderBuilder::new().delimiter(*delimiter).has_headers(false).flexible(true).from_reader(&text[..]);
    let cells = |row: csv::Result<csv::StringRecord>| {
        tracking::check_memory()?;
        Ok(row.map_err(|error| Diagnostic::new(error.to_string()))?.iter().map(Value::from).collect())
    };
    let mut rows = reader.into_records().map(cells).collect::<Result<Vec<Vec<Value>>>>()?.into_iter();
    let names = match names.given() {
        Some(names) => data::items(names)?.iter().map(data::hashable).collect::<Result<_>>()?,
        None => rows.next().unwrap_or_default(),
    };
    let record = |row: Vec<Value>| {
        let extra =
            row.get(names.len()..).filter(|extra| !extra.is_empty()).map(|extra| (Value::None, extra.to_vec().into()));
        names.iter().cloned().zip(row.into_iter().chain(std::iter::repeat(Value::None))).chain(extra).collect::<Map>()
    };
    rows.map(|row| tracking::check_memory().map(|()| record(row))).collect()
}

fn from_ini(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let dialect = Dialect { keeps_case: true, allows_bare_keys: false };
    let sections = dialect.parse(lines(string_input(&input)?)).map_err(|error| Diagnostic::new(error.to_string()))?;
    let defaults = sections.complete(DEFAULT_SECTION).filter(|entries| !entries.is_empty());
    let present = defaults.map(|entries| (DEFAULT_SECTION, entries)).into_iter().chain(sections.ordinary());
    Ok(Value::Map(present.map(|(name, entries)| (name, entries.into_iter().collect::<Map>())).collect()))
}

fn to_ini(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let equals = if call.keyword("no_extra_spaces").flag() { "=" } else { " = " };
    let refuse = || Diagnostic::new("expected a mapping of sections, each a mapping, and at least one");
    let mut sections: Vec<_> =
        input.as_map().filter(|sections| !sections.is_empty()).ok_or_else(refuse)?.iter().collect();
    sections.sort_by_key(|(name, _)| name.as_str() != Some(DEFAULT_SECTION));
    let section = |(name, entries): (&Value, &Value)| {
        let line =
            |(key, value): (&Value, &Value)| format!("{key}{equals}{}\n", value.to_string().replace('\n', "\n\t"));
        Ok(format!("[{name}]\n{}", entries.as_map().ok_or_else(refuse)?.iter().map(line).collect::<String>()))
    };
    Ok(sections.into_iter().map(section).collect::<Result<Vec<_>>>()?.join("\n").into())
}

fn to_time_unit(input: &Value, call: &mut FunctionCall, unit: &str) -> Result<Value> {
    const DAY: f64 = 86_400_000.0;
    let (year, month) = (call.keyword("year").int_or(365)? as f64, call.keyword("month").int_or(30)? as f64);
    let milliseconds = |unit: &str| match unit.strip_suffix('s').filter(|singular| singular.len() > 1).unwrap_or(unit) {
        "ms" | "msec" | "msecond" | "millisecond" => Some(1.0),
        "s" | "sec" | "second" => Some(1000.0),
        "m" | "min" | "minute" => Some(60_000.0),
        "h" | "hour" => Some(3_600_000.0),
        "d" | "day" => Some(DAY),
        "w" | "week" => Some(7.0 * DAY),
        "mo" | "month" => Some(month * DAY),
        "y" | "year" => Some(year * DAY),
        _ => None,
    };
    let term = |word: &str| {
        let (count, unit) = word.split_at(word.find(char::is_alphabetic)?);
        Some(count.parse::<i64>().ok()? as f64 * milliseconds(unit)?)
    };
    let text = string_input(input)?;
    let total = text.split_whitespace().map(term).sum::<Option<f64>>();
    let total =
        total.ok_or_else(|| Diagnostic::new(format!("to_time_unit() can not interpret following string: {text}")))?;
    let unit = milliseconds(unit)
        .ok_or_else(|| Diagnostic::new(format!("to_time_unit() can not convert to the following unit: {unit}")))?;
    Ok(numbers::round_float(total / unit + 0.0, 12).into())
}
