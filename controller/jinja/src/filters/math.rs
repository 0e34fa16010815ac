//! Filters on numbers and sizes.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use num_traits::Signed;

use crate::call::FunctionCall;
use crate::data;
use crate::data::objects::Blank;
use crate::data::timedelta::TimeDelta;
use crate::plugins::{Function, on_data, on_lazy};
use crate::stdlib::numbers;
use crate::stdlib::operators;

pub const FILTERS: &[Function] = &[
    on_lazy("int", int),
    on_lazy("float", |input, call| {
        Blank::refuse(&input)?;
        Ok(float(&input).map_or(call.bind(["default?"])?[0].or(0.0), Value::Float))
    }),
    on_data("abs", abs),
    on_data("round", round),
    on_data("log", log),
    on_data("pow", pow),
    on_data("root", root),
    on_data("filesizeformat", filesizeformat),
    on_data("human_readable", human_readable),
    on_data("human_to_bytes", human_to_bytes),
];

/// Each letter stands for the next power of 1024.
const UNITS: &str = "BKMGTPEZY";

/// Python's `float()`.
pub fn float(value: &Value) -> Option<f64> {
    data::as_text(value).map_or_else(|| numbers::as_float(value), |text| numbers::parse_float(text))
}

fn int(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [default, base] = call.bind(["default?", "base?"])?;
    Blank::refuse(&input)?;
    let base = u32::try_from(base.int_or(10)?).unwrap_or(1);
    let exact = match (&input, data::as_text(&input)) {
        (Value::Int(_), _) => return Ok(input),
        (_, Some(text)) => numbers::parse_int(text, base),
        _ => numbers::as_big(&input).map(Value::from),
    };
    if let Value::Float(number) = input
        && number.is_infinite()
    {
        return numbers::truncate(number);
    }
    Ok(exact.or_else(|| numbers::truncate(float(&input)?).ok()).unwrap_or_else(|| default.or(0)))
}

fn abs(input: Value, _: &mut FunctionCall) -> Result<Value> {
    match (&input, numbers::as_big(&input), data::downcast::<TimeDelta>(&input)) {
        (Value::Float(number), ..) => Ok(number.abs().into()),
        (_, Some(whole), _) => Ok(whole.abs().into()),
        (.., Some(span)) if span.microseconds < 0 => operators::negate(&input),
        (.., Some(_)) => Ok(input),
        _ => Err(Diagnostic::new(format!("bad operand type for abs(): '{}'", input.type_name()))),
    }
}

fn round(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [precision, method] = call.bind(["precision?", "method?"])?;
    let refuse = || {
        Diagnostic::new(format!("type {} doesn't define __round__ method", input.type_name()))
            .hint("Add '| float' before it.")
    };
    let (digits, size) = (precision.int_or(0)?, numbers::as_float(&input).ok_or_else(refuse)?);
    let scale = 10_f64.powi(digits.clamp(-300, 300) as i32);
    Ok(match (method.str_or("common")?, numbers::as_big(&input)) {
        ("common", Some(whole)) => numbers::round_int(whole, digits).into(),
        ("common", None) if precision.passed().is_some_and(Value::is_none) => {
            numbers::truncate(size.round_ties_even())?
        }
        ("common", None) => numbers::round_float(size, digits).into(),
        // Adding zero turns -0.0 into 0.0, since Python goes by way of an integer.
        ("ceil", _) => ((size * scale).ceil() / scale + 0.0).into(),
        ("floor", _) => ((size * scale).floor() / scale + 0.0).into(),
        _ => return Err(Diagnostic::new("method must be common, ceil or floor")),
    })
}

fn number(filter: &str, value: &Value) -> Result<f64> {
    let refuse = || {
        Diagnostic::new(format!(
            "{filter}() can only be used on numbers: must be real number, not {}",
            value.type_name()
        ))
    };
    numbers::as_float(value).ok_or_else(refuse)
}

fn real(result: f64) -> Result<Value> {
    if result.is_finite() { Ok(result.into()) } else { Err(Diagnostic::new("math domain error")) }
}

fn pow(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let base = number("pow", &input)?;
    match base.powf(number("pow", &call.bind(["y"])?[0].value())?) {
        power if power.is_infinite() && base != 0.0 => Err(Diagnostic::new("math range error")),
        power => real(power),
    }
}

fn division_by_zero() -> Result<Value> {
    Err(Diagnostic::new("float division by zero"))
}

fn log(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let (size, base) = (number("log", &input)?, number("log", &call.bind(["base?"])?[0].or(std::f64::consts::E))?);
    if base == 1.0 {
        return division_by_zero();
    }
    real(if base == 10.0 {
        size.log10()
    } else if base > 0.0 {
        size.ln() / base.ln()
    } else {
        f64::NAN
    })
}

fn root(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let (size, [base]) = (number("root", &input)?, call.bind(["base?"])?);
    let refuse = |error: Diagnostic| error.context("root() can only be used on numbers");
    match strict_float(&base.or(2)).map_err(refuse)? {
        0.0 => division_by_zero(),
        2.0 => real(size.sqrt()).map_err(refuse),
        base => real(size.powf(1.0 / base)).map_err(refuse),
    }
}

fn strict_float(value: &Value) -> Result<f64> {
    float(value).ok_or_else(|| {
        Diagnostic::new(match value.type_name() {
            "str" => format!("could not convert string to float: {}", value.hidden().repr()),
            other => format!("float() argument must be a string or a real number, not '{other}'"),
        })
    })
}

fn filesizeformat(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [binary] = call.bind(["binary?"])?;
    let size = strict_float(&input)?;
    let base: f64 = if binary.flag() { 1024.0 } else { 1000.0 };
    if size < base {
        return Ok(format!("{} Byte{}", numbers::truncate(size)?, if size == 1.0 { "" } else { "s" }).into());
    }
    let power = (1..8).find(|power| size < base.powi(power + 1)).unwrap_or(8);
    let letter = if power == 1 && !binary.flag() { "k" } else { &UNITS[power as usize..][..1] };
    Ok(format!("{:.1} {letter}{}B", base * size / base.powi(power + 1), if binary.flag() { "i" } else { "" }).into())
}

fn human_readable(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [is_bits, unit] = call.bind(["isbits?", "unit?"])?;
    let refuse = || {
        Diagnostic::new(format!("'>=' not supported between instances of '{}' and 'int'", input.type_name()))
            .context("human_readable() failed on bad input")
            .hint("Convert it with '| int'.")
    };
    let size = numbers::as_float(&input).ok_or_else(refuse)?;
    let power = match unit.optional_str()?.and_then(|unit| unit.chars().next()) {
        Some(letter) => UNITS.find(letter.to_ascii_uppercase()),
        None => (0..UNITS.len()).rfind(|power| size >= 1024_f64.powi(*power as i32)),
    };
    let suffix = match (power.unwrap_or(0), is_bits.flag()) {
        (0, true) => "bits".into(),
        (0, false) => "Bytes".into(),
        (power, is_bits) => format!("{}{}", &UNITS[power..][..1], if is_bits { 'b' } else { 'B' }),
    };
    Ok(format!("{:.2} {suffix}", size / 1024_f64.powi(power.unwrap_or(0) as i32)).into())
}

fn human_to_bytes(input: Value, call: &mut FunctionCall) -> Result<Value> {
    const PREFIXES: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"];
    let ([default_unit, is_bits], text) = (call.bind(["default_unit?", "isbits?"])?, data::text(&input)?);
    let refuse =
        |why: &str| Diagnostic::new(format!("human_to_bytes() can't interpret the input: human_to_bytes() {why}"));
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
    let size: f64 = digits
        .parse()
        .ok()
        .filter(|_| !digits.ends_with('.') && unit.trim().chars().all(|letter| letter.is_ascii_alphabetic()))
        .ok_or_else(|| refuse(&format!("can't interpret following string: {text}")))?;
    let unit = Some(unit.trim()).filter(|unit| !unit.is_empty()).unwrap_or(default_unit.str_or("B")?);
    let (short, long) = if is_bits.flag() { ('b', "bit") } else { ('B', "byte") };
    let fits = |(power, letter): &(usize, char)| {
        unit.eq_ignore_ascii_case(&letter.to_string())
            || *power > 0 && unit == format!("{letter}{short}")
            || unit.eq_ignore_ascii_case(&[PREFIXES[*power], long].concat())
    };
    let unknown =
        || match unit.chars().next().map(|letter| letter.to_ascii_uppercase()).filter(|letter| UNITS.contains(*letter))
        {
            Some('B') => {
                refuse(&format!("failed to convert {text}. Value is not a valid string (expect {short} or {long})"))
            }
            Some(letter) => refuse(&format!(
                "failed to convert {text}. Value is not a valid string (expect {letter}{short} or {letter})"
            )),
            None => refuse(&format!(
                "failed to convert {text} (unit = {unit}). The suffix must be one of Y, Z, E, P, T, G, M, K, B"
            )),
        };
    let (power, _) = UNITS.char_indices().find(fits).ok_or_else(unknown)?;
    numbers::truncate((size * 1024_f64.powi(power as i32)).round_ties_even())
}
