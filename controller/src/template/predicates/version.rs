//! The `version` test. Each scheme turns a version into a key that Python's ordering sorts.

use module_runner::python::regex::Flags;

use crate::diagnostic::{Diagnostic, Result};
use crate::template::call::Call;
use crate::template::data::{self, operators};
use crate::template::filters::regex::{compile, describe};
use crate::template::plugins::{Function, on_data};
use crate::template::python::numbers::parse_int;
use crate::template::syntax::tree::Comparison;
use crate::value::Value;

pub const TESTS: &[Function] = &[on_data("version version_compare", version)];

fn version(input: Value, call: &mut Call) -> Result<Value> {
    let [other, operator, strict, scheme] = call.bind(["version", "operator?", "strict?", "version_type?"])?;
    if strict.given().is_some() && scheme.given().is_some() {
        return Err(Diagnostic::new("Cannot specify both 'strict' and 'version_type'"));
    }
    for (value, role) in [(&input, "Input version value"), (&other.value(), "Version parameter to compare against")] {
        if !value.is_truthy() {
            return Err(Diagnostic::new(format!("{role} cannot be empty")));
        }
    }
    let key = match scheme.str_or(if strict.flag() { "strict" } else { "loose" })? {
        "loose" => |text: &str| Ok(loose(text)),
        "strict" => strict_key,
        "semver" | "semantic" => semantic,
        "pep440" => pep440,
        other => {
            return Err(Diagnostic::new(format!(
                "Invalid version type ({other}). Must be one of 'loose', 'strict', 'semver', 'semantic', 'pep440'"
            )));
        }
    };
    let comparison = match operator.str_or("eq")? {
        "==" | "=" | "eq" => Comparison::Equal,
        "!=" | "<>" | "ne" => Comparison::NotEqual,
        "<" | "lt" => Comparison::Less,
        "<=" | "le" => Comparison::LessOrEqual,
        ">" | "gt" => Comparison::Greater,
        ">=" | "ge" => Comparison::GreaterOrEqual,
        other => {
            return Err(Diagnostic::new(format!(
                "Invalid operator type ({other}). Must be one of '==', '=', 'eq', '<', 'lt', '<=', 'le', '>', 'gt', '>=', 'ge', '!=', '<>', 'ne'"
            )));
        }
    };
    let compare = || {
        let (left, right) = (key(&data::text(&input)?)?, key(&other.text_or("")?)?);
        // Versions whose parts have no order are an error even when only asked for equality.
        operators::order(&left, &right, "<")?;
        operators::compare(comparison, &left, &right)
    };
    compare().map(Value::Bool).map_err(|error| error.context("Version comparison failed"))
}

fn number_or_text(part: &str) -> Value {
    parse_int(part, 10).filter(|_| part.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or_else(|| part.into())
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
    let found = regex
        .fullmatch(text)
        .map_err(describe)?
        .ok_or_else(|| Diagnostic::new(format!("invalid version number '{text}'")))?;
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

/// Identifiers, of which numbers sort before words, or after them.
fn identifiers<'a>(parts: impl Iterator<Item = &'a str>, numbers_first: bool) -> Value {
    let ranked = |part: Value| Value::from_iter([(part.as_str().is_some() == numbers_first).into(), part]);
    parts.filter(|part| !part.is_empty()).map(number_or_text).map(ranked).collect()
}

fn semantic(text: &str) -> Result<Value> {
    let version =
        semver::Version::parse(text).map_err(|_| Diagnostic::new(format!("invalid semantic version '{text}'")))?;
    let core = [version.major, version.minor, version.patch].map(Value::from);
    Ok(core.into_iter().chain([version.pre.is_empty().into(), identifiers(version.pre.split('.'), true)]).collect())
}

fn pep440(text: &str) -> Result<Value> {
    let pattern = concat!(
        r"v?(?:(\d+)!)?(\d+(?:\.\d+)*)",
        r"(?:[-_.]?(alpha|a|beta|b|preview|pre|c|rc)[-_.]?(\d*))?",
        r"(?:-(\d+)|[-_.]?(?:post|rev|r)[-_.]?(\d*))?",
        r"(?:[-_.]?dev[-_.]?(\d*))?",
        r"(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?",
    );
    let parts = groups(pattern, &text.trim().to_lowercase())?;
    let part = |index: usize| parts.get(index).and_then(Option::as_deref);
    let number = |digits: Option<&str>| number_or_text(digits.filter(|digits| !digits.is_empty()).unwrap_or("0"));
    let mut release: Vec<Value> = part(1).unwrap_or_default().split('.').map(number_or_text).collect();
    while release.pop_if(|last| *last == Value::Int(0)).is_some() {}
    let (post, development) = (part(4).or(part(5)), part(6));
    let stage = match part(2) {
        None if post.is_none() && development.is_some() => 0,
        Some("alpha" | "a") => 1,
        Some("beta" | "b") => 2,
        Some(_) => 3,
        None => 4,
    };
    Ok(Value::from_iter([
        number(part(0)),
        release.into(),
        stage.into(),
        number(part(3)),
        post.is_some().into(),
        number(post),
        development.is_none().into(),
        number(development),
        identifiers(part(7).unwrap_or_default().split(['-', '_', '.']), false),
    ]))
}
