use sdk::prelude::*;

use crate::facts::setup::own_fqdn;
use crate::shared::init::systemd;
use crate::shared::{operand, system_file};

module! {
    /// Set the host's name
    ///
    /// Under systemd and on Alpine the running host is renamed too. Elsewhere only the file is written, and the name
    /// takes effect at the next boot. /etc/hosts is left alone.
    name: "hostname",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The name.
        name: str,
        /// `ansible_hostname`, `ansible_nodename`, `ansible_fqdn` and `ansible_domain`.
        ansible_facts: dict,
    },
    examples: "
- name: Name the host as the inventory does
  hostname:
    name: '{{ inventory_hostname }}'
",
}

choices! {
    Strategy {
        Alpine = "alpine",
        Debian = "debian",
        FreeBsd = "freebsd",
        Generic = "generic",
        MacOs = "macos",
        MacOsX = "macosx",
        Darwin = "darwin",
        OpenBsd = "openbsd",
        OpenRc = "openrc",
        RedHat = "redhat",
        Sles = "sles",
        Solaris = "solaris",
        Systemd = "systemd",
    }
}

params! {
    Params {
        /// The name.
        name: String,
        /// Where the name is kept, if the host is not to be examined: `systemd` or `debian` for hostnamectl, `alpine`
        /// for /etc/hostname, `redhat` for /etc/sysconfig/network, `openrc` for /etc/conf.d/hostname, or `sles` for
        /// /etc/HOSTNAME. The others are refused.
        r#use: Option<Strategy>,
    }
}

enum Store {
    Systemd,
    /// A file with the name alone, and whether to rename the running host from it.
    File(&'static str, bool),
    /// A file of shell assignments, the variable, and the quote around its value.
    Variable(&'static str, &'static str, &'static str),
}

const RED_HAT: Store = Store::Variable("/etc/sysconfig/network", "HOSTNAME", "");
const OPENRC: Store = Store::Variable("/etc/conf.d/hostname", "hostname", "\"");

fn choose(target: &Target, strategy: Option<Strategy>) -> Result<Store> {
    Ok(match strategy {
        Some(Strategy::Systemd | Strategy::Debian) => Store::Systemd,
        Some(Strategy::Alpine) => Store::File("/etc/hostname", true),
        Some(Strategy::Sles) => Store::File("/etc/HOSTNAME", false),
        Some(Strategy::RedHat) => RED_HAT,
        Some(Strategy::OpenRc) => OPENRC,
        Some(other) => {
            return Err(failure!("errand does not support `use: {other}`: it sets the names of Linux hosts only.")
                .hint("Leave `use` out, or name the host's own system.")
                .parameter("use"));
        }
        None if systemd::is_running(target) => Store::Systemd,
        None if target.exists("/etc/alpine-release") => Store::File("/etc/hostname", true),
        None if target.exists("/etc/gentoo-release") => OPENRC,
        None if target.peek("/etc/sysconfig/network").is_some_and(|text| text.contains("HOSTNAME=")) => RED_HAT,
        None => Store::File("/etc/hostname", false),
    })
}

fn run(params: Params, target: &mut Target) -> Result {
    let name = params.name.as_str();
    operand::not_an_option("name", name)?;
    // Some of the files are read by a shell at boot.
    if !name.chars().all(|character| character.is_alphanumeric() || "-._".contains(character)) {
        return Err(failure!("A host's name has only letters, digits, dots, dashes and underscores: '{name}'")
            .parameter("name"));
    }
    let before = match choose(target, params.r#use)? {
        Store::Systemd => set_with_systemd(target, name)?,
        Store::File(path, is_live) => set_in_file(target, name, path, is_live)?,
        Store::Variable(path, key, quote) => {
            let text = system_file::read(target, path)?;
            let before = system_file::variable(&text, key).unwrap_or_default();
            if before != name {
                let edited = system_file::with_variable(&text, key, &format!("{quote}{name}{quote}"));
                system_file::write(target, path, &edited)?;
            }
            before.to_owned()
        }
    };
    let fqdn = own_fqdn(target);
    let facts = fields! {
        ansible_hostname: name.split('.').next(),
        ansible_nodename: name,
        ansible_fqdn: fqdn,
        ansible_domain: fqdn.split_once('.').map_or("", |(_, domain)| domain),
    };
    let mut result = fields! { name: name, ansible_facts: facts };
    if target.changed() {
        let diff = fields! { before: format!("hostname = {before}\n"), after: format!("hostname = {name}\n") };
        result.extend(fields! { diff: diff });
    }
    Ok(result)
}

/// Gives the name that was there, as does [`set_in_file`].
fn set_with_systemd(target: &mut Target, name: &str) -> Result<String> {
    if name.len() > 64 {
        bail!("name cannot be longer than 64 characters on systemd servers, try a shorter name");
    }
    let tool = Command::new([target.require_program("hostnamectl")?]);
    // Asking hostnamectl would start a daemon, which takes the two names from here.
    let is_stored = target.peek("/etc/hostname").is_some_and(|text| text.trim_end() == name);
    if is_stored && target.is_native() && rustix::system::uname().nodename().to_bytes() == name.as_bytes() {
        return Ok(name.into());
    }
    let ask = |kind| Ok(target.query(&tool.clone().args([kind, "status"]))?.checked()?.stdout.trim().to_owned());
    let [permanent, running]: [Result<String>; 2] = ["--static", "--transient"].map(ask);
    let (permanent, running) = (permanent?, running?);
    if permanent != name {
        let affects = affected(target).and_paths(&["/etc/hostname", "/etc/machine-info"]);
        target.apply(&tool.clone().args(["--pretty", "--static", "set-hostname", name]).affects(affects))?.checked()?;
    }
    if running != name {
        target.apply(&tool.args(["--transient", "set-hostname", name]).affects(affected(target)))?.checked()?;
    }
    Ok(if running == name { permanent } else { running })
}

/// The name that the kernel has.
fn affected(target: &Target) -> Affects {
    const FILE: &str = "/proc/sys/kernel/hostname";
    let back = Command::new(["hostname", target.peek(FILE).unwrap_or_default().trim()]);
    Affects::setting("the host's name", Command::new(["cat", FILE]).words(), back.words())
}

fn set_in_file(target: &mut Target, name: &str, path: &str, is_live: bool) -> Result<String> {
    let before = system_file::read(target, path)?.trim().to_owned();
    if before != name {
        let (real_path, content) = (target.through_link(path), format!("{name}\n"));
        // A container's /etc/hostname is a bind mount, which can only be written in place.
        let is_bound =
            target.peek("/proc/self/mountinfo").is_some_and(|table| table.contains(&format!(" {real_path} ")));
        let attributes = FileAttributes { unsafe_writes: is_bound, ..Default::default() };
        target.apply(step::Write::bytes(&real_path, content.as_bytes(), &attributes).without_diff())?;
    }
    let running = target.peek("/proc/sys/kernel/hostname").unwrap_or_default();
    if is_live && running.trim() != name {
        target
            .apply(&Command::new([&target.require_program("hostname")?, "-F", path]).affects(affected(target)))?
            .checked()?;
        if before == name {
            return Ok(running.trim().into());
        }
    }
    Ok(before)
}
