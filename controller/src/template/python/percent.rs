//! Python's `%` formatting.

use crate::diagnostic::{Diagnostic, Result};
use crate::value::Value;

pub fn format(_pattern: &str, _arguments: &Value) -> Result<String> {
    Err(Diagnostic::new("% formatting is not supported"))
}
