use sdk::prelude::*;

use crate::shared::init::systemd;
use crate::shared::{operand, system_file};

module! {
    /// Set the time zone, and whether the hardware clock keeps UTC
    ///
    /// It uses timedatectl where that works. Elsewhere it links /etc/localtime, writes /etc/timezone or
    /// /etc/sysconfig/clock, and runs hwclock. Setting the hardware clock is tested against a stand-in for hwclock.
    name: "timezone",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// What was done, if anything was.
        msg: str,
    },
    examples: "
- name: Keep Lisbon's time
  community.general.timezone:
    name: Europe/Lisbon
",
}

choices! { Clock { Local = "local", Utc = "UTC" } }

params! {
    Params {
        /// The zone, as a path under /usr/share/zoneinfo.
        name: Option<String>,
        /// The time that the hardware clock keeps.
        hwclock["rtc"]: Option<Clock>,
    }
    rules [Rule::RequiredOneOf(&["hwclock", "name"])]
}

const LOCALTIME: &str = "/etc/localtime";
const SYSCONFIG: &str = "/etc/sysconfig/clock";

fn zone_file(name: &str) -> String {
    format!("/usr/share/zoneinfo/{name}")
}

fn run(params: Params, target: &mut Target) -> Result {
    if let Some(name) = &params.name {
        operand::not_an_option("name", name)?;
        let is_zone = target.try_read(&zone_file(name)).is_ok_and(|content| content.starts_with(b"TZif"));
        if !is_zone || name.split('/').any(|part| matches!(part, "" | "." | "..")) {
            return Err(failure!("Error message:\ngiven timezone \"{name}\" is not available")
                .hint("Check its spelling, and that the tzdata package is installed.")
                .parameter("name"));
        }
    }
    let mut wanted = fields! { name: params.name, hwclock: params.hwclock.map(|clock| clock.to_string()) };
    wanted.retain(|_, value| !value.is_null());
    let (timedatectl, before) = match &params.name {
        Some(name) if params.hwclock.is_none() && is_plainly_set(target, name) => (None, wanted.clone()),
        _ => observe(&params, target)?,
    };
    let differs = |key: &str| before.get(key) != wanted.get(key);

    target.set_affected(Affects::paths(&[LOCALTIME, "/etc/timezone", "/etc/adjtime"]));
    let mut messages = Vec::new();
    if let Some(is_local) = params.hwclock.filter(|_| differs("hwclock")).map(|clock| clock == Clock::Local) {
        messages.push(match &timedatectl {
            Some(tool) => execute(target, &[tool, "set-local-rtc", if is_local { "yes" } else { "no" }])?,
            None => set_clock(target, is_local)?,
        });
    }
    if let Some(name) = params.name.as_deref()
        && differs("name")
    {
        messages.push(match &timedatectl {
            Some(tool) => execute(target, &[tool, "set-timezone", name])?,
            None => write_zone(target, name)?,
        });
    }
    let mut result = fields! { diff: fields! { before: before, after: wanted } };
    if !messages.is_empty() && !target.check_mode() {
        let (_, after) = observe(&params, target)?;
        if after != wanted {
            bail!("Error message:\nstill not desired state after the change: {}", Json::from(after));
        }
        result.extend(fields! { msg: messages.join("\n") });
    }
    Ok(result)
}

/// Asking timedatectl would start a daemon, which goes by the same link. Without systemd, a file names the zone too.
fn is_plainly_set(target: &Target, name: &str) -> bool {
    let link = target.read_link(LOCALTIME).unwrap_or_default();
    link.trim_start_matches("..") == zone_file(name) && systemd::is_running(target)
}

/// timedatectl's path if it works, and the present values of the options that the task has.
fn observe(params: &Params, target: &Target) -> Result<(Option<String>, JsonMap)> {
    let tool = target.find_program("timedatectl");
    let status = tool.as_ref().map(|tool| target.query(&Command::new([tool, "status"]).untranslated())).transpose()?;
    let status = status.filter(|status| status.succeeded()).map(|status| status.stdout);
    let (zone, clock) = match &status {
        Some(status) => {
            let value =
                |label| status.lines().find_map(|line| line.trim().strip_prefix(label)?.split_whitespace().next());
            (
                value("Time zone:").unwrap_or("n/a").to_owned(),
                if value("RTC in local TZ:") == Some("yes") { "local" } else { "UTC" },
            )
        }
        None => (read_zone(target, params.name.as_deref().unwrap_or_default())?, read_clock(target, params.hwclock)?),
    };
    let mut present = fields! { name: params.name.as_ref().map(|_| zone), hwclock: params.hwclock.map(|_| clock) };
    present.retain(|_, value| !value.is_null());
    Ok((tool.filter(|_| status.is_some()), present))
}

/// The variable in /etc/sysconfig/clock that names the zone, or `None` where /etc/timezone does.
fn sysconfig_key(target: &Target) -> Option<&'static str> {
    let is_suse = || target.peek("/etc/os-release").is_some_and(|release| release.contains("suse"));
    let has_own_file = ["/etc/debian_version", "/etc/alpine-release"].iter().any(|path| target.exists(path));
    (!has_own_file && target.is_dir("/etc/sysconfig")).then(|| if is_suse() { "TIMEZONE" } else { "ZONE" })
}

/// The zone is `wanted` only if both the file that names it and /etc/localtime say so.
fn read_zone(target: &Target, wanted: &str) -> Result<String> {
    let named = match sysconfig_key(target) {
        Some(key) => system_file::variable(&system_file::read(target, SYSCONFIG)?, key).unwrap_or_default().to_owned(),
        None => system_file::read(target, "/etc/timezone")?.trim().to_owned(),
    };
    let is_in_effect =
        || target.try_read(LOCALTIME).is_ok_and(|own| target.try_read(&zone_file(wanted)).ok() == Some(own));
    Ok(match named {
        _ if named.is_empty() => "n/a".into(),
        _ if named != wanted || is_in_effect() => named,
        _ => {
            let link = target.read_link(LOCALTIME).unwrap_or_default();
            link.split_once("zoneinfo/").map(|(_, zone)| zone).filter(|zone| *zone != wanted).unwrap_or("n/a").into()
        }
    })
}

fn write_zone(target: &mut Target, name: &str) -> Result<String> {
    let key = sysconfig_key(target);
    let path = if key.is_some() { SYSCONFIG } else { "/etc/timezone" };
    let before = system_file::read(target, path)?;
    let (after, replaced) = match key {
        Some(key) => (
            system_file::with_variable(&before, key, &format!("\"{name}\"")),
            usize::from(system_file::variable(&before, key).is_some()),
        ),
        None => (format!("{name}\n"), before.lines().count()),
    };
    target.apply(step::Link { path: LOCALTIME, to: &zone_file(name), hard: false })?;
    system_file::write(target, path, &after)?;
    Ok(format!("Added 1 line and deleted {replaced} line(s) on {path}"))
}

/// Older boot scripts go by `UTC` in this file, and not by /etc/adjtime.
fn clock_file(target: &Target) -> &'static str {
    if sysconfig_key(target).is_some() { SYSCONFIG } else { "/etc/default/rcS" }
}

/// The clock is `wanted` only if both files say so.
fn read_clock(target: &Target, wanted: Option<Clock>) -> Result<&'static str> {
    let is_local = system_file::read(target, "/etc/adjtime")?.lines().nth(2) == Some("LOCAL");
    let settings = system_file::read(target, clock_file(target))?;
    Ok(match system_file::variable(&settings, "UTC").and_then(sdk::params::parse_bool) {
        None => "n/a",
        Some(true) if wanted == Some(Clock::Local) => "UTC",
        Some(false) if wanted == Some(Clock::Utc) => "local",
        _ if is_local => "local",
        _ => "UTC",
    })
}

fn set_clock(target: &mut Target, is_local: bool) -> Result<String> {
    let (tool, path) = (target.require_program("hwclock")?, clock_file(target));
    let before = system_file::read(target, path)?;
    let executed = execute(target, &[&tool, "--systohc", if is_local { "--localtime" } else { "--utc" }])?;
    target.apply(step::Directories(dirname(path), &FileAttributes::default()))?;
    system_file::write(target, path, &system_file::with_variable(&before, "UTC", if is_local { "no" } else { "yes" }))?;
    let replaced = usize::from(system_file::variable(&before, "UTC").is_some());
    Ok(format!("Added 1 line and deleted {replaced} line(s) on {path}\n{executed}"))
}

fn execute(target: &mut Target, argv: &[&str]) -> Result<String> {
    target.apply(&Command::new(argv))?.checked()?;
    Ok(format!("executed `{}`", argv.join(" ")))
}
