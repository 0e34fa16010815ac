//! `raw`: a command line over the connection, with no runner.

use module_runner::modules::raw::Params;

use super::files::parse;
use super::{Outcome, Task};
use crate::diagnostic::{Diagnostic, warn};
use crate::value::Map;

pub fn run(task: &Task) -> Outcome {
    let params: Params = parse(task)?;
    if !task.environment.is_empty() {
        warn(Diagnostic::new("raw module does not support the environment keyword"));
    }
    if task.check {
        return Ok(Map::new().with("skipped", true));
    }
    let output = task.raw(&params._raw_params, params.executable.as_deref().filter(|shell| !shell.is_empty()))?;
    let result = Map::new()
        .with("changed", true)
        .with("rc", i64::from(output.rc))
        .with("stdout", String::from_utf8_lossy(&output.stdout).as_ref())
        .with("stderr", String::from_utf8_lossy(&output.stderr).as_ref());
    Ok(if output.rc == 0 { result } else { result.with("failed", true).with("msg", "non-zero return code") })
}
