//! `setup` on a host without Python. Roles expect `ansible_python` everywhere, so it describes the one that would be lent,
//! and the local facts that they write in Python run under that.

use action_params::python_facts::{ARCHITECTURE, PythonFacts, SCRIPT_LACKS_PYTHON};
use base::diagnostic::Result;
use base::value::Map;
use protocol::{Json, Response};

use super::prepared::result_of;
use super::{Action, HostTask, Prepared, foreign};

pub static ACTION: Action = Action::half_of("setup", prepare);

/// A lent Python has no lasting path. This is where the host's own will be, once a role has installed it.
const EXECUTABLE: &str = "/usr/bin/python3";

fn prepare(task: &HostTask) -> Result<Prepared> {
    let call = task.call("setup", &task.args)?;
    Ok(Prepared::dialogue(move |task, sender| {
        let mut response = sender.send(task, call)?;
        if response.result.contains_key(SCRIPT_LACKS_PYTHON) {
            response = foreign::send_with_python(task, sender, "setup")?.unwrap_or(response);
        }
        response.result.shift_remove(SCRIPT_LACKS_PYTHON);
        Ok(complete(task, response))
    }))
}

fn complete(task: &HostTask, mut response: Response) -> Map {
    let architecture = response.result.shift_remove(ARCHITECTURE);
    if let Some(Json::Object(facts)) = response.result.get_mut("ansible_facts") {
        let lent = || {
            let version = foreign::version_to_lend(task, architecture.as_ref()?.as_str()?)?;
            Some(PythonFacts { executable: EXECUTABLE.into(), version })
        };
        facts.retain(|name, value| {
            match name.as_str() {
                "ansible_python" if value.is_null() => *value = lent().map(|it| it.python()).into(),
                "ansible_python_version" if value.is_null() => *value = lent().map(|it| it.python_version()).into(),
                _ => return true,
            }
            !value.is_null()
        });
    }
    result_of(response)
}
