//! The methods of `str`.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::text::is_printable;

use super::codecs;
use crate::call::{Arg, FunctionCall};
use crate::callable::Method;
use crate::{data, limits};

fn own(receiver: &Value) -> &str {
    data::as_text(receiver).map_or("", |text| text)
}

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

fn is_cased(character: char) -> bool {
    character.is_lowercase() || character.is_uppercase()
}

pub fn is_lower(text: &str) -> bool {
    text.chars().any(char::is_lowercase) && !text.chars().any(char::is_uppercase)
}

pub fn is_upper(text: &str) -> bool {
    text.chars().any(char::is_uppercase) && !text.chars().any(char::is_lowercase)
}

pub fn capitalize(text: &str) -> String {
    let mut characters = text.chars();
    let mut first = characters.next().into_iter().flat_map(char::to_uppercase);
    first.next().into_iter().chain(first.flat_map(char::to_lowercase)).collect::<String>()
        + &characters.as_str().to_lowercase()
}

fn title(text: &str) -> String {
    text.split_inclusive(|character| !is_cased(character)).map(capitalize).collect()
}

pub fn splitlines(text: &str, keep_ends: bool) -> Vec<&str> {
    let is_break = |c: char| matches!(c, '\n'..='\r' | '\x1c'..='\x1e' | '\u{85}' | '\u{2028}' | '\u{2029}');
    let (mut lines, mut rest) = (Vec::new(), text);
    while let Some((index, found)) = rest.match_indices(is_break).next() {
        let end = index + if rest[index..].starts_with("\r\n") { 2 } else { found.len() };
        lines.push(&rest[..if keep_ends { end } else { index }]);
        rest = &rest[end..];
    }
    lines.extend(Some(rest).filter(|rest| !rest.is_empty()));
    lines
}

/// Counts first, since a short line takes far more memory in a list than in its text.
pub fn checked_lines(text: &str, keep_ends: bool) -> Result<Vec<&str>> {
    limits::check_items(text.bytes().filter(|byte| *byte == b'\n').count())?;
    Ok(splitlines(text, keep_ends))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Left,
    Right,
    Both,
}

pub fn strip<'a>(text: &'a str, characters: Option<&str>, side: Side) -> &'a str {
    let matches = |character| characters.map_or_else(|| is_space(character), |set| set.contains(character));
    let text = if side == Side::Right { text } else { text.trim_start_matches(matches) };
    if side == Side::Left { text } else { text.trim_end_matches(matches) }
}

/// Fills on that side up to `width` characters.
pub fn pad(text: &str, width: usize, fill: char, side: Side) -> Result<String> {
    limits::check_text(width)?;
    let missing = width.saturating_sub(text.chars().count());
    let left = match side {
        Side::Left => missing,
        Side::Right => 0,
        Side::Both => missing / 2 + (missing & width & 1),
    };
    let filling = |count| fill.to_string().repeat(count);
    Ok(filling(left) + text + &filling(missing - left))
}

/// A negative count means all.
pub fn replace(text: &str, old: &str, new: &str, count: i64) -> Result<String> {
    let count = usize::try_from(count).unwrap_or(usize::MAX);
    if new.len() > old.len() {
        limits::check_text(text.matches(old).take(count).count().saturating_mul(new.len()))?;
    }
    Ok(text.replacen(old, new, count))
}

pub fn join<S: AsRef<str>>(parts: &[S], separator: &str) -> Result<String> {
    limits::check_text(parts.iter().map(|part| part.as_ref().len() + separator.len()).sum())?;
    Ok(parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(separator))
}

pub fn split(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    split_from(receiver, call, Side::Left)
}

fn split_from(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Value> {
    let [separator, limit] = call.bind(["sep?", "maxsplit?"])?;
    let pieces = usize::try_from(limit.int_or(-1)?).map_or(usize::MAX, |limit| limit + 1).min(limits::ITEMS + 1);
    let mut rest = own(receiver);
    let mut parts: Vec<&str> = match (separator.optional_str()?, side) {
        (Some(""), _) => return Err(Diagnostic::new("empty separator")),
        (Some(separator), Side::Left) => rest.splitn(pieces, separator).collect(),
        (Some(separator), _) => rest.rsplitn(pieces, separator).collect(),
        (None, _) => (1..=pieces)
            .map_while(|number| {
                rest = Some(strip(rest, None, side)).filter(|rest| !rest.is_empty())?;
                let cut = match side {
                    Side::Left => rest.split_once(is_space),
                    _ => rest.rsplit_once(is_space).map(|(before, word)| (word, before)),
                };
                let word;
                (word, rest) = match cut {
                    Some(halves) if number < pieces => halves,
                    _ => (rest, ""),
                };
                Some(word)
            })
            .collect(),
    };
    limits::check_items(parts.len())?;
    if side == Side::Right {
        parts.reverse();
    }
    Ok(parts.into_iter().collect())
}

/// The part between the `start` and `end` arguments and its offset in characters. `None` if they cross.
fn window<'a>(text: &'a str, start: &Arg, end: &Arg) -> Result<Option<(&'a str, usize)>> {
    if start.given().is_none() && end.given().is_none() {
        return Ok(Some((text, 0)));
    }
    let length = text.chars().count() as i64;
    let place = |bound: i64| if bound < 0 { (bound + length).max(0) } else { bound };
    let (start, end) = (place(start.int_or(0)?), place(end.int_or(length)?).min(length));
    let offset = |index: i64| text.char_indices().nth(index as usize).map_or(text.len(), |(offset, _)| offset);
    Ok((start <= end).then(|| (&text[offset(start)..offset(end)], start as usize)))
}

fn find(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Option<usize>> {
    let [wanted, start, end] = call.bind(["sub", "start?", "end?"])?;
    let Some((text, offset)) = window(own(receiver), &start, &end)? else { return Ok(None) };
    let found = if side == Side::Left { text.find(wanted.str()?) } else { text.rfind(wanted.str()?) };
    Ok(found.map(|index| offset + text[..index].chars().count()))
}

fn or_minus_one(found: Option<usize>) -> Value {
    found.map_or(Value::Int(-1), Value::from)
}

fn or_not_found(found: Option<usize>) -> Result<Value> {
    found.map(Value::from).ok_or_else(|| Diagnostic::new("substring not found"))
}

fn has_affix(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Value> {
    let [affixes, start, end] = call.bind(["prefix", "start?", "end?"])?;
    let Some((text, _)) = window(own(receiver), &start, &end)? else { return Ok(false.into()) };
    let choices = match data::settle(&affixes.value())? {
        Value::Tuple(choices) => choices.to_vec(),
        one => vec![one],
    };
    for choice in choices {
        let affix = choice.as_str().ok_or_else(|| {
            let (method, kind) = (if side == Side::Left { "startswith" } else { "endswith" }, choice.type_name());
            Diagnostic::new(format!("{method} first arg must be str or a tuple of str, not {kind}"))
        })?;
        if if side == Side::Left { text.starts_with(affix) } else { text.ends_with(affix) } {
            return Ok(true.into());
        }
    }
    Ok(false.into())
}

fn stripped(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Value> {
    let [characters] = call.bind(["chars?"])?;
    Ok(strip(own(receiver), characters.optional_str()?, side).into())
}

fn padded(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Value> {
    let [width, fill] = call.bind(["width", "fillchar?"])?;
    let fill = fill
        .str_or(" ")?
        .parse()
        .map_err(|_| Diagnostic::new("The fill character must be exactly one character long"))?;
    pad(own(receiver), width.size_or(0)?, fill, side).map(Value::from)
}

fn partition(receiver: &Value, call: &mut FunctionCall, side: Side) -> Result<Value> {
    let [separator] = call.bind(["sep"])?;
    let (text, separator) = (own(receiver), separator.str()?);
    let parts = match side {
        _ if separator.is_empty() => return Err(Diagnostic::new("empty separator")),
        Side::Left => text.split_once(separator).map_or([text, "", ""], |(before, after)| [before, separator, after]),
        _ => text.rsplit_once(separator).map_or(["", "", text], |(before, after)| [before, separator, after]),
    };
    Ok(data::tuple(parts.map(Value::from)))
}

fn each(receiver: &Value, test: fn(char) -> bool) -> Result<Value> {
    Ok((!own(receiver).is_empty() && own(receiver).chars().all(test)).into())
}

fn is_decimal(character: char) -> bool {
    // The blocks of fractions, superscripts, Roman and circled numbers hold the numerals that are not decimal.
    character.is_numeric() && !matches!(character, '\u{80}'..='\u{ff}' | '\u{2070}'..='\u{33ff}')
}

fn expand_tabs(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let [size] = call.bind(["tabsize?"])?;
    let (size, mut column, mut text) = (size.size_or(8)?, 0_usize, String::new());
    for character in own(receiver).chars() {
        let width = if character == '\t' { column.checked_rem(size).map_or(0, |used| size - used) } else { 1 };
        limits::check_text(text.len().saturating_add(width))?;
        text.extend(std::iter::repeat_n(if character == '\t' { ' ' } else { character }, width));
        column = if matches!(character, '\n' | '\r') { 0 } else { column + width };
    }
    Ok(text.into())
}

fn make_translation(_: &Value, call: &mut FunctionCall) -> Result<Value> {
    let [from, to, dropped] = call.bind(["x", "y?", "z?"])?;
    let code = |character: char| Value::Int(u32::from(character).into());
    if let Some(table) = data::entries(&from.value())?
        && to.passed().is_none()
    {
        let key = |key: &Value| key.as_str().and_then(|text| text.parse().ok()).map_or_else(|| key.clone(), code);
        return Ok(Value::Map(table.iter().map(|(from, to)| (key(from), to.clone())).collect()));
    }
    if from.str()?.chars().count() != to.str()?.chars().count() {
        return Err(Diagnostic::new("the first two maketrans arguments must have equal length"));
    }
    let pairs = from.str()?.chars().map(code).zip(to.str()?.chars().map(code));
    Ok(Value::Map(pairs.chain(dropped.str_or("")?.chars().map(|character| (code(character), Value::None))).collect()))
}

fn translate(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let [table] = call.bind(["table"])?;
    let (table, mut text) =
        (data::entries(&table.value())?.ok_or_else(|| table.wrong_type("a mapping"))?, String::new());
    for character in own(receiver).chars() {
        match table.get_by_value(&Value::Int(u32::from(character).into())) {
            None => text.push(character),
            Some(Value::Int(code)) => text.extend(u32::try_from(*code).ok().and_then(char::from_u32)),
            Some(other) => text.push_str(other.as_str().unwrap_or_default()),
        }
        limits::check_text(text.len())?;
    }
    Ok(text.into())
}

fn join_method(receiver: &Value, call: &mut FunctionCall) -> Result<Value> {
    let [parts] = call.bind(["iterable"])?;
    let parts = data::items(&parts.value())?;
    let text = |(index, part)| {
        let refuse = || {
            Diagnostic::new(format!("sequence item {index}: expected str instance, {} found", Value::type_name(part)))
        };
        data::as_text(part).ok_or_else(refuse)
    };
    join(&parts.iter().enumerate().map(text).collect::<Result<Vec<_>>>()?, own(receiver)).map(Value::from)
}

pub fn method(name: &str) -> Option<Method> {
    Some(match name {
        "lower" => |text, _| Ok(own(text).to_lowercase().into()),
        "casefold" => {
            |text, _| Ok(own(text).to_uppercase().chars().flat_map(char::to_lowercase).collect::<String>().into())
        }
        "upper" => |text, _| Ok(own(text).to_uppercase().into()),
        "capitalize" => |text, _| Ok(capitalize(own(text)).into()),
        "title" => |text, _| Ok(title(own(text)).into()),
        "swapcase" => |text, _| {
            let swap =
                |c: char| if c.is_uppercase() { c.to_lowercase().to_string() } else { c.to_uppercase().to_string() };
            Ok(own(text).chars().map(swap).collect::<String>().into())
        },
        "strip" => |text, call| stripped(text, call, Side::Both),
        "lstrip" => |text, call| stripped(text, call, Side::Left),
        "rstrip" => |text, call| stripped(text, call, Side::Right),
        "center" => |text, call| padded(text, call, Side::Both),
        "ljust" => |text, call| padded(text, call, Side::Right),
        "rjust" => |text, call| padded(text, call, Side::Left),
        "zfill" => |text, call| {
            let [width] = call.bind(["width"])?;
            let (sign, digits) = own(text).split_at(usize::from(own(text).starts_with(['+', '-'])));
            Ok([sign, &pad(digits, width.size_or(0)?.saturating_sub(sign.len()), '0', Side::Left)?].concat().into())
        },
        "split" => split,
        "rsplit" => |text, call| split_from(text, call, Side::Right),
        "splitlines" => {
            |text, call| Ok(checked_lines(own(text), call.bind(["keepends?"])?[0].flag())?.into_iter().collect())
        }
        "partition" => |text, call| partition(text, call, Side::Left),
        "rpartition" => |text, call| partition(text, call, Side::Right),
        "join" => join_method,
        "replace" => |text, call| {
            let [old, new, count] = call.bind(["old", "new", "count?"])?;
            replace(own(text), old.str()?, new.str()?, count.int_or(-1)?).map(Value::from)
        },
        "removeprefix" => {
            |text, call| Ok(own(text).strip_prefix(call.bind(["prefix"])?[0].str()?).unwrap_or(own(text)).into())
        }
        "removesuffix" => {
            |text, call| Ok(own(text).strip_suffix(call.bind(["suffix"])?[0].str()?).unwrap_or(own(text)).into())
        }
        "startswith" => |text, call| has_affix(text, call, Side::Left),
        "endswith" => |text, call| has_affix(text, call, Side::Right),
        "find" => |text, call| find(text, call, Side::Left).map(or_minus_one),
        "rfind" => |text, call| find(text, call, Side::Right).map(or_minus_one),
        "index" => |text, call| find(text, call, Side::Left).and_then(or_not_found),
        "rindex" => |text, call| find(text, call, Side::Right).and_then(or_not_found),
        "count" => |text, call| {
            let [wanted, start, end] = call.bind(["sub", "start?", "end?"])?;
            let wanted = wanted.str()?;
            Ok(window(own(text), &start, &end)?.map_or(0, |(text, _)| text.matches(wanted).count()).into())
        },
        "encode" => |text, call| {
            let [encoding, errors] = call.bind(["encoding?", "errors?"])?;
            Ok(Value::Bytes(codecs::encode(own(text), encoding.str_or("utf-8")?, errors.str_or("strict")?)?.into()))
        },
        "expandtabs" => expand_tabs,
        "maketrans" => make_translation,
        "translate" => translate,
        "isalnum" => |text, _| each(text, char::is_alphanumeric),
        "isalpha" => |text, _| each(text, char::is_alphabetic),
        "isdecimal" => |text, _| each(text, is_decimal),
        "isdigit" => |text, _| {
            each(text, |c| is_decimal(c) || matches!(c, '²' | '³' | '¹' | '⁰' | '⁴'..='⁹' | '₀'..='₉' | '①'..='⑨'))
        },
        "isnumeric" => |text, _| each(text, char::is_numeric),
        "isspace" => |text, _| each(text, is_space),
        "isascii" => |text, _| Ok(own(text).is_ascii().into()),
        "isprintable" => |text, _| Ok(own(text).chars().all(is_printable).into()),
        "islower" => |text, _| Ok(is_lower(own(text)).into()),
        "isupper" => |text, _| Ok(is_upper(own(text)).into()),
        "istitle" => |text, _| Ok((own(text).chars().any(is_cased) && title(own(text)) == own(text)).into()),
        "isidentifier" => |text, _| {
            let starts_well = own(text).starts_with(|c: char| c.is_alphabetic() || c == '_');
            Ok((starts_well && own(text).chars().all(|c| c.is_alphanumeric() || c == '_')).into())
        },
        _ => return None,
    })
}
