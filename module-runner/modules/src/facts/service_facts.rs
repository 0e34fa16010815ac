use sdk::prelude::*;

use crate::shared::init::{openrc, systemd};

module! {
    /// Gather the state of every service
    ///
    /// It asks systemd, OpenRC and SysV's `service` or chkconfig, whichever the host has. OpenRC is tested
    /// against stand-ins for its programs, and chkconfig is untested.
    name: "service_facts",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, OnlyReads, LookAhead],
    returns: {
        /// `services`, by name. Each has `name`, `source` and `state`; `status` where the init system tells whether
        /// it is enabled; and under OpenRC `runlevels`. The name of a systemd unit ends in `.service`.
        ansible_facts: dict,
    },
    examples: "
- service_facts:

- name: Stop firewalld where it is installed
  service: {name: firewalld, state: stopped}
  when: \"'firewalld.service' in ansible_facts.services\"
",
}

params! { Params {} }

/// These say more about a unit than whether its file is enabled.
const PROBLEM_STATES: [&str; 3] = ["not-found", "masked", "failed"];

fn run(_: Params, target: &mut Target) -> Result {
    // Each of the two takes a good part of a second.
    let mut found =
        target.look_at_once(
            &[false, true],
            |target, is_for_systemd| {
                if *is_for_systemd { unit_files(target) } else { without_systemd(target) }
            },
        );
    let (files, mut services) = (found.remove(1)?, found.remove(0)?);
    if systemd::is_running(target) {
        from_systemd(target, files, &mut services)?;
    }
    if services.is_empty() {
        let message = "Failed to find any services. This can be due to privileges or some other configuration issue.";
        return Ok(fields! { skipped: true, msg: message });
    }
    Ok(fields! { ansible_facts: fields! { services: services } })
}

fn without_systemd(target: &Target) -> Result {
    let mut services = JsonMap::new();
    if let Some(tool) = target.find_program("rc-status") {
        from_openrc(target, &tool, &mut services)?;
    } else if let Some(service) = target.find_program("service") {
        match target.find_program("chkconfig") {
            Some(chkconfig) => from_chkconfig(target, &chkconfig, &service, &mut services)?,
            None => from_scripts(target, &service, &mut services)?,
        }
    }
    Ok(services)
}

fn add(services: &mut JsonMap, name: &str, state: &str, source: &str, more: JsonMap) {
    let mut service = fields! { name: name, state: state };
    service.extend(more);
    service.extend(fields! { source: source });
    services.insert(name.into(), service.into());
}

fn running_if(is_running: bool) -> &'static str {
    if is_running { "running" } else { "stopped" }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn from_scripts(target: &Target, service: &str, services: &mut JsonMap) -> Result<()> {
    for line in target.query(&Command::new([service, "--status-all"]).untranslated())?.stdout.lines() {
        if let ["[", mark @ ("+" | "-"), "]", name] = words(line)[..] {
            add(services, name, running_if(mark == "+"), "sysv", JsonMap::new());
        }
    }
    Ok(())
}

fn from_chkconfig(target: &Target, chkconfig: &str, service: &str, services: &mut JsonMap) -> Result<()> {
    for line in target.query(&Command::new([chkconfig, "--list"]).untranslated())?.stdout.lines() {
        if let [name, _, _, _, level @ ("3:on" | "3:off"), ..] = words(line)[..] {
            let state = running_if(target.query(&Command::new([service, name, "status"]))?.succeeded());
            add(
                services,
                name,
                state,
                "sysv",
                fields! { status: if level == "3:on" { "enabled" } else { "disabled" } },
            );
        }
    }
    Ok(())
}

fn from_openrc(target: &Target, tool: &str, services: &mut JsonMap) -> Result<()> {
    let runlevels = openrc::runlevels(target)?;
    for line in target.query(&Command::new([tool, "--all", "--servicelist"]).untranslated())?.stdout.lines() {
        if let [name, state, ..] = words(&line.replace(['[', ']'], " "))[..]
            && line.contains('[')
        {
            let levels = runlevels.iter().find(|(known, _)| known == name).map(|(_, levels)| levels);
            add(services, name, state, "openrc", fields! { runlevels: levels });
        }
    }
    Ok(())
}

fn systemctl(target: &Target) -> Result<Command> {
    Ok(systemd::systemctl(target)?.args(["--no-pager", "--no-legend", "--plain", "--full"]).untranslated())
}

/// The state of each service's file.
fn unit_files(target: &Target) -> Result {
    if !systemd::is_running(target) {
        return Ok(JsonMap::new());
    }
    // With `--type` in place of the pattern, the manager would examine the files of all other units too.
    let listing = target.query(&systemctl(target)?.args(["list-unit-files", "--all", "*.service"]))?.checked()?.stdout;
    let row = |line| Some((words(line).first()?.to_string(), words(line).get(1).copied()?.into()));
    Ok(listing.lines().filter_map(row).collect())
}

fn from_systemd(target: &Target, files: JsonMap, services: &mut JsonMap) -> Result<()> {
    let systemctl = systemctl(target)?;
    let units = target.query(&systemctl.clone().args(["list-units", "--type=service", "--all"]))?.checked()?;
    for line in units.stdout.lines() {
        if let [name, load, active, detail, ..] = words(line)[..] {
            let status = PROBLEM_STATES.into_iter().find(|it| [load, active].contains(it)).unwrap_or(active);
            add(services, name, running_if(detail == "running"), "systemd", fields! { status: status });
        }
    }
    let mut unlisted = Vec::new();
    for (name, status) in &files {
        match services.get_mut(name).and_then(|service| service.get_mut("status")) {
            Some(known) if !PROBLEM_STATES.iter().any(|trouble| known == trouble) => *known = status.clone(),
            Some(_) => {}
            None => {
                add(services, name, "unknown", "systemd", fields! { status: status });
                unlisted.extend(Some(name).filter(|name| !name.ends_with("@.service")));
            }
        }
    }
    if unlisted.is_empty() {
        return Ok(());
    }
    // One call for them all, which answers in the order asked. An alias has the state of its unit.
    let shown = target.query(&systemctl.args(["show", "--property=ActiveState", "--"]).args(&unlisted))?.stdout;
    for (name, state) in unlisted.into_iter().zip(shown.lines().filter_map(|line| line.strip_prefix("ActiveState="))) {
        services[name]["state"] = state.into();
    }
    Ok(())
}
