//! `raw`: a command line over the connection, with no runner.

use base::diagnostic::Result;
use base::value::{Map, Value};
use pycompat::bytes;
use sdk::{module, params};

use super::prepared::{Answered, Sender};
use super::{Action, ActionKind, HostTask, Prepared};

module! {
    /// Run a command line over the bare connection
    ///
    /// No runner is sent, so this works on anything that offers a command line. It always counts as a change, and
    /// check mode skips it.
    name: "raw",
    params: Params,
    features: [FreeForm, OverShell, IgnoresOtherKeys, NoAsync, Irreplaceable, ShowsOutput],
    returns: {
        /// The exit code.
        rc: int,
        /// The standard output.
        stdout: str,
        /// The standard error.
        stderr: str,
    },
    examples: "
- name: Ask the appliance for its version
  raw: show version
",
}

params! {
    Params {
        /// The command line, written straight after the module's name.
        _raw_params: String,
        /// A shell to run it in, instead of the login shell.
        executable: Option<String>,
    }
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::ForHost(prepare));

fn prepare(task: &HostTask) -> Result<Prepared> {
    let args = task.known_arguments::<Params>().to_json()?;
    let params: Params = params::parse(task.invoked_as, args).map_err(|failure| task.diagnose(failure))?;
    if task.check {
        return Ok(Prepared::Done(Map::new().with("skipped", true)));
    }
    Ok(Prepared::dialogue(move |task, sender| run(&params, task, sender)))
}

fn run(params: &Params, task: &HostTask, sender: &Sender) -> Answered {
    let output =
        sender.raw(task, &params._raw_params, params.executable.as_deref().filter(|shell| !shell.is_empty()))?;
    let mut result = Map::new()
        .with("changed", true)
        .with("rc", i64::from(output.rc))
        .with("stdout", bytes::decode(&output.stdout).as_ref())
        .with("stderr", bytes::decode(&output.stderr).as_ref());
    if !task.environment.is_empty() {
        result.insert("warnings", Value::from_iter(["raw module does not support the environment keyword"]));
    }
    Ok(if output.rc == 0 { result } else { result.with("failed", true).with("msg", "non-zero return code") })
}
