//! Running apt's and dpkg's programs unattended, and refreshing the package lists.

use std::time::{Duration, Instant};

use sdk::prelude::*;
use sdk::system::Time;
use sdk::target::{Output, Step};

params! {
    Retries {
        /// How often to try to refresh the package lists.
        update_cache_retries: i64 = 5,
        /// The wait between two tries doubles from one second up to this many.
        update_cache_retry_max_delay: i64 = 12,
    }
}

pub const LISTS: &str = "/var/lib/apt/lists";

pub fn unattended(target: &Target, program: &str) -> Result<Command> {
    // dpkg refuses to work without the administrator's programs in reach.
    let path = format!("{}:/usr/sbin:/sbin", target.env("PATH").unwrap_or("/usr/bin:/bin"));
    let command = Command::new([target.require_program(program)?]).untranslated().env("PATH", &path);
    Ok(command.env("DEBIAN_FRONTEND", "noninteractive").env("DEBIAN_PRIORITY", "critical"))
}

/// Runs `command` again for as long as another process holds one of its locks, up to `lock_timeout` seconds.
pub fn run_when_unlocked(
    target: &mut Target,
    command: impl Step<Done = Output> + Copy,
    lock_timeout: i64,
) -> Result<Output> {
    let started = Instant::now();
    loop {
        let output = target.apply(command)?;
        let complaint = output.stderr.lines().find(|line| line.starts_with("E: ") || line.starts_with("dpkg: error"));
        let says = |words: &str| !output.succeeded() && complaint.is_some_and(|line| line.contains(words));
        let hint = if says("Could not open lock file") || says("requires superuser privilege") {
            "If the task needs more privileges, set `become: true`."
        } else if !says("Could not get lock") && !says("frontend lock") && !says("locked by another process") {
            return Ok(output);
        } else if started.elapsed().as_secs() < lock_timeout.max(0) as u64 {
            target.sleep(Duration::from_millis(500))?;
            continue;
        } else {
            "Another package manager is at work. The apt module waits for `lock_timeout` seconds."
        };
        return Err(output
            .failure(format!("Failed to lock apt for exclusive operation: {}", output.stderr))
            .hint(hint));
    }
}

/// When the package lists were last refreshed.
pub fn last_update(target: &Target) -> Time {
    let stamps = ["/var/lib/apt/periodic/update-success-stamp", LISTS];
    stamps.iter().find_map(|path| target.try_stat(path, true).ok()).map(|stat| stat.modified).unwrap_or_default()
}

/// Gives whether that changed the time of the last update, which check mode assumes.
pub fn update_lists(target: &mut Target, retries: &Retries, lock_timeout: i64) -> Result<bool> {
    let before = last_update(target);
    let is_newer = |_: &Output, target: &Target| Ok(last_update(target) != before);
    let (command, mut tries) = (unattended(target, "apt-get")?.args(["-q", "update"]), 0);
    loop {
        let output = run_when_unlocked(target, command.changed_if(&is_newer), lock_timeout)?;
        // apt-get only warns of a server that it cannot reach.
        if output.succeeded() && !output.stderr.contains("Some index files failed to download") {
            return Ok(output.changed);
        }
        tries += 1;
        let why = output.stderr.lines().map(|line| line.replacen(": ", ":", 1)).collect::<Vec<_>>().join(", ");
        if tries >= retries.update_cache_retries {
            bail!("Failed to update apt cache after {tries} retries: {why}");
        }
        target.warn(format!("Failed to update cache after {tries} retries due to {why}, retrying"));
        let seconds = (1 << (tries - 1).min(20)).min(retries.update_cache_retry_max_delay.max(0)) as u64;
        // Spread out, so that a fleet does not return to its mirror all at once.
        target.sleep(Duration::from_millis(seconds * 1000 + fastrand::u64(..1000)))?;
    }
}
