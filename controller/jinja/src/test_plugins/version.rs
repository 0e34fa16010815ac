//! The `version` test, in its four schemes.

use std::cmp::Ordering;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use pycompat::pep440::Version;
use pycompat::regex::Flags;

use crate::call::FunctionCall;
use crate::data;
use crate::filters::regex::{compile, describe};
use crate::plugins::{Function, on_data};
use crate::stdlib::numbers::parse_int;
use crate::stdlib::operators;

pub const TESTS: &[Function] = &[on_data("version version_compare", version)];

fn version(input: Value, call: &mut FunctionCall) -> Result<Value> {
    let [other, operator, strict, scheme] = call.bind(["version", "operator?", "strict?", "version_type?"])?;
    if strict.given().is_some() && scheme.given().is_some() {
        return Err(Diagnostic::new("Cannot specify both 'strict' and 'version_type'"));
    }
    for (value, role) in [(&input, "Input version value"), (&other.value(), "Version parameter to compare against")] {
        if !value.is_truthy() {
            return Err(Diagnostic::new(format!("{role} cannot be empty")));
        }
    }
    let order: fn([&str; 2]) -> Result<Ordering> =
        match scheme.str_or(if strict.flag() { "strict" } else { "loose" })? {
            "loose" => |texts| by_key(texts, |text| Ok(loose(text))),
            "strict" => |texts| by_key(texts, strict_key),
            "semver" | "semantic" => |texts| by_key(texts, semantic),
            "pep440" => |[left, right]| Ok(pep440(left)?.cmp(&pep440(right)?)),
            other => {
                return Err(Diagnostic::new(format!(
                    "Invalid version type ({other}). Must be one of 'loose', 'strict', 'semver', 'semantic', 'pep440'"
                )));
            }
        };
    let accepts = match &*operator.text_or("eq")? {
        "==" | "=" | "eq" => Ordering::is_eq,
        "!=" | "<>" | "ne" => Ordering::is_ne,
        "<" | "lt" => Ordering::is_lt,
        "<=" | "le" => Ordering::is_le,
        ">" | "gt" => Ordering::is_gt,
        ">=" | "ge" => Ordering::is_ge,
        other => {
            return Err(Diagnostic::new(format!(
                "Invalid operator type ({other}). Must be one of '==', '=', 'eq', '<', 'lt', '<=', 'le', '>', 'gt', '>=', 'ge', '!=', '<>', 'ne'"
            )));
        }
    };
    let order = order([&data::text(&input)?, &other.text_or("")?]);
    order.map(accepts).map(Value::Bool).map_err(|error| error.context("Version comparison failed"))
}

/// Each key is a value that Python's ordering sorts. Keys without an order are an error even for `==`.
fn by_key([left, right]: [&str; 2], key: fn(&str) -> Result<Value>) -> Result<Ordering> {
    Ok(operators::order(&key(left)?, &key(right)?, "<")?.unwrap_or(Ordering::Equal))
}

fn invalid(text: &str) -> Diagnostic {
    Diagnostic::new(format!("invalid version number '{text}'"))
}

fn pep440(text: &str) -> Result<Version> {
    Version::parse(text).ok_or_else(|| Diagnostic::new(format!("Invalid version: '{text}'")))
}

fn number_or_text(part: &str) -> Value {
    match parse_int(part, 10) {
        Some(number) if part.bytes().all(|byte| byte.is_ascii_digit()) => number,
        _ => part.into(),
    }
}

/// Runs of digits, of small letters and of anything else, without the dots.
pub fn loose(text: &str) -> Value {
    let class = |character: &char| (character.is_ascii_digit(), character.is_ascii_lowercase());
    let mut parts = Vec::new();
    for piece in text.split('.') {
        let characters: Vec<char> = piece.chars().collect();
        parts.extend(
            characters
                .chunk_by(|left, right| class(left) == class(right))
                .map(|run| number_or_text(&String::from_iter(run))),
        );
    }
    parts.into()
}

fn groups(pattern: &str, text: &str) -> Result<Vec<Option<String>>> {
    let regex = compile(pattern, Flags { ascii: true, ..Flags::default() })?;
    let found = regex.fullmatch(text).map_err(describe)?.ok_or_else(|| invalid(text))?;
    Ok((1..=regex.groups()).map(|group| found.group(group).map(String::from)).collect())
}

fn strict_key(text: &str) -> Result<Value> {
    let parts = groups(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", text)?;
    // A final release sorts after its alphas and betas.
    Ok(parts
        .iter()
        .zip(["0", "0", "0", "final", "0"])
        .map(|(part, absent)| number_or_text(part.as_deref().unwrap_or(absent)))
        .collect())
}

fn semantic(text: &str) -> Result<Value> {
    let version =
        semver::Version::parse(text).map_err(|_| Diagnostic::new(format!("invalid semantic version '{text}'")))?;
    let core = [version.major, version.minor, version.patch].map(Value::from);
    // Numbers sort before words.
    let ranked = |part: Value| Value::from_iter([part.as_str().is_some().into(), part]);
    let identifiers = version.pre.split_terminator('.').map(number_or_text).map(ranked).collect();
    Ok(core.into_iter().chain([version.pre.is_empty().into(), identifiers]).collect())
}
