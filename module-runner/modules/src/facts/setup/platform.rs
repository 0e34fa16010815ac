//! The kernel, the host's names, the user, the clock and Python.

use std::ffi::CStr;

use action_params::python_facts::PythonFacts;
use chrono::{DateTime, FixedOffset, Local, Utc};
use protocol::ActionData;
use pycompat::shlex;
use sdk::prelude::*;

use super::{Probe, assignment};

#[derive(Default)]
pub struct Uname {
    pub system: String,
    pub node: String,
    pub release: String,
    pub version: String,
    pub machine: String,
}

impl Uname {
    pub fn of(probe: &Probe) -> Self {
        if probe.target.is_native() {
            let (uname, text) = (rustix::system::uname(), |field: &CStr| field.to_string_lossy().into_owned());
            let [system, node, release, version, machine] =
                [uname.sysname(), uname.nodename(), uname.release(), uname.version(), uname.machine()].map(text);
            return Self { system, node, release, version, machine };
        }
        // Only the version has spaces.
        let answer = probe.output("uname", &["-snrvm"]).unwrap_or_default();
        let (rest, machine) = answer.trim().rsplit_once(' ').unwrap_or_default();
        let mut words = rest.splitn(4, ' ').map(str::to_owned);
        let ([system, node, release, version], machine) =
            ([(); 4].map(|()| words.next().unwrap_or_default()), machine.into());
        Self { system, node, release, version, machine }
    }

    pub fn architecture(&self) -> &str {
        if matches!(self.machine.as_str(), "i386" | "i486" | "i586" | "i686" | "i86pc") {
            "i386"
        } else {
            &self.machine
        }
    }
}

pub fn platform(probe: &Probe) -> JsonMap {
    let uname = probe.uname();
    let fqdn = fqdn(probe, &uname.node);
    let bits = userspace_bits(probe);
    let mut facts = fields! {
        system: uname.system,
        kernel: uname.release,
        kernel_version: uname.version,
        machine: uname.machine,
        fqdn: fqdn,
        hostname: uname.node.split('.').next(),
        nodename: uname.node,
        domain: fqdn.split_once('.').map_or("", |(_, domain)| domain),
        userspace_bits: bits,
        architecture: uname.architecture(),
    };
    if matches!(uname.architecture(), "x86_64" | "i386") {
        facts.extend(fields! { userspace_architecture: if bits == "64" { "x86_64" } else { "i386" } });
    }
    if let Some(id) = probe.value("/var/lib/dbus/machine-id").or_else(|| probe.value("/etc/machine-id")) {
        facts.extend(fields! { machine_id: id.lines().next() });
    }
    facts.extend(fields! { python_version: probe.python().map(PythonFacts::python_version) });
    facts
}

/// From the class of the shell's ELF header: the runner's own says nothing about the host's programs.
fn userspace_bits(probe: &Probe) -> &'static str {
    let mut header = [0; 5];
    if probe.target.is_native() {
        // The read ends with an error once the header is full.
        _ = probe.target.try_read_into("/bin/sh", &mut header.as_mut_slice());
    }
    match &header {
        b"\x7fELF\x01" => "32",
        b"\x7fELF\x02" => "64",
        _ if probe.uname().machine.contains("64") || probe.uname().machine == "s390x" => "64",
        _ => "32",
    }
}

/// As Python's `getfqdn`: the names of the host's address, of which the first with a dot wins.
pub fn fqdn(probe: &Probe, node: &str) -> String {
    let names = names_in_hosts_file(&probe.text("/etc/hosts"), node).or_else(|| look_up_names(probe, node));
    let names = names.unwrap_or_default();
    names.iter().find(|name| name.contains('.')).or(names.first()).map_or(node, String::as_str).to_owned()
}

fn names_in_hosts_file(hosts: &str, node: &str) -> Option<Vec<String>> {
    let entries = || hosts.lines().map(|line| line.split('#').next().unwrap_or_default().split_whitespace());
    let address = entries().find(|entry| entry.clone().skip(1).any(|name| name.eq_ignore_ascii_case(node)))?.next()?;
    Some(entries().find(|entry| entry.clone().next() == Some(address))?.skip(1).map(str::to_owned).collect())
}

/// A program asks, since the runner has no resolver. Hosts without `getent` have busybox's `hostname`.
fn look_up_names(probe: &Probe, node: &str) -> Option<Vec<String>> {
    let words = |text: &str| Vec::from_iter(text.lines().take(1).flat_map(str::split_whitespace).map(str::to_owned));
    if probe.target.find_program("getent").is_none() {
        return Some(words(&probe.output("hostname", &["-f"])?));
    }
    let address = words(&probe.output("getent", &["ahosts", node])?).into_iter().next()?;
    Some(words(&probe.output("getent", &["hosts", &address])?).into_iter().skip(1).collect())
}

pub fn find_python(probe: &Probe) -> Option<PythonFacts> {
    named_python(probe).or_else(|| system_python(probe))
}

/// The command may be `env` or a wrapper, so only the interpreter knows its own path.
fn named_python(probe: &Probe) -> Option<PythonFacts> {
    const QUESTION: &str = "import sys; print(*sys.version_info[:3], sys.executable)";
    let ActionData::Python(line) = probe.target.action_data() else { return None };
    let command = Command::new(shlex::split(line).ok()?).args(["-I", "-S", "-c", QUESTION]);
    let output = probe.target.query(&command.timeout(probe.timeout)).ok()?;
    let mut words = output.stdout.lines().next_back()?.splitn(4, ' ');
    let mut number = || words.next()?.parse::<u32>().ok();
    let version = [number()?, number()?, number()?];
    Some(PythonFacts { executable: words.next()?.into(), version })
}

fn system_python(probe: &Probe) -> Option<PythonFacts> {
    let system = Some("/usr/bin/python3".to_owned()).filter(|path| probe.target.is_file(path));
    let executable = system.or_else(|| probe.target.find_program("python3"))?;
    // `-V` answers before the interpreter starts up.
    let answer = probe.output(&executable, &["-V"])?;
    let mut numbers = answer.split(|character: char| !character.is_ascii_digit()).filter_map(|part| part.parse().ok());
    Some(PythonFacts { executable, version: [numbers.next()?, numbers.next()?, numbers.next()?] })
}

pub fn python(probe: &Probe) -> JsonMap {
    fields! { python: probe.python().map(PythonFacts::python) }
}

pub fn user(probe: &Probe) -> JsonMap {
    let (target, login) = (probe.target, probe.target.login());
    let named = ["LOGNAME", "USER", "LNAME", "USERNAME"]
        .iter()
        .find_map(|name| target.env(name).filter(|user| !user.is_empty()));
    let user = named.and_then(|name| target.user_by_name(name)).or_else(|| target.user_by_id(login.uid));
    let mut facts =
        fields! { user_id: named.or(user.as_ref().map(|user| user.name.as_str())).unwrap_or(&login.uid.to_string()) };
    if let Some(user) = user {
        facts.extend(fields! {
            user_uid: user.uid,
            user_gid: user.gid,
            user_gecos: user.gecos,
            user_dir: user.home,
            user_shell: user.shell,
        });
    }
    facts.extend(fields! {
        real_user_id: login.uid,
        effective_user_id: login.uid,
        real_group_id: login.gid,
        effective_group_id: login.gid,
    });
    facts
}

pub fn environment(probe: &Probe) -> JsonMap {
    fields! { env: probe.target.environment().map(|(name, value)| (name.to_owned(), value.into())).collect::<JsonMap>() }
}

pub fn kernel_command_line(probe: &Probe) -> JsonMap {
    let Some(line) = probe.value("/proc/cmdline") else { return JsonMap::new() };
    let (mut last, mut all) = (JsonMap::new(), JsonMap::new());
    for word in shlex::split(&line).unwrap_or_default() {
        let (key, value) =
            word.split_once('=').map_or((word.as_str(), Json::Bool(true)), |(key, value)| (key, value.into()));
        last.insert(key.into(), value.clone());
        match all.get_mut(key) {
            Some(Json::Array(values)) => values.push(value),
            Some(first) => *first = vec![first.take(), value].into(),
            None => _ = all.insert(key.into(), value),
        }
    }
    fields! { cmdline: last, proc_cmdline: all }
}

pub fn date_time(probe: &Probe) -> JsonMap {
    let (now, zone) = local_time(probe);
    let (local, utc) =
        (|format| now.format(format).to_string(), |format| now.with_timezone(&Utc).format(format).to_string());
    fields! {
        date_time: fields! {
            year: local("%Y"),
            month: local("%m"),
            weekday: local("%A"),
            weekday_number: local("%w"),
            weeknumber: local("%W"),
            day: local("%d"),
            hour: local("%H"),
            minute: local("%M"),
            second: local("%S"),
            epoch: local("%s"),
            epoch_int: local("%s"),
            date: local("%Y-%m-%d"),
            time: local("%H:%M:%S"),
            iso8601_micro: utc("%Y-%m-%dT%H:%M:%S%.6fZ"),
            iso8601: utc("%Y-%m-%dT%H:%M:%SZ"),
            iso8601_basic: local("%Y%m%dT%H%M%S%6f"),
            iso8601_basic_short: local("%Y%m%dT%H%M%S"),
            tz: zone,
            tz_dst: summer_zone(&probe.text("/etc/localtime")).filter(|_| probe.target.env("TZ").is_none()).unwrap_or(&zone),
            tz_offset: local("%z"),
        },
    }
}

/// The host's clock, and its zone's abbreviation. `date` knows both, under the task's own `TZ`.
fn local_time(probe: &Probe) -> (DateTime<FixedOffset>, String) {
    let asked = probe.output("date", &["+now=%s %z%nzone=%Z"]).unwrap_or_default();
    let told = assignment(&asked, "now").and_then(|now| DateTime::parse_from_str(now, "%s %z").ok());
    let now = match told {
        Some(told) if probe.target.is_native() => Utc::now().with_timezone(told.offset()),
        told => told.unwrap_or_else(|| Local::now().fixed_offset()),
    };
    (now, assignment(&asked, "zone").unwrap_or("UTC").into())
}

/// A zone file ends with its present rule, such as `CET-1CEST,M3.5.0,M10.5.0/3`.
fn summer_zone(zone_file: &str) -> Option<&str> {
    let (names, _) = zone_file.lines().next_back()?.split_once(',')?;
    let names = names.trim_end_matches(|character: char| character.is_ascii_digit() || "+-:".contains(character));
    match names.strip_suffix('>') {
        Some(bracketed) => bracketed.rsplit('<').next(),
        None => names.rsplit(|character: char| !character.is_ascii_alphabetic()).next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_for_the_address_gives_the_names() {
        let hosts = "127.0.0.1 localhost\n127.0.0.1 box # ours\n192.0.2.7 db db.example.org\n";
        assert_eq!(names_in_hosts_file(hosts, "box").unwrap(), ["localhost"]);
        assert_eq!(names_in_hosts_file(hosts, "DB").unwrap(), ["db", "db.example.org"]);
        assert_eq!(names_in_hosts_file(hosts, "ours"), None);
    }

    #[test]
    fn the_summer_zone_comes_from_the_rule() {
        assert_eq!(summer_zone("TZif\nCET-1CEST,M3.5.0,M10.5.0/3\n"), Some("CEST"));
        assert_eq!(summer_zone("TZif\n<+1030>-10:30<+11>-11,M10.1.0,M4.1.0\n"), Some("+11"));
        assert_eq!(summer_zone("TZif\nUTC0\n"), None);
    }
}
