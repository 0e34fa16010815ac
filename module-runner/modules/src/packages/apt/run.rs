//! The runs of apt-get, and what their output says. In check mode they are simulated.

use sdk::prelude::*;
use sdk::target::{Output, Step};

use super::{Params, State, Upgrade, service_policy};
use crate::shared::affected;
use crate::shared::debian::apt_tool::{run_when_unlocked, unattended};
use crate::shared::debian::status::{DpkgStatus, stanzas};

pub struct Apt<'r, 't> {
    pub params: &'r Params,
    pub target: &'r mut Target<'t>,
}

impl Params {
    pub(super) fn release(&self) -> Option<&str> {
        self.default_release.as_deref().filter(|release| !release.is_empty())
    }

    pub(super) fn dpkg_flags(&self) -> impl Iterator<Item = String> {
        self.dpkg_options.split(',').map(str::trim).filter(|name| !name.is_empty()).map(|name| format!("--{name}"))
    }
}

impl Apt<'_, '_> {
    /// apt-get or aptitude, with the options that both take.
    fn front_end(&self, program: &str) -> Result<Command> {
        let params = self.params;
        let mut settings: Vec<_> = params.dpkg_flags().map(|flag| format!("Dpkg::Options::={flag}")).collect();
        settings.push(format!("DPkg::Lock::Timeout={}", params.lock_timeout.max(0)));
        settings.extend(params.release().map(|release| format!("APT::Default-Release={release}")));
        settings.extend(params.install_recommends.map(|wanted| format!("APT::Install-Recommends={wanted}")));
        Ok(unattended(self.target, program)?
            .args(["-y"])
            .dry_run_args(["--simulate"])
            .args(settings.iter().flat_map(|setting| ["-o", setting]))
            .dry_run_args([
                "-o",
                "Dir::Cache::pkgcache=",
                "-o",
                "Dir::Cache::srcpkgcache=",
                "-o",
                "Dir::Log::Planner=",
            ]))
    }

    fn apt_get(&self) -> Result<Command> {
        let params = self.params;
        Ok(self
            .front_end("apt-get")?
            .arg_if(params.force, "--force-yes")
            .arg_if(params.allow_unauthenticated, "--allow-unauthenticated")
            .arg_if(params.allow_downgrade, "--allow-downgrades")
            .arg_if(params.allow_change_held_packages, "--allow-change-held-packages"))
    }

    /// apt-get for an install or upgrade, which removes packages only as a side effect.
    fn apt_get_adding(&self) -> Result<Command> {
        let autoremove = self.params.autoremove && self.params.state != State::BuildDep;
        let command = self.apt_get()?.arg_if(self.params.fail_on_autoremove, "--no-remove");
        Ok(command.arg_if(autoremove, "--auto-remove").arg_if(autoremove && self.params.purge, "--purge"))
    }

    /// Runs a command that acts on packages, under `policy_rc_d`.
    pub fn run(&mut self, command: impl Step<Done = Output> + Copy) -> Result<Output> {
        // A simulation takes no lock and starts no service.
        if self.target.check_mode() {
            return self.target.apply(command);
        }
        let Some(exit_code) = self.params.policy_rc_d else {
            return run_when_unlocked(self.target, command, self.params.lock_timeout);
        };
        let output = self
            .target
            .without_reporting(|target| service_policy::impose(target, exit_code))
            .and_then(|()| run_when_unlocked(self.target, command, self.params.lock_timeout));
        self.target.without_reporting(service_policy::restore).and(output)
    }

    /// `title` names the command if it fails.
    pub fn report(&self, output: &Output, title: &str) -> Result {
        let mut result = fields! { stdout: output.stdout, stderr: output.stderr };
        if !output.succeeded() {
            return Err(failure!("'{title}' failed: {}", output.stderr).with(result).with(fields! { rc: output.rc }));
        }
        let diff = self.target.diff_mode().then(|| fields! { prepared: announcement(&output.stdout) });
        result.extend(fields! { diff: diff.unwrap_or_default() });
        Ok(result)
    }

    fn transact(&mut self, command: &Command) -> Result<Output> {
        // An attempt that finds the lock held prints no summary, and must not count.
        self.run(command.changed_if(&|output, _| Ok(output.succeeded() && !did_nothing(&output.stdout))))
    }

    pub fn install(&mut self, packages: &[String]) -> Result {
        let state = self.params.state;
        if packages.is_empty() && state != State::Fixed {
            return Ok(JsonMap::new());
        }
        let command = self
            .apt_get_adding()?
            .arg_if(self.params.only_upgrade && self.params.deb.is_none(), "--only-upgrade")
            .arg_if(state == State::Fixed, "--fix-broken")
            .args([if state == State::BuildDep { "build-dep" } else { "install" }, "--"])
            .args(packages);
        let output = self.transact(&command.affects(affected::packages("dpkg")))?;
        let result = self.report(&output, &output.command_line())?;
        Ok(if packages.is_empty() && !output.changed { JsonMap::new() } else { result })
    }

    pub fn remove(&mut self, packages: &[String]) -> Result {
        if packages.is_empty() {
            return Ok(JsonMap::new());
        }
        let command =
            self.apt_get()?.arg_if(self.params.purge, "--purge").arg_if(self.params.autoremove, "--auto-remove");
        let title = format!("apt-get remove '{}'", packages.join("' '"));
        let output = self.transact(&command.args(["-q", "remove", "--"]).args(packages))?;
        self.report(&output, &title)
    }

    pub fn upgrade(&mut self, kind: Upgrade) -> Result {
        let params = self.params;
        let needs_apt_get = params.force_apt_get
            || params.fail_on_autoremove
            || params.allow_downgrade
            || params.allow_change_held_packages
            || (params.autoremove && params.purge);
        let command = if kind == Upgrade::Dist || needs_apt_get || self.target.find_program("aptitude").is_none() {
            let removes = matches!(kind, Upgrade::Dist | Upgrade::Full);
            self.apt_get_adding()?.args(if removes { &["dist-upgrade"][..] } else { &["upgrade", "--with-new-pkgs"] })
        } else {
            let command =
                self.front_end("aptitude")?.arg_if(params.force || params.allow_unauthenticated, "--allow-untrusted");
            command.args([if kind == Upgrade::Full { "full-upgrade" } else { "safe-upgrade" }])
        };
        let output = self.transact(&command)?;
        let mut result = self.report(&output, &output.command_line())?;
        result.insert("msg".into(), result["stdout"].clone());
        if !output.changed {
            result.remove("diff");
        }
        Ok(result)
    }

    pub fn autoremove(&mut self) -> Result {
        let command = self.apt_get()?.arg_if(self.params.fail_on_autoremove, "--no-remove");
        let output = self.transact(&command.arg_if(self.params.purge, "--purge").args(["autoremove"]))?;
        self.report(&output, "apt-get autoremove")
    }

    /// Also gives whether it deleted anything.
    pub fn autoclean(&mut self) -> Result<(JsonMap, bool)> {
        let command = self.front_end("apt-get")?.args(["autoclean"]);
        let output =
            self.run(command.changed_if(&|output, _| Ok(output.stdout.lines().any(|line| line.starts_with("Del ")))))?;
        Ok((self.report(&output, "apt-get autoclean")?, output.changed))
    }

    pub fn clean(&mut self) -> Result {
        let command = unattended(self.target, "apt-get")?.args(["clean"]);
        let output = run_when_unlocked(self.target, &command, self.params.lock_timeout)?;
        let mut result = self.report(&output, "apt-get clean")?;
        result.extend(fields! { msg: output.stdout });
        Ok(result)
    }

    /// apt marks a package that it installs, but not one that is there as another's dependency.
    pub fn mark_manual(&mut self, status: &DpkgStatus, wanted: &[String]) -> Result<()> {
        let marks = self.target.peek("/var/lib/apt/extended_states").unwrap_or_default();
        let automatic =
            stanzas(&marks).filter(|mark| mark.get("Auto-Installed") == "1").map(|mark| status.name_of(mark));
        self.mark("manual", &automatic.filter(|name| wanted.contains(name)).collect::<Vec<_>>())
    }

    pub fn mark(&mut self, mark: &str, names: &[String]) -> Result<()> {
        if !names.is_empty() {
            let command = unattended(self.target, "apt-mark")?.args([mark, "--"]).args(names);
            let apt_mark = |verb| Command::new(["apt-mark", verb, "--"]).args(names);
            // Only a package that was just installed is marked as automatic, and undo removes that.
            let command = command.affects(match mark {
                "manual" => Affects::setting("apt's marks", apt_mark("showauto").words(), apt_mark("auto").words()),
                _ => Affects::default(),
            });
            let lock_timeout = self.params.lock_timeout;
            let output = self.target.without_reporting(|target| run_when_unlocked(target, &command, lock_timeout))?;
            self.report(&output, &command.line())?;
        }
        Ok(())
    }
}

/// Adds the result of a later run to that of an earlier one.
pub fn append(result: &mut JsonMap, later: JsonMap) {
    for (key, value) in later {
        match (result.get_mut(&key), value) {
            (Some(Json::String(text)), Json::String(more)) if key == "prepared" => *text += &format!("\n\n{more}"),
            (Some(Json::String(text)), Json::String(more)) => *text += &more,
            (Some(Json::Object(diff)), Json::Object(more)) => append(diff, more),
            (_, value) => _ = result.insert(key, value),
        }
    }
}

fn is_summary(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit()) && line.contains(" upgraded, ")
}

/// Whether apt's summary shows no change. Output without a summary counts as a change.
fn did_nothing(stdout: &str) -> bool {
    let summary = stdout.lines().find(|line| is_summary(line)).unwrap_or_default().replace(" packages", "");
    summary.starts_with("0 upgraded, 0 newly installed, 0 to remove")
        && !stdout.contains(" not fully installed or removed")
}

/// The part of the output in which apt says what it is about to do.
fn announcement(stdout: &str) -> String {
    let lines: Vec<_> = stdout.lines().collect();
    let after = |start: &str| lines.iter().position(|line| line.starts_with(start)).map(|index| index + 1);
    let lines = &lines[after("Resolving dependencies...").or(after("Reading state information...")).unwrap_or(0)..];
    lines[..lines.iter().position(|line| is_summary(line)).map_or(lines.len(), |index| index + 1)].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_summary_of_zeros_means_no_change() {
        for (stdout, idle) in [
            ("Reading...\n0 upgraded, 0 newly installed, 0 to remove and 3 not upgraded.\n", true),
            ("0 packages upgraded, 0 newly installed, 0 to remove and 0 not upgraded.\n", true),
            ("10 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.\n", false),
            ("0 upgraded, 0 newly installed, 1 downgraded, 0 to remove and 0 not upgraded.\n", false),
            (
                "0 upgraded, 0 newly installed, 0 to remove and 0 not upgraded.\n1 not fully installed or removed.\n",
                false,
            ),
            ("", false),
        ] {
            assert_eq!(did_nothing(stdout), idle, "{stdout}");
        }
    }
}
