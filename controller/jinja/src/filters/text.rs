//! Filters that reshape text.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use pycompat::shlex;
use pycompat::text::string_repr;
use pycompat::url::{quote, quote_plus, unquote};

use super::{string_or, string_with};
use crate::call::FunctionCall;
use crate::plugins::{Function, on_data, on_lazy};
use crate::stdlib::percent;
use crate::stdlib::strings::{self, Side};
use crate::stdlib::textwrap::Wrapping;
use crate::{data, limits};

pub const FILTERS: &[Function] = &[
    on_lazy(
        "string",
        |input, _| if data::as_text(&input).is_some() { Ok(input) } else { data::text(&input).map(Value::from) },
    ),
    on_data("upper", |input, _| Ok(data::text(&input)?.to_uppercase().into())),
    on_data("lower", |input, _| Ok(data::text(&input)?.to_lowercase().into())),
    on_data("capitalize", |input, _| Ok(strings::capitalize(&data::text(&input)?).into())),
    on_data("title", title),
    on_data("trim", |input, call| {
        Ok(strings::strip(&data::text(&input)?, call.bind(["chars?"])?[0].optional_str()?, Side::Both).into())
    }),
    on_data("center", |input, call| {
        strings::pad(&data::text(&input)?, call.bind(["width?"])?[0].size_or(80)?, ' ', Side::Both).map(Value::from)
    }),
    on_data("replace", replace),
    on_data("split", |input, call| {
        string_or(&input, "descriptor 'split' for 'str' objects doesn't apply to a '{}' object")?;
        strings::split(&input, call)
    }),
    on_data("format", format),
    on_data("indent", indent),
    on_data("truncate", truncate),
    on_data("wordwrap", wordwrap),
    on_data("wordcount", |input, _| {
        Ok(data::text(&input)?
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .filter(|word| !word.is_empty())
            .count()
            .into())
    }),
    on_data("quote", |input, _| {
        Ok(shlex::quote(&if input.is_none() { "".into() } else { data::text(&input)? }).as_ref().into())
    }),
    on_data("pprint", pprint),
    on_data("urlencode", urlencode),
    on_data("urldecode", |input, _| Ok(unquote(&string_with(&input, "replace")?.replace('+', " ")).into())),
    on_data("urlsplit", urlsplit),
];

fn title(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let ends_word = |character| strings::is_space(character) || "-({[<".contains(character);
    Ok(data::text(&input)?.split_inclusive(ends_word).map(strings::capitalize).collect::<String>().into())
}

fn replace(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [old, new, count] = call.bind(["old", "new", "count?"])?;
    strings::replace(&data::text(&input)?, &old.text_or("")?, &new.text_or("")?, count.int_or(-1)?).map(Value::from)
}

fn format(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let arguments = match (call.take_positional(), call.take_named()) {
        (positional, named) if named.is_empty() => data::tuple(positional),
        (positional, named) if positional.is_empty() => named.into(),
        _ => return Err(Diagnostic::new("can't handle positional and keyword arguments at the same time")),
    };
    percent::format(&data::text(&input)?, &arguments).map(Value::from)
}

fn indent(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [width, first, blank] = call.bind(["width?", "first?", "blank?"])?;
    let margin = match width.str() {
        Ok(text) => text.into(),
        Err(_) => strings::pad("", width.size_or(4)?, ' ', Side::Left)?,
    };
    let (source, mut text) =
        (format!("{}\n", string_or(&input, "unsupported operand type(s) for +=: '{}' and 'str'")?), String::new());
    for (index, line) in strings::checked_lines(&source, false)?.into_iter().enumerate() {
        let is_indented = if index == 0 { first.flag() } else { blank.flag() || !line.is_empty() };
        text.extend([if index > 0 { "\n" } else { "" }, if is_indented { &margin } else { "" }, line]);
        limits::check_text(text.len())?;
    }
    Ok(text.into())
}

fn truncate(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [length, cuts_words, end, leeway] = call.bind(["length?", "killwords?", "end?", "leeway?"])?;
    let (length, end) = (length.size_or(255)?, end.str_or("...")?);
    let least = end.chars().count();
    let kept = length
        .checked_sub(least)
        .ok_or_else(|| Diagnostic::new(format!("expected length >= {least}, got {length}")))?;
    if data::length(&input)? <= length.saturating_add(leeway.size_or(5)?) {
        return Ok(input);
    }
    let head: String = string_with(&input, "rsplit")?.chars().take(kept).collect();
    let head = match head.rsplit_once(' ') {
        Some((words, _)) if !cuts_words.flag() => words,
        _ => head.as_str(),
    };
    Ok([head, end].concat().into())
}

fn wordwrap(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [width, long_words, newline, hyphens] =
        call.bind(["width?", "break_long_words?", "wrapstring?", "break_on_hyphens?"])?;
    let wrapping = Wrapping {
        width: width.size_or(79)?,
        break_long_words: long_words.flag_or(true),
        break_on_hyphens: hyphens.flag_or(true),
    };
    if wrapping.width == 0 {
        return Err(Diagnostic::new(format!("invalid width {} (must be > 0)", width.value())));
    }
    let newline = newline.str_or("\n")?;
    // A line is taken apart into its words.
    let text = string_with(&input, "splitlines")?;
    text.lines().try_for_each(|line| limits::check_items(line.len()))?;
    let lines =
        strings::checked_lines(text, false)?.into_iter().map(|line| strings::join(&wrapping.wrap(line), newline));
    strings::join(&lines.collect::<Result<Vec<_>>>()?, newline).map(Value::from)
}

/// Ansible's containers hide from Python's pretty printer, so only a long string is spread over lines.
fn pprint(input: Value, _: &mut FunctionCall) -> Result<Value> {
    const WIDTH: usize = 80;
    let width = |text: &str| string_repr(text).chars().count();
    let Some(text) = input.as_str().filter(|text| width(text) > WIDTH) else {
        return data::repr(&input).map(Value::from);
    };
    let mut pieces: Vec<String> = Vec::new();
    let mut remaining = text.len();
    for line in strings::splitlines(text, true) {
        let (mut piece, mut rest) = (String::new(), line);
        while !rest.is_empty() {
            let after = rest.trim_start_matches(|c| !strings::is_space(c)).trim_start_matches(strings::is_space);
            let word = &rest[..rest.len() - after.len()];
            (rest, remaining) = (after, remaining - word.len());
            if !piece.is_empty() && width(&[&piece, word].concat()) > WIDTH - 1 - usize::from(remaining == 0) {
                pieces.push(string_repr(&std::mem::take(&mut piece)));
            }
            piece.push_str(word);
        }
        pieces.push(string_repr(&piece));
    }
    Ok(if pieces.len() == 1 { string_repr(text) } else { format!("({})", pieces.join("\n ")) }.into())
}

fn urlencode(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let pairs: Vec<Value> = match &input {
        Value::Map(map) => map.iter().map(|(key, value)| data::tuple([key.clone(), value.clone()])).collect(),
        Value::List(pairs) | Value::Tuple(pairs) => pairs.to_vec(),
        _ => return Ok(quote(&data::text(&input)?, b"/").into()),
    };
    let encode = |part: &Value| data::text(part).map(|text| quote_plus(&text));
    let field = |pair: &Value| match &data::unpacked(pair)?[..] {
        [key, value] => Ok(format!("{}={}", encode(key)?, encode(value)?)),
        other => Err(data::unpacking_error(2, other.len()).hint("Pass a string, a mapping or a list of pairs.")),
    };
    Ok(pairs.iter().map(field).collect::<Result<Vec<_>>>()?.join("&").into())
}

fn urlsplit(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [wanted, alias] = call.bind(["query?", "alias?"])?;
    let alias = alias.str_or("urlsplit")?;
    let text = string_with(&input, "decode")?.replace(['\t', '\r', '\n'], "");
    let url = pycompat::url::UrlParts::split(&text).map_err(Diagnostic::new)?;
    let (username, password) = url.credentials();
    let parts = Map::new()
        .with("fragment", url.fragment)
        .with("hostname", url.hostname())
        .with("netloc", url.netloc)
        .with("password", password)
        .with("path", url.path)
        .with("port", url.port().map_err(Diagnostic::new)?.map(i32::from))
        .with("query", url.query)
        .with("scheme", url.scheme)
        .with("username", username);
    match wanted.str_or("")? {
        "" => Ok(parts.into()),
        name => {
            parts.get(name).cloned().ok_or_else(|| Diagnostic::new(format!("{alias}: unknown URL component: {name}")))
        }
    }
}
