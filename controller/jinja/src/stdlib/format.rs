//! `str.format`, and the layout of numbers that it shares with `%`.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use num_bigint::BigInt;
use num_traits::Signed;
use pycompat::text::float_repr;

use super::strftime;
use super::{codecs, datetime, numbers};
use crate::data::{self, access};
use crate::limits;

/// More digits than a float has.
const MAX_PRECISION: usize = 2000;

/// Python's format specification.
#[derive(Default)]
pub struct Spec {
    pub fill: Option<char>,
    pub align: Option<char>,
    pub sign: Option<char>,
    pub alternate: bool,
    pub zero: bool,
    pub width: usize,
    pub grouping: Option<char>,
    pub precision: Option<usize>,
    pub kind: Option<char>,
}

pub fn take_number(rest: &mut &str) -> Result<Option<usize>> {
    let (digits, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit()).unwrap_or(rest.len()));
    *rest = after;
    let number = (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX));
    limits::check_text(number.unwrap_or(0))?;
    Ok(number)
}

pub fn take_one_of(rest: &mut &str, choices: &str) -> Option<char> {
    let found = rest.chars().next().filter(|first| choices.contains(*first))?;
    *rest = &rest[found.len_utf8()..];
    Some(found)
}

impl Spec {
    fn parse(text: &str) -> Result<Self> {
        let (mut spec, mut rest) = (Self::default(), text);
        if let (Some(fill), Some('<' | '>' | '^' | '=')) = (text.chars().next(), text.chars().nth(1)) {
            (spec.fill, rest) = (Some(fill), &text[fill.len_utf8()..]);
        }
        spec.align = take_one_of(&mut rest, "<>^=");
        spec.sign = take_one_of(&mut rest, "+- ");
        spec.alternate = take_one_of(&mut rest, "#").is_some();
        spec.zero = take_one_of(&mut rest, "0").is_some();
        spec.width = take_number(&mut rest)?.unwrap_or(0);
        spec.grouping = take_one_of(&mut rest, ",_");
        if take_one_of(&mut rest, ".").is_some() {
            spec.precision =
                Some(take_number(&mut rest)?.ok_or_else(|| Diagnostic::new("Format specifier missing precision"))?);
        }
        spec.kind = match rest {
            "" => None,
            _ => Some(rest.parse().map_err(|_| Diagnostic::new(format!("Invalid format specifier '{text}'")))?),
        };
        Ok(spec)
    }

    fn pad(&self, prefix: &str, body: &str, default: char) -> String {
        let missing = self.width.saturating_sub(prefix.chars().count() + body.chars().count());
        let fill = |count| self.fill.unwrap_or(if self.zero { '0' } else { ' ' }).to_string().repeat(count);
        match self.align.unwrap_or(default) {
            '<' => [prefix, body, &fill(missing)].concat(),
            '^' => [&fill(missing / 2), prefix, body, &fill(missing - missing / 2)].concat(),
            '=' => [prefix, &fill(missing), body].concat(),
            _ => [&fill(missing), prefix, body].concat(),
        }
    }

    pub fn text(&self, text: &str) -> String {
        let end =
            self.precision.and_then(|precision| text.char_indices().nth(precision)).map_or(text.len(), |(end, _)| end);
        self.pad("", &text[..end], '<')
    }

    fn number(&self, is_negative: bool, radix_prefix: &str, digits: &str, tail: &str) -> String {
        let sign = if is_negative { Some('-') } else { self.sign.filter(|sign| *sign != '-') };
        let prefix = sign.into_iter().collect::<String>() + radix_prefix;
        let default = if self.zero { '=' } else { '>' };
        let Some(separator) = self.grouping else { return self.pad(&prefix, &[digits, tail].concat(), default) };
        let size = if matches!(self.kind, Some('b' | 'o' | 'x' | 'X')) { 4 } else { 3 };
        let pads_with_zeros = self.zero && self.fill.is_none() && self.align.is_none_or(|align| align == '=');
        let wanted = if pads_with_zeros { self.width.saturating_sub(prefix.len() + tail.len()) } else { 0 };
        let mut reversed = String::new();
        for (index, digit) in digits.chars().rev().chain(std::iter::repeat('0')).enumerate() {
            if index >= digits.len() && reversed.len() >= wanted {
                break;
            }
            reversed.extend((index > 0 && index % size == 0).then_some(separator).into_iter().chain([digit]));
        }
        self.pad(&prefix, &(reversed.chars().rev().collect::<String>() + tail), default)
    }

    /// The precision is the least number of digits, which only `%` allows.
    pub fn integer(&self, number: &BigInt) -> String {
        let (radix, prefix) = match self.kind {
            Some('b') => (2, "0b"),
            Some('o') => (8, "0o"),
            Some('x') => (16, "0x"),
            Some('X') => (16, "0X"),
            _ => (10, ""),
        };
        let digits = number.abs().to_str_radix(radix);
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        let digits = if self.kind == Some('X') { digits.to_uppercase() } else { digits };
        self.number(number.is_negative(), if self.alternate { prefix } else { "" }, &digits, "")
    }

    pub fn float(&self, number: f64) -> String {
        let (size, precision) = (number.abs(), self.precision.unwrap_or(6).min(MAX_PRECISION));
        let mut body = match self.kind.map(|kind| kind.to_ascii_lowercase()) {
            _ if !size.is_finite() => float_repr(size),
            Some('f') => format!("{size:.precision$}"),
            Some('%') => format!("{:.precision$}", size * 100.0),
            Some('e') => scientific(size, precision).0,
            None if self.precision.is_none() => float_repr(size),
            _ => self.general(size, precision.max(1)),
        };
        if self.alternate && size.is_finite() && !body.contains('.') {
            body.insert(body.find('e').unwrap_or(body.len()), '.');
        }
        body.extend(self.kind.filter(|kind| *kind == '%'));
        if self.kind.is_some_and(char::is_uppercase) {
            body.make_ascii_uppercase();
        }
        let (digits, tail) = body.split_at(body.find(|c: char| !c.is_ascii_digit()).unwrap_or(body.len()));
        self.number(number.is_sign_negative() && !number.is_nan(), "", digits, tail)
    }

    fn general(&self, size: f64, significant: usize) -> String {
        let (short, exponent) = scientific(size, significant - 1);
        let is_fixed = (-4..significant as i32 - i32::from(self.kind.is_none())).contains(&exponent);
        let text = if is_fixed { format!("{size:.*}", (significant as i32 - 1 - exponent) as usize) } else { short };
        let (mut digits, exponent) = text.split_at(text.find('e').unwrap_or(text.len()));
        if !self.alternate && digits.contains('.') {
            digits = digits.trim_end_matches('0').trim_end_matches('.');
        }
        [digits, if is_fixed && self.kind.is_none() && !digits.contains('.') { ".0" } else { exponent }].concat()
    }
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, exponent) = text.split_once('e').unwrap_or((&text, "0"));
    let exponent: i32 = exponent.parse().unwrap_or(0);
    (format!("{digits}e{exponent:+03}"), exponent)
}

pub fn character(value: &Value) -> Result<String> {
    let code = u32::try_from(data::index(value)?).ok().and_then(char::from_u32);
    code.map(String::from).ok_or_else(|| Diagnostic::new("%c arg not in range(0x110000)"))
}

/// `!s`, `!r` and `!a`.
pub fn convert(value: &Value, conversion: char) -> Result<String> {
    let ascii = |c: char| if c.is_ascii() { c.to_string() } else { codecs::backslashed(c) };
    match conversion {
        's' => data::text(value).map(|text| text.to_string()),
        'r' => data::repr(value),
        'a' => Ok(data::repr(value)?.chars().map(ascii).collect()),
        _ => Err(Diagnostic::new(format!("Unknown conversion specifier {conversion}"))),
    }
}

/// Python's `format(value, spec)`.
fn format_value(value: &Value, spec: &str) -> Result<String> {
    if spec.is_empty() {
        return convert(value, 's');
    }
    if let Some(time) = datetime::as_datetime(data::defined(value)?) {
        return Ok(strftime::strftime(spec, &time));
    }
    let (spec, kind) = (Spec::parse(spec)?, value.type_name());
    match (data::as_text(value), numbers::as_big(value), numbers::as_float(value), spec.kind) {
        (Some(_), ..)
            if spec.sign.is_some() || spec.alternate || spec.grouping.is_some() || spec.align == Some('=') =>
        {
            Err(Diagnostic::new("a sign, '#', ',' or '=' is not allowed in a string format specifier"))
        }
        (Some(text), _, _, None | Some('s')) => Ok(spec.text(text)),
        (_, Some(_), _, Some('c')) => Ok(spec.pad("", &character(value)?, '>')),
        (_, Some(number), _, None | Some('d' | 'n' | 'b' | 'o' | 'x' | 'X')) => match spec.precision {
            Some(_) => Err(Diagnostic::new("Precision not allowed in integer format specifier")),
            None => Ok(spec.integer(&number)),
        },
        (_, _, Some(number), None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%')) => Ok(spec.float(number)),
        (None, _, None, _) => Err(Diagnostic::new(format!("unsupported format string passed to {kind}.__format__"))),
        (.., Some(code)) => Err(Diagnostic::new(format!("Unknown format code '{code}' for object of type '{kind}'"))),
    }
}

pub fn format(pattern: &str, positional: &[Value], named: &Value, accessors: Accessors) -> Result<String> {
    Fields { positional, named, accessors, next: 0, is_numbered: false }.expand(pattern, 0)
}

/// How a field such as `{0.name[key]}` reads its way into an argument.
pub struct Accessors {
    pub attribute: fn(&Value, &Value) -> Result<Value>,
    pub item: fn(&Value, &Value) -> Result<Value>,
}

struct Fields<'a> {
    positional: &'a [Value],
    named: &'a Value,
    accessors: Accessors,
    next: usize,
    is_numbered: bool,
}

impl Fields<'_> {
    fn expand(&mut self, mut rest: &str, depth: usize) -> Result<String> {
        let mut text = String::new();
        while let Some(index) = rest.find(['{', '}']) {
            text.push_str(&rest[..index]);
            let (brace, after) = rest[index..].split_at(1);
            if let Some(after) = after.strip_prefix(brace) {
                text.push_str(brace);
                rest = after;
                continue;
            }
            let mut open = 1;
            let closes = |character| {
                open += i32::from(character == '{') - i32::from(character == '}');
                open == 0
            };
            let end = after.find(closes).filter(|_| brace == "{" && depth < 2);
            let end = end.ok_or_else(|| Diagnostic::new(format!("Single '{brace}' encountered in format string")))?;
            text.push_str(&self.field(&after[..end], depth)?);
            limits::check_text(text.len())?;
            rest = &after[end + 1..];
        }
        Ok(text + rest)
    }

    fn field(&mut self, field: &str, depth: usize) -> Result<String> {
        let mut in_brackets = false;
        let ends_name = |character| {
            in_brackets = character == '[' || in_brackets && character != ']';
            !in_brackets && matches!(character, '!' | ':')
        };
        let (name, rest) = field.split_at(field.find(ends_name).unwrap_or(field.len()));
        let (conversion, spec) = rest.split_once(':').unwrap_or((rest, ""));
        let mut value = self.resolve(name)?;
        if let Some(conversion) = conversion.strip_prefix('!') {
            value = convert(&value, conversion.parse().unwrap_or('?'))?.into();
        }
        format_value(&value, &self.expand(spec, depth + 1)?)
    }

    fn resolve(&mut self, name: &str) -> Result<Value> {
        let (first, mut path) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
        let mut value = match first.parse::<usize>().ok().or(first.is_empty().then_some(self.next)) {
            Some(index) => {
                self.next += usize::from(first.is_empty());
                self.is_numbered |= !first.is_empty();
                if self.is_numbered && self.next > 0 {
                    return Err(Diagnostic::new(
                        "cannot switch between manual field specification and automatic field numbering",
                    ));
                }
                let refuse =
                    || Diagnostic::new(format!("Replacement index {index} out of range for positional args tuple"));
                self.positional.get(index).ok_or_else(refuse)?.clone()
            }
            None => access::lookup(self.named, &first.into())
                .ok_or_else(|| Diagnostic::new(format!("format() was not given '{first}'")))?,
        };
        while !path.is_empty() {
            (value, path) =
                match (path.strip_prefix('.'), path.strip_prefix('[').and_then(|inner| inner.split_once(']'))) {
                    (Some(after), _) => {
                        let (attribute, rest) = after.split_at(after.find(['.', '[']).unwrap_or(after.len()));
                        ((self.accessors.attribute)(&value, &attribute.into())?, rest)
                    }
                    (_, Some((key, rest))) => (
                        (self.accessors.item)(&value, &key.parse::<usize>().map_or_else(|_| key.into(), Value::from))?,
                        rest,
                    ),
                    _ => return Err(Diagnostic::new(format!("Invalid field '{name}' in format string"))),
                };
        }
        Ok(value)
    }
}
