//! `setup`: roles expect `ansible_python` on every host, so where there is no Python it describes the one that would be lent.

use action_params::python_facts::PythonFacts;
use base::diagnostic::Result;
use base::value::Map;
use protocol::{Json, Response};

use super::prepared::result_of;
use super::{Action, HostTask, Prepared, foreign};

pub static ACTION: Action = Action::half_of("setup", prepare);

/// A lent Python has no lasting path. This is where the host's own will be, once a role has installed it.
const EXECUTABLE: &str = "/usr/bin/python3";

fn prepare(task: &HostTask) -> Result<Prepared> {
    Ok(Prepared::request(task.call("setup", &task.args)?, complete))
}

fn complete(task: &HostTask, mut response: Response) -> Result<Map> {
    if let Some(Json::Object(facts)) = response.result.get_mut("ansible_facts") {
        let lent =
            || foreign::version_to_lend(task).map(|version| PythonFacts { executable: EXECUTABLE.into(), version });
        facts.retain(|name, value| {
            match name.as_str() {
                "ansible_python" if value.is_null() => *value = lent().map(|it| it.python()).into(),
                "ansible_python_version" if value.is_null() => *value = lent().map(|it| it.python_version()).into(),
                _ => return true,
            }
            !value.is_null()
        });
    }
    Ok(result_of(response))
}
