//! Jinja's and Python's own small types.

use std::fmt;

use base::diagnostic::{Diagnostic, Result};
use base::value::{DateTime, Map, Object, Text, Value};
use parking_lot::Mutex;

use super::object;
use super::position::position;
use crate::limits;

/// What an inline `if` without `else` gives: empty and false, and not an error to use.
#[derive(Debug)]
pub struct Blank;

impl Blank {
    pub const MISUSE: &str = "the inline if-expression evaluated to false and no else section was defined.";

    /// It is no number, not even 0.
    pub fn refuse(value: &Value) -> Result<()> {
        super::downcast::<Self>(value).map_or(Ok(()), |_| Err(Diagnostic::new(Self::MISUSE)))
    }

    pub fn value() -> Value {
        object(Self)
    }
}

impl Object for Blank {
    fn type_name(&self) -> &'static str {
        "Undefined"
    }
}

/// What `import` and `self` give: names that are reached with a dot.
#[derive(Debug)]
pub struct TemplateModule {
    pub names: Map,
    /// What an imported template printed. An error in that counts only where the text is used.
    pub text: Option<Result<Text>>,
}

impl Object for TemplateModule {
    fn type_name(&self) -> &'static str {
        "TemplateModule"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.names.get_by_value(key).cloned())
    }
}

/// A string that needs no more HTML escaping.
#[derive(Debug)]
pub struct Markup(pub Text);

impl Markup {
    pub fn value(text: impl Into<Text>) -> Value {
        object(Self(text.into()))
    }

    pub fn escape_str(text: &str) -> String {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&#34;")
            .replace('\'', "&#39;")
    }

    /// The value's text, escaped unless it is markup already.
    pub fn escape(value: &Value) -> Result<Text> {
        match super::downcast::<Self>(value) {
            Some(markup) => Ok(markup.0.clone()),
            None => {
                let text = super::text(value)?;
                limits::check_text(text.len() + 4 * text.bytes().filter(|byte| b"&<>\"'".contains(byte)).count())?;
                Ok(Self::escape_str(&text).into())
            }
        }
    }
}

impl Object for Markup {
    fn type_name(&self) -> &'static str {
        "Markup"
    }
}

/// `step` is not 0.
#[derive(Debug)]
pub struct Range {
    pub start: i64,
    pub stop: i64,
    pub step: i64,
}

impl Range {
    pub fn len(&self) -> usize {
        let (span, step) = (i128::from(self.stop) - i128::from(self.start), i128::from(self.step));
        usize::try_from((span + step - step.signum()) / step).unwrap_or(0)
    }

    pub fn nth(&self, index: usize) -> Value {
        Value::Int(i128::from(self.start) + i128::from(self.step) * index as i128)
    }

    pub fn items(&self) -> Result<Vec<Value>> {
        limits::check_items(self.len())?;
        Ok((0..self.len()).map(|index| self.nth(index)).collect())
    }

    pub fn contains(&self, number: i64) -> bool {
        let (distance, step) = (i128::from(number) - i128::from(self.start), i128::from(self.step));
        distance % step == 0 && (0..self.len() as i128).contains(&(distance / step))
    }
}

impl fmt::Display for Range {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let step = if self.step == 1 { String::new() } else { format!(", {}", self.step) };
        write!(formatter, "range({}, {}{step})", self.start, self.stop)
    }
}

impl Object for Range {
    fn type_name(&self) -> &'static str {
        "range"
    }

    fn repr(&self) -> String {
        self.to_string()
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(match key.as_str() {
            Some("start") => Some(self.start.into()),
            Some("stop") => Some(self.stop.into()),
            Some("step") => Some(self.step.into()),
            _ => position(key, self.len()).map(|index| self.nth(index)),
        })
    }
}

/// A tuple whose items also have names, such as `grouper` and `list` in a result of `groupby`.
#[derive(Debug)]
pub struct NamedTuple {
    pub names: &'static [&'static str],
    pub items: Vec<Value>,
}

impl Object for NamedTuple {
    fn type_name(&self) -> &'static str {
        "tuple"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let by_name = self.names.iter().position(|name| key.as_str() == Some(name));
        Ok(by_name.or_else(|| position(key, self.items.len())).and_then(|index| self.items.get(index)).cloned())
    }
}

/// Python's `time`, which leaves a template as its text.
#[derive(Debug)]
pub struct TimeOfDay {
    /// On the day that `strftime` takes for it.
    pub moment: DateTime,
    pub text: Text,
}

impl Object for TimeOfDay {
    fn type_name(&self) -> &'static str {
        "time"
    }
}

#[derive(Debug)]
pub struct Namespace(pub Mutex<Map>);

impl Object for Namespace {
    fn type_name(&self) -> &'static str {
        "Namespace"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        Ok(self.0.lock().get_by_value(key).cloned())
    }
}
