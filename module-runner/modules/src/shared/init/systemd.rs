//! systemd's units, through systemctl.

use std::collections::BTreeSet;

use sdk::prelude::*;
use sdk::target::Output;

use super::script::Script;
use super::{State, not_found, reversible};
use crate::shared::affected;

pub fn is_running(target: &Target) -> bool {
    target.exists("/run/systemd/system") && target.find_program("systemctl").is_some()
}

/// Whether unit files can be changed here, though there is no manager to talk to.
pub fn is_offline(target: &Target) -> bool {
    let roots = target.try_stat("/", true).ok().zip(target.try_stat("/proc/1/root/.", true).ok());
    target.env("SYSTEMD_OFFLINE") == Some("1")
        || target.env("debian_chroot").is_some_and(|name| !name.is_empty())
        || roots.map_or(!target.exists("/proc/1"), |(own, first)| !own.is_same_file(&first))
}

pub fn systemctl(target: &Target) -> Result<Command> {
    let command = Command::new([target.require_program("systemctl")?]);
    Ok(match target.env("XDG_RUNTIME_DIR") {
        Some(_) => command,
        None => command.env("XDG_RUNTIME_DIR", &format!("/run/user/{}", target.login().uid)),
    })
}

/// What `systemctl is-enabled` says of a unit.
#[derive(PartialEq)]
struct Enablement {
    state: String,
    /// For an indirect unit, the links that disabling it would remove.
    links: BTreeSet<String>,
    is_enabled: bool,
}

pub struct Unit<'n> {
    systemctl: Command,
    name: &'n str,
    /// The unit's properties before any change. Empty if no manager answers.
    pub properties: JsonMap,
    script: Option<Script<'n>>,
    is_system: bool,
    is_found: bool,
}

impl<'n> Unit<'n> {
    pub fn look_up(target: &Target, systemctl: Command, name: &'n str, is_system: bool) -> Result<Self> {
        let script = Script::find(target, name).filter(|_| is_system);
        let mut unit = Self { systemctl, name, properties: JsonMap::new(), script, is_system, is_found: false };
        let shown = target.query(&unit.command("show"))?;
        unit.properties = parse_properties(if shown.succeeded() { &shown.stdout } else { "" });
        unit.is_found = match (unit.property("LoadState"), unit.property("LoadError")) {
            (Some("not-found"), _) => false,
            (Some(state), Some(error)) if state != "masked" => bail!("Error loading unit file '{name}': {error}"),
            (Some(_), _) => true,
            // A template has no properties, and neither has any unit in a chroot.
            (None, _) => {
                let has_file = !matches!(unit.file_state(target)?.stdout.trim(), "" | "not-found");
                if !has_file && !is_offline(target) {
                    target.query(&unit.systemctl.clone().args(["list-units", "--type=target"]))?.checked()?;
                }
                has_file
            }
        };
        if !unit.is_found && unit.script.is_some() {
            target
                .warn(format!("The service ({name}) is actually an init script but the system is managed by systemd"));
            unit.is_found = true;
        }
        Ok(unit)
    }

    fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name)?.as_str()
    }

    /// `-.mount` is a real unit, so a leading dash is allowed here.
    fn command(&self, verb: &str) -> Command {
        self.systemctl.clone().args([verb, "--", self.name])
    }

    /// What enabling and masking change.
    fn links(&self, target: &Target) -> Affects {
        if self.systemctl.words().iter().any(|word| word == "--user") {
            let config = target.env("XDG_CONFIG_HOME").map_or_else(|| target.expand_user("~/.config"), str::to_owned);
            return affected::new_folder(target, Affects::default(), &join(&config, "systemd"));
        }
        affected::boot_links()
    }

    fn file_state(&self, target: &Target) -> Result<Output> {
        target.query(&self.command("is-enabled"))
    }

    pub fn require(&self) -> Result<()> {
        if self.is_found { Ok(()) } else { Err(not_found(self.name, "host")) }
    }

    pub fn set_masked(&self, target: &mut Target, masked: bool) -> Result<()> {
        let is_masked = !self.is_plainly_enabled(target) && self.file_state(target)?.stdout.trim() == "masked";
        if is_masked == masked {
            return Ok(());
        }
        let verb = if masked { "mask" } else { "unmask" };
        let output = target.apply(&reversible(verb, |verb| self.command(verb)).affects(self.links(target)))?;
        if !output.succeeded() {
            self.require()?;
            bail!("Failed to {verb} the service ({}): {}", self.name, output.stderr.trim());
        }
        Ok(())
    }

    pub fn set_enabled(&self, target: &mut Target, enabled: bool) -> Result<()> {
        self.require()?;
        if enabled && self.is_plainly_enabled(target) {
            return Ok(());
        }
        let (mut name, mut before) = (self.name, self.enablement(target, self.name)?);
        // An alias says nothing of whether its unit starts at boot.
        if let ("alias", Some(own)) = (before.state.as_str(), self.property("Id")) {
            (name, before) = (own, self.enablement(target, own)?);
        }
        let state = before.state.as_str();
        if !enabled && matches!(state, "static" | "generated" | "transient") {
            target.warn(format!(
                "{name} is a {state} unit, which cannot be disabled. `masked: true` keeps it from starting."
            ));
            return Ok(());
        }
        let verb = if enabled { "enable" } else { "disable" };

        if before.is_enabled == enabled {
            // Of the units in its `Also=`, only some may be enabled. Only trying tells, so a preview cannot.
            if enabled && state == "indirect" && !name.contains('@') && !target.check_mode() {
                let command =
                    self.systemctl.clone().args([verb, "--no-reload", "--", name]).affects(self.links(target));
                target.apply(command.changed_if(&|_, target| Ok(self.enablement(target, name)? != before)))?;
            }
            return Ok(());
        }
        let command = reversible(verb, |verb| self.systemctl.clone().args([verb, "--", name]));
        let output = target.apply(&command.affects(self.links(target)))?;
        if !output.succeeded() {
            bail!("Unable to {verb} service {}: {}{}", self.name, output.stdout, output.stderr);
        }
        if !target.check_mode() && state != "alias" {
            let after = self.enablement(target, name)?;
            if after.is_enabled != enabled {
                return Err(failure!("Unable to {verb} service {}: it is still {}.", self.name, after.state)
                    .hint("Check its [Install] section. A template needs an instance, as in NAME@INSTANCE.")
                    .with(fields! { stderr: output.stderr }));
            }
        }
        Ok(())
    }

    /// The usual case, which needs no `systemctl is-enabled`. The manager's word alone would not do: it remembers what it
    /// found at its last reload, and a task may have removed a link or masked the unit since.
    fn is_plainly_enabled(&self, target: &Target) -> bool {
        let [Some(id), Some(file), Some("enabled")] =
            ["Id", "FragmentPath", "UnitFileState"].map(|it| self.property(it))
        else {
            return false;
        };
        // The entries of that name in the folders within `parent`.
        let found_below = |parent: &'static str, ending: &'static str| {
            let folders =
                target.try_list(parent).unwrap_or_default().into_iter().filter(move |it| it.ends_with(ending));
            folders.map(move |it| format!("{parent}/{it}/{id}")).filter(|path| target.try_stat(path, false).is_ok())
        };
        let mut overrides =
            ["/etc/systemd", "/run/systemd", "/usr/local/lib/systemd"].into_iter().flat_map(|it| found_below(it, ""));
        target.is_native()
            && self.is_system
            && basename(file) == id
            && (id == self.name || id.strip_suffix(".service") == Some(self.name))
            && target.try_stat(file, false).is_ok_and(|stat| stat.is_file() && stat.size > 0)
            && found_below("/etc/systemd/system", ".wants").any(|link| target.is_link(&link))
            && overrides.all(|path| path == file)
    }

    fn enablement(&self, target: &Target, name: &str) -> Result<Enablement> {
        let ask =
            |flags: &[&str]| target.query(&self.systemctl.clone().args(["is-enabled"]).args(flags).args(["--", name]));
        let mut output = ask(&[])?;
        if output.stdout.trim() == "indirect" {
            // Listing the links takes as long again.
            output = ask(&["--full"])?;
        }
        let mut lines = output.stdout.lines().map(|line| line.trim().to_owned());
        let (state, links) = (lines.next().unwrap_or_default(), lines.collect::<BTreeSet<_>>());
        let is_enabled = match state.as_str() {
            "enabled-runtime" | "alias" | "disabled" => false,
            // It is enabled through other units, if there are links to them that outlast a reboot.
            "indirect" => links.iter().any(|link| !link.starts_with("/run/")),
            _ => output.succeeded() || self.script.as_ref().is_some_and(|script| script.is_enabled(target)),
        };
        Ok(Enablement { state, links, is_enabled })
    }

    pub fn set_state(&self, target: &mut Target, state: State) -> Result<()> {
        self.require()?;
        let Some(activity) = self.property("ActiveState") else {
            if !is_offline(target) {
                return Err(failure!("Service is in unknown state").with(fields! { status: self.properties }));
            }
            target.warn(format!("The host is a chroot or systemd is offline, so {} was not {state}.", self.name));
            return Ok(());
        };
        let Some(verb) = verb_for(state, activity) else { return Ok(()) };
        self.send(target, verb)
    }

    fn send(&self, target: &mut Target, verb: &str) -> Result<()> {
        // An alias and its unit are one service, and undo waits for it whether or not the task did.
        let name = self.property("Id").unwrap_or(self.name);
        let control = Command::new(self.systemctl.words().iter().filter(|word| *word != "--no-block"));
        let affects = affected::service(name, verb, "is-active", |verb| control.clone().args([verb, "--", name]));
        let output = target.apply(&reversible(verb, |verb| self.command(verb)).affects(affects))?;
        if !output.succeeded() {
            let failure = failure!("Unable to {verb} service {}: {}", self.name, output.stderr);
            return Err(self.last_log_lines(target).into_iter().fold(failure, sdk::Failure::hint));
        }
        Ok(())
    }

    fn last_log_lines(&self, target: &Target) -> Option<String> {
        const LONGEST_LINE: usize = 300;
        // What the service has said last may still be on its way to the journal.
        target.output_of("journalctl", &["--sync"]);
        let unit = format!("--{}unit={}", if self.is_system { "" } else { "user-" }, self.name);
        let log = target
            .output_of("journalctl", &[&unit, "--boot", "--lines=15", "--quiet", "--no-pager", "--no-hostname"])?;
        let lines: String =
            log.lines().flat_map(|line| ["\n  ", &line[..line.floor_char_boundary(LONGEST_LINE)]]).collect();
        (!lines.is_empty()).then(|| format!("The service's last log lines:{lines}"))
    }
}

fn verb_for(state: State, activity: &str) -> Option<&'static str> {
    let is_up = matches!(activity, "active" | "activating" | "reloading" | "refreshing");
    // A unit that is still shutting down is told to stop as well, because that waits until it is down.
    state.verb(is_up || (state == State::Stopped && activity == "deactivating"))
}

/// Reads `systemctl show`. A command, which is in braces, may go on for several lines.
fn parse_properties(text: &str) -> JsonMap {
    let (mut properties, mut lines) = (JsonMap::new(), text.lines());
    while let Some(line) = lines.next() {
        let Some((name, value)) = line.split_once('=') else { continue };
        let mut value = value.to_owned();
        while name.starts_with("Exec") && value.starts_with('{') && !value.trim_end().ends_with('}') {
            let Some(more) = lines.next() else { break };
            value.extend(["\n", more]);
        }
        properties.insert(name.into(), value.trim().into());
    }
    properties
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_may_span_lines_and_a_description_may_not() {
        let properties = parse_properties("Description={ odd\nExecStart={ argv[]=sh -c a\nActiveState=x ; }\nId=a=b\n");
        let expected = fields! { Description: "{ odd", ExecStart: "{ argv[]=sh -c a\nActiveState=x ; }", Id: "a=b" };
        assert_eq!(properties, expected);
    }

    #[test]
    fn a_unit_between_states_is_brought_to_the_wanted_one() {
        assert_eq!(verb_for(State::Stopped, "reloading"), Some("stop"));
        assert_eq!(verb_for(State::Stopped, "deactivating"), Some("stop"));
        assert_eq!(verb_for(State::Stopped, "failed"), None);
        assert_eq!(verb_for(State::Started, "deactivating"), Some("start"));
        assert_eq!(verb_for(State::Started, "activating"), None);
        assert_eq!(verb_for(State::Reloaded, "inactive"), Some("start"));
    }
}
