//! The last key that a container did not have.
//!
//! Most missing keys meet a `default`, so the search for a similar name waits until one is reported.

use std::sync::Arc;

use base::diagnostic::Diagnostic;
use base::value::Value;

use super::RENDER;

pub(super) struct MissingKey {
    error: Arc<Diagnostic>,
    container: Value,
    key: Value,
}

pub fn remember_missing_key(error: &Arc<Diagnostic>, container: &Value, key: &Value) {
    let missing = MissingKey { error: error.clone(), container: container.clone(), key: key.clone() };
    RENDER.with_borrow_mut(|render| render.missing_key = Some(missing));
}

/// The container and the key that `error` is about.
pub fn missing_key(error: &Diagnostic) -> Option<(Value, Value)> {
    let missing = RENDER.with_borrow_mut(|render| render.missing_key.take())?;
    (missing.error.cause() == error.cause()).then_some((missing.container, missing.key))
}
