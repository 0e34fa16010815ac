//! `policy_rc_d`: a stand-in for the script that tells packages whether to start their services.

use sdk::prelude::*;

const SCRIPT: &str = "/usr/sbin/policy-rc.d";
/// Where the host's own script is kept meanwhile. The name is fixed, so that the next task can restore it if this one
/// is cut off.
const SAVED: &str = "/usr/sbin/policy-rc.d.errand-saved";
const HEADER: &str = "#!/bin/sh\n# Stands in for the length of one apt task.\n";

fn is_stand_in(target: &Target) -> bool {
    target.peek(SCRIPT).is_some_and(|script| script.starts_with(HEADER))
}

pub fn impose(target: &mut Target, exit_code: i64) -> Result<()> {
    if !is_stand_in(target) {
        target.apply(step::Remove(SAVED))?;
        if target.lstat(SCRIPT)?.is_some() {
            target.apply(step::Link { path: SAVED, to: SCRIPT, hard: true })?;
        }
    }
    let script = format!("{HEADER}exit {exit_code}\n");
    target
        .apply(step::Write::bytes(SCRIPT, script.as_bytes(), &FileAttributes::of_mode(0o755)).without_diff())
        .map(drop)
}

pub fn restore(target: &mut Target) -> Result<()> {
    match (is_stand_in(target), target.lstat(SAVED)?) {
        (true, Some(_)) => target.apply(step::Rename { from: SAVED, to: SCRIPT }),
        (true, None) => target.apply(step::Remove(SCRIPT)).map(drop),
        (false, _) => target.apply(step::Remove(SAVED)).map(drop),
    }
}
