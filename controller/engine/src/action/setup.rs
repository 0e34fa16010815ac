//! Which Python `setup` describes. Roles expect `ansible_python` everywhere, so on a host without one it is the one that
//! would be lent, and the local facts that they write in Python run under that.

use action_params::python_facts::{ARCHITECTURE, PythonFacts, SCRIPT_LACKS_PYTHON};
use base::diagnostic::Result;
use base::value::Map;
use protocol::{ActionData, Json, Response};

use super::prepared::result_of;
use super::{Action, HostTask, Prepared, foreign};

pub static ACTION: Action = Action::half_of("setup", prepare);

/// A lent Python has no lasting path. This is where the host's own will be, once a role has installed it.
const EXECUTABLE: &str = "/usr/bin/python3";

fn prepare(task: &HostTask) -> Result<Prepared> {
    let mut call = task.call("setup", &task.args)?;
    // The name may be made of facts that are yet to be gathered.
    let named = foreign::named_interpreter(task).ok().flatten();
    call.request.action_data = named.map(ActionData::Python).unwrap_or_default();
    Ok(Prepared::dialogue(move |task, sender| {
        let mut response = sender.send(task, call)?;
        if response.result.contains_key(SCRIPT_LACKS_PYTHON) {
            let again = foreign::send_with_python(task, sender, "setup")?;
            response = match again {
                Some(again) => with_python_facts_of(&response, again),
                None => response,
            };
        }
        response.result.shift_remove(SCRIPT_LACKS_PYTHON);
        Ok(complete(task, response))
    }))
}

/// Only the first request tells the host which Python the user has named.
fn with_python_facts_of(first: &Response, mut second: Response) -> Response {
    if let (Some(known), Some(Json::Object(facts))) =
        (first.result.get("ansible_facts"), second.result.get_mut("ansible_facts"))
    {
        for name in ["ansible_python", "ansible_python_version"] {
            facts.extend(known.get(name).filter(|fact| !fact.is_null()).map(|fact| (name.to_owned(), fact.clone())));
        }
    }
    second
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
