//! `raw`: a command line over the connection, with no runner.

use action_params::raw::Params;
use base::diagnostic::{Diagnostic, warn};
use base::value::Map;
use pycompat::bytes;

use super::files::{diagnose, known_arguments};
use super::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let params: Params = sdk::params::parse(task.invoked_as, known_arguments::<Params>(task)?)
        .map_err(|failure| diagnose(task, failure))?;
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
        .with("stdout", bytes::decode(&output.stdout).as_ref())
        .with("stderr", bytes::decode(&output.stderr).as_ref());
    Ok(if output.rc == 0 { result } else { result.with("failed", true).with("msg", "non-zero return code") })
}
