//! Filters over Python's regular expressions.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::regex::{self, Flags, Match, Regex};

use crate::call::{Arg, FunctionCall};
use crate::plugins::{Function, on_data};
use crate::{data, limits};

pub const FILTERS: &[Function] = &[
    on_data("regex_search", search),
    on_data("regex_findall", find_all),
    on_data("regex_replace", replace),
    on_data("regex_escape", escape),
];

pub fn describe(error: regex::Error) -> Diagnostic {
    Diagnostic::new(error.0)
}

pub fn compile(pattern: &str, flags: Flags) -> Result<Arc<Regex>> {
    regex::compile(pattern, flags).map_err(describe)
}

pub fn compile_arguments(pattern: &Arg, ignore_case: &Arg, multiline: &Arg) -> Result<Arc<Regex>> {
    let refuse = |_| Diagnostic::new("first argument must be string or compiled pattern");
    let pattern = if pattern.passed().is_some() { pattern.str().map_err(refuse)? } else { "" };
    compile(pattern, Flags { ignore_case: ignore_case.flag(), multiline: multiline.flag(), ..Flags::default() })
}

fn search(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let references = call.positional.split_off(call.positional.len().min(1));
    let (ignore_case, multiline) = (call.keyword("ignorecase"), call.keyword("multiline"));
    call.pass_over_unknown(&["regex"]);
    let regex = compile_arguments(&call.bind(["regex"])?[0], &ignore_case, &multiline)?;
    let group = |reference: &Value| {
        let rest = reference.as_str().and_then(|text| text.strip_prefix('\\')).unwrap_or_default();
        let name = rest.strip_prefix("g<").and_then(|name| name.strip_suffix('>'));
        let number = || rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
        match (name, number()) {
            (Some(name), _) => Ok(regex.group_index(name)),
            (None, Some(number)) => Ok(Some(number).filter(|number| *number <= regex.groups())),
            (None, None) => Err(Diagnostic::new("Unknown argument").hint(r"Name a group as '\1' or '\g<name>'.")),
        }
    };
    let groups = references.iter().map(group).collect::<Result<Vec<_>>>()?;
    let text = data::text(&input)?;
    let Some(found) = regex.search(&text).map_err(describe)? else { return Ok(Value::None) };
    if groups.is_empty() {
        return Ok(found.as_str().into());
    }
    groups.into_iter().map(|group| Ok(found.group(group.ok_or_else(|| Diagnostic::new("no such group"))?))).collect()
}

fn find_all(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [pattern, multiline, ignore_case] = call.bind(["regex", "multiline?", "ignorecase?"])?;
    let (regex, text) = (compile_arguments(&pattern, &ignore_case, &multiline)?, data::text(&input)?);
    let item = |found: &Match| match regex.groups() {
        0 => found.as_str().into(),
        1 => found.group(1).unwrap_or_default().into(),
        count => data::tuple((1..=count).map(|group| found.group(group).unwrap_or_default().into())),
    };
    let mut items: Vec<Value> = Vec::new();
    for found in regex.find_all(&text) {
        items.push(item(&found.map_err(describe)?));
        limits::check_items(items.len())?;
    }
    Ok(items.into())
}

fn replace(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [pattern, replacement, ignore_case, multiline, count, mandatory] =
        call.bind(["pattern?", "replacement?", "ignorecase?", "multiline?", "count?", "mandatory_count?"])?;
    let (regex, text) = (compile_arguments(&pattern, &ignore_case, &multiline)?, data::text(&input)?);
    let replacement = if replacement.passed().is_some() { replacement.str()? } else { "" };
    let (result, replaced) = match usize::try_from(count.int_or(0)?) {
        Ok(count) => regex.subn(replacement, &text, count).map_err(describe)?,
        Err(_) => (text.to_string(), 0),
    };
    match mandatory.size_or(0)? {
        wanted if wanted == 0 || wanted == replaced => Ok(result.into()),
        wanted => Err(Diagnostic::new(format!(
            "'{}' should match {wanted} times, but matches {replaced} times in '{}'",
            pattern.value().hidden(),
            input.hidden()
        ))),
    }
}

fn escape(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let ([dialect], text) = (call.bind(["re_type?"])?, data::text(&input)?);
    let basic = |character: char| r"[].^$*\".contains(character).then_some('\\').into_iter().chain([character]);
    match dialect.str_or("python")? {
        "python" => Ok(regex::escape(&text).into()),
        "posix_basic" => Ok(text.chars().flat_map(basic).collect::<String>().into()),
        "posix_extended" => Err(Diagnostic::new("Regex type (posix_extended) not yet implemented")),
        other => Err(Diagnostic::new(format!("Invalid regex type ({other})")).hint("Use python or posix_basic.")),
    }
}
