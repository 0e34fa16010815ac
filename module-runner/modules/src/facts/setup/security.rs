//! SELinux, AppArmor, FIPS, capabilities and the SSH host keys.

use sdk::prelude::*;

use super::{Probe, assignment};

pub fn selinux(probe: &Probe) -> JsonMap {
    let config = probe.text("/etc/selinux/config");
    let facts = match probe.value("/sys/fs/selinux/enforce").filter(|_| probe.target.login().selinux).as_deref() {
        None => fields! { status: "disabled" },
        Some(enforce) => fields! {
            status: "enabled",
            policyvers: probe.number("/sys/fs/selinux/policyvers").map_or(Json::from("unknown"), Json::from),
            config_mode: assignment(&config, "SELINUX").unwrap_or("unknown"),
            mode: if enforce == "1" { "enforcing" } else { "permissive" },
            r#type: assignment(&config, "SELINUXTYPE").unwrap_or("unknown"),
        },
    };
    // Roles test this before they set contexts, for which errand needs no library.
    fields! { selinux: facts, selinux_python_present: true }
}

pub fn apparmor(probe: &Probe) -> JsonMap {
    let status = if probe.target.exists("/sys/kernel/security/apparmor") { "enabled" } else { "disabled" };
    fields! { apparmor: fields! { status: status } }
}

pub fn fips(probe: &Probe) -> JsonMap {
    fields! { fips: probe.number("/proc/sys/crypto/fips_enabled") == Some(1) }
}

pub fn capabilities(probe: &Probe) -> JsonMap {
    let answer = probe.output("capsh", &["--print"]).unwrap_or_default();
    let Some(current) = answer.lines().find_map(|line| line.strip_prefix("Current:")).map(str::trim) else {
        return fields! { system_capabilities_enforced: "N/A", system_capabilities: "N/A" };
    };
    let listed = current.split('=').nth(1).filter(|_| current != "=ep");
    fields! {
        system_capabilities_enforced: if current == "=ep" { "False" } else { "True" },
        system_capabilities: listed.iter().flat_map(|list| list.split(',')).map(str::trim).collect::<Vec<_>>(),
    }
}

pub fn host_keys(probe: &Probe) -> JsonMap {
    let mut facts = JsonMap::new();
    for algorithm in ["dsa", "rsa", "ecdsa", "ed25519"] {
        let read = |folder: &&str| probe.value(&format!("{folder}/ssh_host_{algorithm}_key.pub"));
        let line = ["/etc/ssh", "/etc/openssh", "/etc"].iter().find_map(read).unwrap_or_default();
        if let [kind, key, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
            facts.insert(format!("ssh_host_key_{algorithm}_public"), key.into());
            facts.insert(format!("ssh_host_key_{algorithm}_public_keytype"), kind.into());
        }
    }
    facts
}
