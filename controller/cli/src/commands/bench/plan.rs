//! The play that is timed. It runs in check mode and needs no files of its own, so there is never anything to clean up.

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use protocol::Json;
use serde_json::json;

pub const MODES: [&str; 3] = ["resident", "oneshot", "shell"];
/// The names of the tasks say what each measures. A sample has the name of its mode.
pub const FIRST_CONTACT: &str = "first contact";
pub const ROUND_TRIP: &str = "round trip";
/// Before a mode's name, for the task that starts its runner or shell.
pub const WARM_UP: &str = "warm up ";

pub fn play(pattern: &str, samples: usize) -> Result<Map> {
    let ping = |name: &str| json!({"name": name, "ansible.builtin.ping": {}});
    // Outside any block, so that a wrong password is tried once.
    let mut tasks = vec![in_mode(ping(FIRST_CONTACT), MODES[0])];
    for mode in MODES {
        let mut block = vec![ping(&format!("{WARM_UP}{mode}"))];
        if mode == MODES[0] {
            block.extend((0..samples).map(|_| ping(ROUND_TRIP)));
        }
        block.extend((0..samples).map(|index| sample(mode, index)));
        tasks.push(in_mode(json!({"block": block, "rescue": [{"meta": "noop"}]}), mode));
    }
    let play = json!({
        "hosts": pattern, "gather_facts": false, "strategy": "host_pinned", "check_mode": true, "tags": "always",
        "tasks": tasks,
    });
    let play = base::yaml::parse_data(&play.to_string())?;
    Value::as_map(&play).cloned().ok_or_else(|| Diagnostic::new("The play to time is not a mapping."))
}

fn in_mode(mut step: Json, mode: &str) -> Json {
    step["vars"] = json!({"errand_exec_mode": mode});
    step
}

fn sample(mode: &str, index: usize) -> Json {
    let (module, args) = match index % 4 {
        0 => ("file", json!({"path": "/", "state": "directory"})),
        1 => ("copy", json!({"dest": "/tmp/errand-bench", "content": "key = value\n".repeat(85)})),
        2 => ("stat", json!({"path": "/etc/passwd", "get_mime": false, "get_attributes": false})),
        _ => ("lineinfile", json!({"path": "/etc/passwd", "line": "errand bench: no such line", "state": "absent"})),
    };
    json!({"name": mode, format!("ansible.builtin.{module}"): args})
}
