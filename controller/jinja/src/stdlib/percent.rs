//! Python's `%` formatting.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::format::{Spec, character, convert, take_number, take_one_of};
use super::numbers;
use crate::data::{self, access};
use crate::limits;

pub fn format(pattern: &str, arguments: &Value) -> Result<String> {
    let listed =
        if arguments.type_name() == "tuple" { data::elements(arguments)?.to_vec() } else { vec![arguments.clone()] };
    let (mut unused, mut text, mut rest) = (listed.into_iter(), String::new(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        text.push_str(before);
        rest = after;
        if take_one_of(&mut rest, "%").is_some() {
            text.push('%');
            continue;
        }
        let named = take_key(&mut rest, arguments)?;
        let mut next = || unused.next().ok_or_else(|| Diagnostic::new("not enough arguments for format string"));
        let spec = take_spec(&mut rest, &mut next)?;
        text.push_str(&lay_out(spec, data::defined(&named.map_or_else(next, Ok)?)?)?);
        limits::check_text(text.len())?;
    }
    // Python lets anything with `[]` stand for a mapping, of which not all entries need be used.
    if unused.next().is_some() && !data::is_mapping(arguments) && !data::is_list(arguments) {
        return Err(Diagnostic::new("not all arguments converted during string formatting"));
    }
    Ok(text + rest)
}

fn take_key(rest: &mut &str, arguments: &Value) -> Result<Option<Value>> {
    let Some(inner) = rest.strip_prefix('(') else { return Ok(None) };
    let (key, after) = inner.split_once(')').ok_or_else(|| Diagnostic::new("incomplete format key"))?;
    *rest = after;
    if !data::is_mapping(arguments) {
        return Err(Diagnostic::new("format requires a mapping"));
    }
    access::lookup(arguments, &key.into())
        .map(Some)
        .ok_or_else(|| Diagnostic::new(format!("the mapping has no key '{key}'")))
}

fn take_spec(rest: &mut &str, next: &mut impl FnMut() -> Result<Value>) -> Result<Spec> {
    let flags: String = std::iter::from_fn(|| take_one_of(rest, "-+ #0")).collect();
    let mut number = |rest: &mut &str| match take_one_of(rest, "*") {
        Some(_) => data::index(&next()?),
        None => take_number(rest).map(|number| number.unwrap_or(0) as i64),
    };
    let width = number(rest)?;
    let precision = take_one_of(rest, ".").map(|_| number(rest)).transpose()?.map(|digits| digits.max(0) as usize);
    limits::check_text((width.unsigned_abs() as usize).max(precision.unwrap_or(0)))?;
    take_one_of(rest, "hlL");
    let kind = rest.chars().next().ok_or_else(|| Diagnostic::new("incomplete format"))?;
    *rest = &rest[kind.len_utf8()..];
    let is_left = flags.contains('-') || width < 0;
    Ok(Spec {
        align: is_left.then_some('<'),
        sign: ['+', ' '].into_iter().find(|sign| flags.contains(*sign)),
        alternate: flags.contains('#'),
        zero: flags.contains('0') && !is_left,
        width: width.unsigned_abs() as usize,
        precision,
        kind: Some(kind),
        ..Spec::default()
    })
}

fn lay_out(spec: Spec, value: &Value) -> Result<String> {
    let (kind, type_name) = (spec.kind.unwrap_or('s'), value.type_name());
    let refuse = |expected| Diagnostic::new(format!("%{kind} format: {expected} is required, not {type_name}"));
    match kind {
        's' | 'r' | 'a' | 'c' => {
            let text = match (kind, value.as_str()) {
                ('c', Some(text)) if text.chars().count() == 1 => text.into(),
                ('c', _) => character(value)?,
                _ => convert(value, kind)?,
            };
            Ok(Spec { zero: false, align: spec.align.or(Some('>')), ..spec }.text(&text))
        }
        'd' | 'i' | 'u' => {
            let whole = if let Value::Float(number) = value { &numbers::truncate(*number)? } else { value };
            Ok(spec.integer(&numbers::as_big(whole).ok_or_else(|| refuse("a real number"))?))
        }
        'o' | 'x' | 'X' => Ok(spec.integer(&numbers::as_big(value).ok_or_else(|| refuse("an integer"))?)),
        'e' | 'E' | 'f' | 'F' | 'g' | 'G' => {
            let refuse = || Diagnostic::new(format!("must be real number, not {type_name}"));
            Ok(spec.float(numbers::as_float(value).ok_or_else(refuse)?))
        }
        _ => Err(Diagnostic::new(format!("unsupported format character '{kind}' ({:#x})", u32::from(kind)))),
    }
}
