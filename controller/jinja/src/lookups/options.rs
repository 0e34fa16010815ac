//! A lookup's terms and options, converted as Ansible converts a plugin's settings.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Text, Value, key_value};

use crate::call::FunctionCall;
use crate::data;

/// The terms, which must be strings.
pub fn text_terms(call: &mut FunctionCall) -> Result<Vec<Text>> {
    let text = |term: &Value| {
        let refuse = || Diagnostic::new(format!("each term must be a string, not {}", term.type_name()));
        data::as_text(term).cloned().ok_or_else(refuse)
    };
    call.take_positional().iter().map(text).collect()
}

/// An option that is `none` counts as not given.
#[derive(Clone)]
pub struct LookupOptions {
    known: &'static [&'static str],
    values: Map,
}

impl LookupOptions {
    /// Takes the `known` options out of the call.
    pub fn take(call: &mut FunctionCall, known: &'static [&'static str]) -> Result<Self> {
        let mut options = Self { known, values: Map::new() };
        for name in known {
            if let Some(value) = call.keyword(name).given() {
                options.values.insert(*name, data::settle(value)?);
            }
        }
        Ok(options)
    }

    pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
        if !self.known.contains(&name) {
            return Err(Diagnostic::new(format!("'{name}' is not a valid option")).suggest(name, self.known));
        }
        self.values.insert(name, value);
        Ok(())
    }

    /// Reads `words name=value ...`. Gives the words, and these options with those of the term over them.
    pub fn with_term(&self, term: &Text) -> Result<(String, Self)> {
        let (mut options, mut pairs) = (self.clone(), key_value::parse(term, false)?);
        let words = pairs.remove("_raw_params").map(|words| words.to_string()).unwrap_or_default();
        pairs.named().try_for_each(|(name, value)| options.set(name, value.clone()))?;
        Ok((words, options))
    }

    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.get(name).filter(|value| !value.is_none())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).map(Value::to_string)
    }

    pub fn text_or(&self, name: &str, default: &str) -> String {
        self.text(name).unwrap_or_else(|| default.into())
    }

    fn convert<T>(&self, name: &str, kind: &str, convert: fn(&Value) -> Option<T>) -> Result<Option<T>> {
        let refuse =
            |value: &Value| Diagnostic::new(format!("The option '{name}' must be {kind}, not {}", value.repr()));
        self.get(name).map(|value| convert(value).ok_or_else(|| refuse(value))).transpose()
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.convert(name, "true or false", Value::to_bool)?.unwrap_or(default))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        self.convert(name, "a whole number", Value::to_int)
    }

    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        Ok(self.convert(name, "a whole number from 0", |value| value.to_int()?.try_into().ok())?.unwrap_or(default))
    }

    /// The first choice is the default.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let given = self.text(name);
        let found = choices.iter().find(|choice| given.as_ref().is_none_or(|given| given == *choice));
        let refuse = || {
            Diagnostic::new(format!(
                "The option '{name}' must be one of {}, not '{}'",
                choices.join(", "),
                self.text_or(name, "")
            ))
        };
        found.copied().ok_or_else(refuse)
    }

    /// A list, or a string with commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.get(name) {
            None => Vec::new(),
            Some(Value::List(items) | Value::Tuple(items)) => items.iter().map(Value::to_string).collect(),
            Some(other) => other.to_string().split(',').map(|item| item.trim().into()).collect(),
        }
    }
}
