//! Lists of conditions, as `when`, `until` and their like take them. A list holds if all of its items do.

use base::diagnostic::Result;
use base::value::Value;
use jinja::Templar;

/// `None` if all hold.
pub fn first_unmet<'a>(conditions: &'a [Value], templar: &Templar) -> Result<Option<&'a Value>> {
    for condition in conditions {
        if !templar.condition(condition)? {
            return Ok(Some(condition));
        }
    }
    Ok(None)
}
