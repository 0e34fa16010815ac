//! Jinja's filters for HTML.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::regex::Flags;

use super::regex::{compile, describe};
use crate::call::FunctionCall;
use crate::data::{self, objects::Markup};
use crate::plugins::{Function, on_data, on_lazy};
use crate::stdlib::strings::is_space;

pub const FILTERS: &[Function] = &[
    on_lazy("escape e", |input, _| Markup::escape(&input).map(Markup::value)),
    on_data("forceescape", |input, _| Markup::escape(&input).map(Markup::value)),
    on_data("safe", |input, _| data::text(&input).map(Markup::value)),
    on_data("striptags", striptags),
    on_lazy("xmlattr", xmlattr),
    on_lazy("urlize", urlize),
];

fn without_spans(mut rest: &str, open: &str, close: &str) -> String {
    let mut text = String::new();
    while let Some((before, after)) =
        rest.split_once(open).and_then(|(before, inside)| Some((before, inside.split_once(close)?.1)))
    {
        text.push_str(before);
        rest = after;
    }
    text + rest
}

fn striptags(input: Value, _: &mut FunctionCall) -> Result<Value> {
    let text = without_spans(&without_spans(&data::text(&input)?, "<!--", "-->"), "<", ">");
    let text = text.split(is_space).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    Ok(html_escape::decode_html_entities(&text).as_ref().into())
}

fn xmlattr(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [leading_space] = call.bind(["autospace?"])?;
    let entries = data::entries(&input)?
        .ok_or_else(|| Diagnostic::new(format!("'{}' object has no attribute 'items'", input.type_name())))?;
    let mut text = String::new();
    for (name, value) in entries.iter().filter(|(_, value)| !value.is_none()) {
        if name.to_string().contains(|c: char| c.is_ascii_whitespace() || "/>=".contains(c)) {
            return Err(Diagnostic::new(format!("Invalid character in attribute name: {}", name.repr())));
        }
        let space = if leading_space.flag_or(true) || !text.is_empty() { " " } else { "" };
        text += &format!("{space}{}=\"{}\"", Markup::escape(name)?, Markup::escape(value)?);
    }
    Ok(text.into())
}

/// Splits a word into the brackets before a link, the link, and the punctuation after it.
fn split_punctuation(word: &str) -> [&str; 3] {
    let (mut start, mut end) = (0, word.len());
    while let Some(mark) = ["(", "&lt;"].into_iter().find(|mark| word[start..].starts_with(mark)) {
        start += mark.len();
    }
    while let Some(mark) = [")", ".", ",", "&gt;"].into_iter().find(|mark| word[start..end].ends_with(mark)) {
        end -= mark.len();
    }
    // A bracket that the link itself opened belongs to it.
    for (open, close) in [("(", ")"), ("&lt;", "&gt;")] {
        let count = |mark| word[start..end].matches(mark).count();
        if count(open) > count(close) {
            end +=
                word[end..].match_indices(close).take(count(open)).last().map_or(0, |(index, _)| index + close.len());
        }
    }
    [&word[..start], &word[start..end], &word[end..]]
}

fn urlize(input: Value, call: &mut FunctionCall) -> Result<Value> {
    const NAMED_HOST: &str = r"(?:https?://|www\.)(?:[\w%-]+\.)*(?:[a-z]{2,63}|xn--[\w%]{2,59})";
    const WELL_KNOWN_HOST: &str = r"(?:[\w%-]{2,63}\.)+(?:com|net|org|edu|gov|mil|int|info)";
    const NUMERIC_HOST: &str = r"https?://(?:\d{1,3}(?:\.\d{1,3}){3}|\[[\da-f:]{2,39}\])";
    let [limit, nofollow, target, relations, schemes] =
        call.bind(["trim_url_limit?", "nofollow?", "target?", "rel?", "extra_schemes?"])?;
    let web = format!(r"^(?:{NAMED_HOST}|{WELL_KNOWN_HOST}|{NUMERIC_HOST})(?::\d{{1,5}})?(?:[/?#]\S*)?$");
    let (web, mail) = (
        compile(&web, Flags { ignore_case: true, ..Flags::default() })?,
        compile(r"^\S+@\w[\w.-]*\.\w+$", Flags::default())?,
    );
    let mut relations: Vec<&str> = relations
        .str_or("")?
        .split_whitespace()
        .chain(["noopener"])
        .chain(nofollow.flag().then_some("nofollow"))
        .collect();
    relations.sort_unstable();
    relations.dedup();
    let mut attributes = format!(" rel=\"{}\"", Markup::escape_str(&relations.join(" ")));
    if target.flag() {
        attributes += &format!(" target=\"{}\"", Markup::escape(&target.value())?);
    }
    let schemes = data::items(&schemes.given().cloned().unwrap_or_else(|| Vec::new().into()))?;
    let (limit, mut text) = (limit.size_or(usize::MAX)?, String::new());
    for chunk in Markup::escape(&input)?.split_inclusive(is_space) {
        let word = chunk.trim_end_matches(is_space);
        let [head, link, tail] = split_punctuation(word);
        let address = link
            .strip_prefix("mailto:")
            .or(Some(link).filter(|link| !link.contains(':') && !link.starts_with(['@']) && !link.starts_with("www.")));
        let shown =
            link.char_indices().nth(limit).map_or_else(|| link.into(), |(end, _)| format!("{}...", &link[..end]));
        let anchor = if web.is_found(link).map_err(describe)? {
            let scheme = if link.starts_with("http://") || link.starts_with("https://") { "" } else { "https://" };
            format!("<a href=\"{scheme}{link}\"{attributes}>{shown}</a>")
        } else if let Some(address) = address.filter(|address| mail.is_found(address) == Ok(true)) {
            format!("<a href=\"mailto:{address}\">{address}</a>")
        } else if schemes.iter().filter_map(Value::as_str).any(|scheme| link != scheme && link.starts_with(scheme)) {
            format!("<a href=\"{link}\"{attributes}>{link}</a>")
        } else {
            link.into()
        };
        text.extend([head, &anchor, tail, &chunk[word.len()..]]);
    }
    Ok(text.into())
}
