//! The request for a module whose arguments need nothing more from the controller.

use base::diagnostic::Result;
use base::value::Map;

use super::{HostTask, Prepared, foreign};

/// `module` is a native one's short name, or another's full name.
pub fn prepare(task: &HostTask, module: &str, args: &Map) -> Result<Prepared> {
    if module.contains('.') {
        return foreign::prepare(task, module, args);
    }
    match foreign::twin_for(task, module, args) {
        Some(twin) => foreign::prepare(task, &twin, args),
        None => Ok(task.call(module, args)?.into()),
    }
}
