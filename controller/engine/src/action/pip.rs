//! `pip`: tells the module which Python the inventory names for the host.

use transport::session::Call;

use super::{Outcome, Task};

pub fn run(task: &Task) -> Outcome {
    let mut request = task.request(task.module, task.args.to_json()?);
    let python = task.target_templar.resolve("ansible_python_interpreter")?;
    // `auto` and its kin ask for a search.
    if let Some(python) = python.as_ref().and_then(|python| python.as_str()).filter(|line| !line.starts_with("auto")) {
        request.internal.insert("python".into(), python.into());
    }
    task.send(Call::new(request))
}
