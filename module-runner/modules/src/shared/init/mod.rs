//! The init systems, as the service modules see them.

pub mod openrc;
pub mod script;
pub mod systemd;

use std::time::Duration;

use sdk::prelude::*;

choices! { State { Reloaded = "reloaded", Restarted = "restarted", Started = "started", Stopped = "stopped" } }

impl State {
    /// What a service must be told, if anything. One that is down is started rather than restarted or reloaded.
    pub fn verb(self, is_running: bool) -> Option<&'static str> {
        match (self, is_running) {
            (Self::Started, true) | (Self::Stopped, false) => None,
            (Self::Stopped, true) => Some("stop"),
            (_, false) => Some("start"),
            (Self::Restarted, true) => Some("restart"),
            (Self::Reloaded, true) => Some("reload"),
        }
    }

    /// The `state` that a task returns.
    pub fn reported(self) -> &'static str {
        if self == Self::Stopped { "stopped" } else { "started" }
    }
}

/// The verb that takes another back. A restart or a reload has none.
fn opposite(verb: &str) -> Option<&'static str> {
    Some(match verb {
        "start" => "stop",
        "stop" => "start",
        "mask" => "unmask",
        "unmask" => "mask",
        "enable" => "disable",
        "disable" => "enable",
        _ => return None,
    })
}

/// The command that `build` makes for `verb`, with the one for the opposite verb as its reverse.
pub fn reversible(verb: &str, build: impl Fn(&str) -> Command) -> Command {
    match opposite(verb) {
        Some(opposite) => build(verb).reversed_by(&build(opposite)),
        None => build(verb),
    }
}

pub fn not_found(name: &str, place: &str) -> Failure {
    failure!("Could not find the requested service {name}: {place}")
        .hint("Check the name; `service_facts` lists the host's services.")
        .parameter("name")
}

/// The wait between the stop and the start of a restart.
pub fn pause(target: &Target, seconds: i64) -> Result<()> {
    target.sleep(Duration::from_secs(if target.check_mode() { 0 } else { seconds.max(0).unsigned_abs() }))
}

/// Whether any process has `pattern` in its command line.
pub fn has_process(target: &Target, pattern: &str) -> Result<bool> {
    let processes = target.list("/proc")?;
    Ok(processes.iter().filter(|name| name.parse::<u32>().is_ok()).any(|pid| {
        let read = |file| target.peek(&format!("/proc/{pid}/{file}")).unwrap_or_default();
        let line = match read("cmdline").replace('\0', " ") {
            // A thread of the kernel has only a name. So has a zombie, which is not running.
            line if line.is_empty() && !read("stat").contains(") Z ") => format!("[{}]", read("comm").trim_end()),
            line => line,
        };
        // An ad hoc command on the same host has the pattern among its own arguments.
        line.contains(pattern) && !line.contains("pattern=")
    }))
}
