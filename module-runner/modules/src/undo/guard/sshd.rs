//! Keeps the SSH server in step with its files, before a proof and after a rollback.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal};
use sdk::undo::store;

use super::super::record::{Record, RecordedStep};
use super::super::turn::output;
use super::plan::Plan;

/// sshd writes it each time that it has read its configuration and listens.
const PID_FILE: &str = "/run/sshd.pid";
const RELOAD_TIMEOUT: Duration = Duration::from_secs(5);

fn server() -> Option<Pid> {
    let pid: i32 = fs::read_to_string(PID_FILE).ok()?.trim().parse().ok()?;
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    Pid::from_raw(pid).filter(|_| name.trim() == "sshd")
}

/// For a file that is gone, it is its folder's.
fn changed_at(path: &Path) -> Option<(i64, i64)> {
    path.ancestors().find_map(|path| path.metadata().ok()).map(|it| (it.ctime(), it.ctime_nsec()))
}

/// Otherwise a login would prove the old configuration, and the next restart could lock everybody out for good.
/// Gives whether it had to. The error is what sshd has against the new one.
pub fn load_changed_config(folder: &Path, plan: &Plan) -> Result<bool, String> {
    let Some(server) = server().filter(|_| folder.join(store::LOG).exists()) else { return Ok(false) };
    let Ok(record) = Record::open(folder) else { return Ok(false) };
    let steps = record.steps.iter().filter(|it| it.step.round == plan.arming.round);
    let files = steps.flat_map(|it| &it.step.paths).filter(|it| it.path.starts_with("/etc/ssh/sshd_config"));
    let changed = files.filter_map(|it| changed_at(Path::new(&it.path))).max();
    let loaded = changed_at(Path::new(PID_FILE));
    if changed <= loaded {
        return Ok(false);
    }
    output(&["sshd", "-t"], "").map_err(|obstacle| format!("sshd would not start again ({})", obstacle.0))?;
    _ = rustix::process::kill_process(server, Signal::HUP);
    let started = Instant::now();
    let is_back = || Path::new(PID_FILE).exists() && changed_at(Path::new(PID_FILE)) != loaded;
    while !is_back() && started.elapsed() < RELOAD_TIMEOUT {
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(true)
}

pub fn may_have_changed(step: &RecordedStep) -> bool {
    let is_cut_off = step.after.is_none() && !step.step.trees.is_empty();
    is_cut_off || step.step.paths.iter().any(|change| change.path.starts_with("/etc/ssh/"))
}

/// The play may have restarted, stopped or masked the server with a command, of which the record knows nothing.
pub fn restore(plan: &Plan, is_changed: bool) {
    let systemctl = |words: &[&str]| output(&[&["systemctl"], words].concat(), "").is_ok();
    for unit in &plan.ssh_units {
        if !systemctl(&["is-active", unit]) {
            systemctl(&["unmask", unit]);
            systemctl(&["reset-failed", unit]);
            systemctl(&["start", unit]);
        } else if is_changed && unit.ends_with(".socket") {
            // A generator may take its port from sshd_config.
            systemctl(&["daemon-reload"]);
            systemctl(&["restart", unit]);
        } else if is_changed {
            systemctl(&["reload-or-restart", unit]);
        }
    }
    if let Some(server) = server().filter(|_| is_changed && plan.ssh_units.is_empty()) {
        _ = rustix::process::kill_process(server, Signal::HUP);
    }
}
