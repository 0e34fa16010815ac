//! Where a variable's value comes from, and what it overrides.

use std::collections::BTreeSet;
use std::fmt;

use base::diagnostic::Origin;
use base::value::{JsonStyle, Map, Text, Value};

use super::Scope;
use crate::inventory::Level;

const HIDDEN: &str = "<vaulted>";
/// What a template reads through these cannot be told from its text.
const OPAQUE: [&str; 3] = ["hostvars", "vars", "unvault"];

#[derive(Clone, Debug)]
struct Definition {
    layer: String,
    origin: Option<Origin>,
    value: String,
}

/// It holds no secret: whatever came from the vault is replaced when it is made.
#[derive(Clone, Debug)]
pub struct Explanation {
    name: String,
    /// The rendered value, or why there is none.
    outcome: String,
    /// The winner first.
    definitions: Vec<Definition>,
}

impl Scope {
    pub fn explain(&self, name: &str) -> Explanation {
        let define = |layer: &crate::inventory::Layer| {
            let value = layer.vars.get(name)?;
            let value = if is_from_encrypted_file(&layer.vars, name) { HIDDEN.into() } else { shown(value) };
            Some(Definition { layer: layer.describe(), origin: layer.vars.key_origin(name), value })
        };
        let definitions: Vec<Definition> = self.layers.iter().rev().filter_map(define).collect();
        let written = definitions.first().map(|winner| winner.value.as_str()).unwrap_or_default();
        let outcome = if self.is_safe_to_render(name) {
            match self.templar().resolve(name) {
                Ok(Some(value)) => format!("= {}", shown(&value)),
                Ok(None) => "is undefined".into(),
                Err(error) => format!("= {written} (not rendered: {})", error.cause()),
            }
        } else {
            format!("= {written}")
        };
        Explanation { name: name.into(), outcome, definitions }
    }

    /// The names that someone defined, as opposed to those that errand supplies.
    pub fn defined_names(&self) -> Vec<&str> {
        let layers = self.layers.iter().filter(|layer| layer.level != Level::Magic);
        let mut names: Vec<&str> = layers.flat_map(|layer| layer.vars.named()).map(|(name, _)| name).collect();
        names.sort_unstable();
        names.dedup();
        names.retain(|name| *name != "ansible_facts");
        names
    }

    /// Whether rendering `written` could draw on the vault. A number computed from a secret carries no mark.
    pub fn may_use_secret(&self, written: &Value) -> bool {
        self.reaches(written, &OPAQUE, &mut BTreeSet::new())
    }

    /// Whether a template in `written` names something that `is_wanted`, itself or through other variables.
    pub fn may_use(&self, written: &Value, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        let (mut seen, mut left) = (BTreeSet::new(), vec![written.clone()]);
        while let Some(value) = left.pop() {
            for word in template_words(&value).into_iter().filter(|word| seen.insert(word.to_string())) {
                if is_wanted(word) {
                    return true;
                }
                left.extend(self.stored(word).filter(|inner| !inner.summary().is_plain()));
            }
        }
        false
    }

    /// Whether `value` holds a secret or leads to one, or to one of `words`.
    fn reaches(&self, value: &Value, words: &[&str], seen: &mut BTreeSet<String>) -> bool {
        let mut leads_there = |word: &str| {
            words.contains(&word)
                || self.layers.iter().any(|layer| is_from_encrypted_file(&layer.vars, word))
                || (seen.insert(word.into())
                    && self.stored(word).is_some_and(|inner| self.reaches(&inner, words, seen)))
        };
        value.holds_secret() || template_words(value).into_iter().any(&mut leads_there)
    }

    /// Explaining must show no secret and have no effect, and a lookup could run a command.
    fn is_safe_to_render(&self, name: &str) -> bool {
        let reference = Text::authored(&format!("{{{{ {name} }}}}"), None).into();
        !self.reaches(&reference, &[&OPAQUE[..], &["lookup", "query", "q"]].concat(), &mut BTreeSet::new())
    }
}

/// Every word inside a template's tags, which includes every variable that it uses.
fn template_words(value: &Value) -> BTreeSet<&str> {
    match value {
        Value::Str(text) if text.is_template() => {
            let tags = text.split("}}").filter_map(|part| Some(part.split_once('{')?.1));
            tags.flat_map(|tag| tag.split(|c: char| !c.is_alphanumeric() && c != '_')).collect()
        }
        Value::List(items) => items.iter().flat_map(template_words).collect(),
        Value::Map(map) => map.values().flat_map(template_words).collect(),
        _ => BTreeSet::new(),
    }
}

/// Numbers and flags carry no vault mark, so it is their key that shows an encrypted file.
fn is_from_encrypted_file(vars: &Map, name: &str) -> bool {
    vars.contains(name) && vars.keys().any(|key| key.as_str() == Some(name) && key.holds_secret())
}

fn shown(value: &Value) -> String {
    without_secrets(value)
        .json_text(&JsonStyle { sort_keys: false, ..JsonStyle::LINE })
        .replace(&format!("\"{HIDDEN}\""), HIDDEN)
}

fn without_secrets(value: &Value) -> Value {
    match value {
        Value::List(items) | Value::Tuple(items) => items.iter().map(without_secrets).collect(),
        Value::Map(map) if !map.keys().any(Value::holds_secret) => {
            map.iter().map(|(key, item)| (key.clone(), without_secrets(item))).collect::<Map>().into()
        }
        _ if value.holds_secret() => HIDDEN.into(),
        _ => value.clone(),
    }
}

impl Explanation {
    /// Equal for two explanations whose winning definition is the same one.
    pub fn winner(&self) -> Option<(String, Option<Origin>)> {
        self.definitions.first().map(|winner| (winner.layer.clone(), winner.origin))
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.name, self.outcome)?;
        for (rank, Definition { layer, origin, value }) in self.definitions.iter().enumerate() {
            write!(out, "\n  {:9} {layer}", if rank == 0 { "from" } else { "overrides" })?;
            if let Some(origin) = origin {
                write!(out, " at {}", origin.file_and_line())?;
            }
            if rank > 0 || !self.outcome.starts_with(&format!("= {value}")) {
                write!(out, ": {value}")?;
            }
        }
        Ok(())
    }
}
