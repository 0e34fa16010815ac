//! `when`, `until`, `that` and the other keywords that need a yes or a no.

use base::config::settings::template::ALLOW_BROKEN_CONDITIONALS;
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::diagnostic::{deprecate, deprecation};
use base::value::{Text, Value};

use super::Templar;
use crate::data;
use crate::syntax::Form;

/// Whether a conditional is written as a template, whose result is then the expression.
pub fn is_wrapped(text: &str) -> bool {
    ["{{", "{%", "{#"].iter().any(|open| text.trim_start().starts_with(open))
        && ["}}", "%}", "#}"].iter().any(|close| text.trim_end().ends_with(close))
}

impl Templar {
    /// One entry of a conditional.
    pub fn condition(&self, value: &Value) -> Result<bool> {
        let text = match value {
            Value::Bool(flag) => return Ok(*flag),
            Value::None => return Ok(true),
            Value::Str(text) if text.trim().is_empty() => return self.empty(value),
            Value::Str(text) => text.clone(),
            Value::Vaulted(secret) => secret.reveal()?,
            _ if self.allows_broken() => return self.not_boolean(value, value),
            _ => {
                let error = Diagnostic::new("Conditional expressions must be strings.")
                    .hint("Quote the whole expression: YAML reads 'a: b' as a mapping.");
                return self.broken(error, value, value.is_truthy());
            }
        };
        let result = self.outermost(|| self.evaluate_condition(&text)).map_err(|error| match error.kind() {
            DiagnosticKind::Undefined => error.context("Error while evaluating conditional"),
            _ => error,
        })?;
        match result {
            None => self.empty(value),
            Some(Value::Bool(flag)) => Ok(flag),
            Some(Value::Omit) => Err(super::omitted().at(text.origin())),
            Some(other) => self.not_boolean(&other, value),
        }
    }

    fn empty(&self, conditional: &Value) -> Result<bool> {
        let message = match self.allows_broken() {
            true => "Empty conditional expression was evaluated as True.",
            false => "Empty conditional expressions are not allowed.",
        };
        self.broken(Diagnostic::new(message), conditional, true)
    }

    fn not_boolean(&self, result: &Value, conditional: &Value) -> Result<bool> {
        let place = result.origin().or(conditional.origin()).filter(|_| !result.is_none());
        let place = place.map_or_else(|| "<unknown>".into(), |origin| origin.to_string());
        let (truth, kind) = (Value::Bool(result.is_truthy()), result.type_name());
        let error = Diagnostic::new(format!(
            "Conditional result ({truth}) was derived from value of type '{kind}' at '{place}'. \
             Conditionals must have a boolean result."
        ));
        let hint = "Compare the value, or convert it with '| bool', 'is truthy' or '| length > 0'.";
        self.broken(error.hint(hint), conditional, result.is_truthy())
    }

    fn allows_broken(&self) -> bool {
        self.environment().config.flag(&ALLOW_BROKEN_CONDITIONALS)
    }

    /// `None` if it is a template that gives an empty expression.
    fn evaluate_condition(&self, text: &Text) -> Result<Option<Value>> {
        let trimmed = text.trim();
        let result = if !is_wrapped(text) {
            self.evaluate(text, Form::Condition)?
        } else {
            let text = if trimmed.len() < text.len() { text.derive(trimmed) } else { text.clone() };
            match self.evaluate(&text, Form::Template)? {
                Value::Str(expression) if expression.trim().is_empty() => return Ok(None),
                Value::Str(expression) => self.evaluate(&expression, Form::Condition)?,
                other => {
                    if !self.control().is_quiet() {
                        let message =
                            "Conditionals should not be surrounded by templating delimiters such as {{ }} or {% %}.";
                        deprecate(deprecation(message, "2.23").at(text.origin()));
                    }
                    other
                }
            }
        };
        data::finish::finish(&result).map(Some).map_err(super::in_expression)
    }

    /// What older Ansible made of a conditional that is now an error, if the setting allows that.
    fn broken(&self, error: Diagnostic, conditional: &Value, fallback: bool) -> Result<bool> {
        let error = error.at(conditional.origin());
        if !self.allows_broken() {
            return Err(error.note("The setting ALLOW_BROKEN_CONDITIONALS turns this error into a warning.", None));
        }
        if !self.control().is_quiet() {
            deprecate(deprecation(&error, "2.23").at(conditional.origin()));
        }
        Ok(fallback)
    }
}
