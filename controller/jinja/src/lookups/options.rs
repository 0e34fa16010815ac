//! A lookup's terms and options, converted as Ansible converts a plugin's settings.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Text, Value, key_value};

use crate::call::FunctionCall;
use crate::data;

/// The terms, which must be strings.
pub fn text_terms(call: &mut FunctionCall) -> Result<Vec<Text>> {
    text_terms_or(call, |term| format!("'{}' object has no attribute 'split'", term.type_name()))
}

/// The same, with a lookup's own words for a term that is none.
pub fn text_terms_or(call: &mut FunctionCall, refusal: fn(&Value) -> String) -> Result<Vec<Text>> {
    let refuse = |term: &Value| {
        let hint = if data::is_sequence(term) {
            "Pass a list's items as terms with *list."
        } else {
            "Each term must be a string."
        };
        Diagnostic::new(refusal(&data::settle(term).unwrap_or_else(|_| term.clone()))).hint(hint)
    };
    let text = |term: &Value| data::as_text(term).cloned().ok_or_else(|| refuse(term));
    call.take_positional().iter().map(text).collect()
}

/// An option that is `none` counts as not given.
#[derive(Clone)]
pub struct LookupOptions {
    lookup: &'static str,
    known: &'static [&'static str],
    values: Map,
}

impl LookupOptions {
    /// Takes the `known` options out of the call.
    pub fn take(call: &mut FunctionCall, known: &'static [&'static str]) -> Result<Self> {
        let mut options = Self { lookup: "", known, values: Map::new() };
        for name in known {
            if let Some(value) = call.keyword(name).given() {
                options.values.insert(*name, data::settle(value)?);
            }
        }
        Ok(options)
    }

    /// Names the lookup in its errors, as Ansible does.
    pub fn of(self, lookup: &'static str) -> Self {
        Self { lookup, ..self }
    }

    fn title(&self, name: &str) -> String {
        match self.lookup {
            "" => format!("'{name}'"),
            lookup => format!("'{name}' for '{lookup}' lookup plugin"),
        }
    }

    pub fn check_known(&self, names: &[&str]) -> Result<()> {
        let unknown: Vec<&str> = names.iter().copied().filter(|name| !self.known.contains(name)).collect();
        let Some(first) = unknown.first() else { return Ok(()) };
        let message = match self.lookup {
            "password" => format!("Unrecognized parameter(s) given to password lookup: {}", unknown.join(", ")),
            "sequence" => format!("unrecognized arguments to with_sequence: ['{}']", unknown.join("', '")),
            "ini" => format!("'{first}' is not a valid option."),
            _ => format!("'{first}' is not a valid option"),
        };
        Err(Diagnostic::new(message).suggest(first, self.known))
    }

    /// Back to the defaults.
    pub fn clear(&mut self) {
        self.values = Map::new();
    }

    pub fn set(&mut self, name: &str, value: Value) -> Result<()> {
        self.check_known(&[name])?;
        self.values.insert(name, value);
        Ok(())
    }

    /// Reads `words name=value ...`. Gives the words, and these options with those of the term over them.
    pub fn with_term(&self, term: &Text) -> Result<(String, Self)> {
        let (mut options, mut pairs) = (self.clone(), key_value::parse(term, false)?);
        let words = pairs.remove("_raw_params").map(|words| words.to_string()).unwrap_or_default();
        self.check_known(&pairs.named().map(|(name, _)| name).collect::<Vec<_>>())?;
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
        let refuse = |value: &Value| {
            Diagnostic::new(format!("Invalid value provided for '{kind}': {}", value.repr()))
                .context(format!("Config {} from 'Direct' has an invalid value", self.title(name)))
        };
        self.get(name).map(|value| convert(value).ok_or_else(|| refuse(value))).transpose()
    }

    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.convert(name, "boolean", Value::to_bool)?.unwrap_or(default))
    }

    pub fn integer(&self, name: &str) -> Result<Option<i64>> {
        self.convert(name, if self.lookup == "csvfile" { "int" } else { "integer" }, Value::to_int)
    }

    pub fn size_or(&self, name: &str, default: usize) -> Result<usize> {
        Ok(self.convert(name, "integer", |value| value.to_int()?.try_into().ok())?.unwrap_or(default))
    }

    /// The first choice is the default.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> Result<&'static str> {
        let given = self.text(name);
        let found = choices.iter().find(|choice| given.as_ref().is_none_or(|given| given == *choice));
        let refuse = || {
            Diagnostic::new(format!("Invalid value '{}' for config {}.", self.text_or(name, ""), self.title(name)))
                .hint(format!("Valid values are: {}", choices.join(", ")))
        };
        found.copied().ok_or_else(refuse)
    }

    /// A list, whose lists are spread out, or a string with commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        match self.get(name) {
            None => Vec::new(),
            Some(Value::List(items) | Value::Tuple(items)) => {
                let spread = items.iter().flat_map(|item| item.as_list().unwrap_or(std::slice::from_ref(item)));
                spread.map(Value::to_string).collect()
            }
            Some(other) => other.to_string().split(',').map(|item| item.trim().into()).collect(),
        }
    }
}
