//! A SysV init script, and its links in the runlevels' folders.

use sdk::prelude::*;
use sdk::target::Output;

use super::has_process;

const RUNLEVELS: [&str; 8] = ["0", "1", "2", "3", "4", "5", "6", "S"];

pub struct Script<'n> {
    pub name: &'n str,
    pub path: String,
}

impl<'n> Script<'n> {
    pub fn find(target: &Target, name: &'n str) -> Option<Self> {
        let path = join("/etc/init.d", name);
        target.is_file(&path).then_some(Self { name, path })
    }

    /// Through `service` where there is one, which gives the script a clean environment.
    pub fn wrapped(&self, target: &Target) -> Command {
        match target.find_program("service") {
            Some(service) => Command::new([&service, self.name]),
            None => Command::new([&self.path]),
        }
    }

    /// Whether the service runs, or `None` if the script's `status` does not say.
    pub fn is_running(&self, target: &Target, arguments: &[String]) -> Result<Option<bool>> {
        let status = target.query(&self.wrapped(target).args(["status"]).args(arguments).untranslated())?;
        match read_status(self.name, status.rc, &status.stdout) {
            None => Ok(has_process(target, self.name)?.then_some(true)),
            known => Ok(known),
        }
    }

    fn starts_in(&self, target: &Target, runlevel: &str) -> bool {
        let is_link = |entry: &String| entry.starts_with('S') && entry.get(3..) == Some(self.name);
        ["/etc", "/etc/rc.d", "/etc/init.d"]
            .iter()
            .any(|root| target.try_list(&format!("{root}/rc{runlevel}.d")).unwrap_or_default().iter().any(is_link))
    }

    pub fn is_enabled(&self, target: &Target) -> bool {
        RUNLEVELS.iter().any(|runlevel| self.starts_in(target, runlevel))
    }

    /// Without `runlevels`, the script's own apply. Gives the tool's output if there was anything to do.
    pub fn set_enabled(&self, target: &mut Target, enabled: bool, runlevels: &[String]) -> Result<Option<Output>> {
        if let Some(stray) = runlevels.iter().find(|runlevel| !RUNLEVELS.contains(&runlevel.as_str())) {
            return Err(failure!("'{stray}' is not a runlevel.").hint("Use 0 to 6, or S.").parameter("runlevels"));
        }
        let is_done = |target: &Target| match runlevels {
            [] => self.is_enabled(target) == enabled,
            _ => runlevels.iter().all(|runlevel| self.starts_in(target, runlevel) == enabled),
        };
        if is_done(target) {
            return Ok(None);
        }
        let (name, verb) = (self.name, if enabled { "enable" } else { "disable" });
        target.set_affected(crate::shared::affected::boot_links());
        let output = if let Some(tool) = target.find_program("update-rc.d") {
            let toggle = Command::new([&tool, name, verb]).args(runlevels);
            let output = target.apply(&toggle)?;
            if enabled && !target.check_mode() && !is_done(target) {
                // Some versions only rename links, and a script that was never registered has none.
                target.apply(&Command::new([&tool, name, "defaults"]))?;
                target.apply(&toggle)?
            } else {
                output
            }
        } else if let Some(tool) = target.find_program("chkconfig") {
            let levels = (!runlevels.is_empty()).then(|| ["--level".to_owned(), runlevels.concat()]);
            let switch = if enabled { "on" } else { "off" };
            target.apply(&Command::new([tool]).args(levels.into_iter().flatten()).args([name, switch]))?
        } else if let Some(tool) = target.find_program("insserv") {
            let levels = if runlevels.is_empty() { String::new() } else { format!(",start={}", runlevels.join(",")) };
            target.apply(&Command::new([tool]).arg_if(!enabled, "-r").args([format!("{}{levels}", self.path)]))?
        } else {
            bail!("Could not {verb} service {name}: the host has no update-rc.d, chkconfig or insserv.");
        };
        if !target.check_mode() && !is_done(target) {
            return Err(output
                .failure(format!("Failed to {verb} service: {name}"))
                .hint("Check Default-Start in the script's header."));
        }
        Ok(Some(output))
    }
}

/// Many scripts exit with 0 whatever they find, so a one-line answer counts for more than the exit code.
fn read_status(name: &str, rc: i32, stdout: &str) -> Option<bool> {
    let words = stdout.to_lowercase().replace(&name.to_lowercase(), "");
    let says = |phrases: &[&str]| words.trim().lines().count() == 1 && phrases.iter().any(|it| words.contains(it));
    let is_denied = stdout.lines().count() == 1 && stdout.to_lowercase().contains("not running");
    match rc {
        _ if name == "iptables" && stdout.contains("ACCEPT") => Some(true),
        _ if is_denied || says(&["stop", "dead", "inactive", "could not access pid file"]) => Some(false),
        _ if says(&["run", "start", "active"]) && !says(&["not ", "usage"]) => Some(true),
        0 => Some(true),
        1..=4 | 69 => Some(false),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::read_status;

    #[test]
    fn words_count_for_more_than_the_exit_code() {
        for (name, rc, stdout, expected) in [
            ("web", 0, "", Some(true)),
            ("web", 3, "", Some(false)),
            ("web", 0, "web is stopped\n", Some(false)),
            ("t", 0, "t is not running\n", Some(false)),
            ("web", 1, "web dead but pid file exists\n", Some(false)),
            ("web", 1, "Usage: web {start|restart}\n", Some(false)),
            ("stopwatch", 0, "stopwatch is running\n", Some(true)),
            ("runner", 3, "runner\n", Some(false)),
            ("web", 0, "worker stopped\nmaster up\n", Some(true)),
            ("web", 127, "", None),
        ] {
            assert_eq!(read_status(name, rc, stdout), expected, "{stdout}");
        }
    }
}
