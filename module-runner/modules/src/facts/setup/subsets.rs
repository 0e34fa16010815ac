//! The groups of facts, and which of them `gather_subset` asks for.

use sdk::prelude::*;

use super::{Probe, distribution, hardware, local, managers, network, platform, security, virtualization};

pub struct Collector {
    pub name: &'static str,
    /// Other names that select it.
    aliases: &'static str,
    /// Groups that come along with it.
    requires: &'static str,
    pub collect: fn(&Probe) -> JsonMap,
}

const fn group(
    name: &'static str,
    collect: fn(&Probe) -> JsonMap,
    aliases: &'static str,
    requires: &'static str,
) -> Collector {
    Collector { name, aliases, requires, collect }
}

const MINIMAL: &str = "apparmor caps cmdline date_time distribution dns env fips local lsb pkg_mgr platform python selinux service_mgr ssh_pub_keys user";

#[rustfmt::skip]
static COLLECTORS: &[Collector] = &[
    group("platform", platform::platform, "system kernel kernel_version machine python_version architecture machine_id", ""),
    group("distribution", distribution::collect, "distribution_version distribution_release distribution_major_version os_family", ""),
    group("lsb", distribution::lsb, "", ""),
    group("selinux", security::selinux, "", ""),
    group("apparmor", security::apparmor, "", ""),
    group("chroot", virtualization::chroot, "is_chroot", ""),
    group("fips", security::fips, "", ""),
    group("python", platform::python, "", ""),
    group("caps", security::capabilities, "system_capabilities system_capabilities_enforced", ""),
    group("pkg_mgr", managers::packages, "", "distribution"),
    group("service_mgr", managers::services, "", "platform distribution"),
    group("cmdline", platform::kernel_command_line, "", ""),
    group("date_time", platform::date_time, "", ""),
    group("env", platform::environment, "", ""),
    group("loadavg", hardware::load_average, "", ""),
    group("ssh_pub_keys", security::host_keys, "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_rsa_public ssh_host_key_ecdsa_public ssh_host_key_ed25519_public", ""),
    group("user", platform::user, "user_id user_uid user_gid user_gecos user_dir user_shell real_user_id effective_user_id effective_group_ids", ""),
    group("systemd", managers::systemd, "", ""),
    group("virtual", virtualization::collect, "virtualization_type virtualization_role virtualization_tech_guest virtualization_tech_host", ""),
    group("hardware", hardware::collect, "processor processor_cores processor_count mounts devices", "platform"),
    group("dns", network::dns, "", ""),
    group("fibre_channel_wwn", network::fibre_channel, "", ""),
    group("network", network::collect, "interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses", "distribution platform"),
    group("iscsi", network::iscsi, "", ""),
    group("nvme", network::nvme, "", ""),
    group("local", local::collect, "", ""),
    group("facter", local::facter, "", ""),
    group("ohai", local::ohai, "", ""),
];

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|known| known == word)
}

fn known_names() -> impl Iterator<Item = &'static str> {
    COLLECTORS.iter().flat_map(|collector| collector.aliases.split_whitespace().chain([collector.name]))
}

/// A group that is named outright is gathered whatever else is left out.
pub fn select(subsets: &[String]) -> Result<Vec<&'static Collector>> {
    let asks = |name: &str| subsets.iter().any(|subset| subset == name);
    let is_known = |subset: &str| {
        subset.starts_with('!') || matches!(subset, "all" | "min") || known_names().any(|name| name == subset)
    };
    if let Some(unknown) = subsets.iter().find(|subset| !is_known(subset)) {
        let mut names: Vec<_> = known_names().collect();
        names.sort_unstable();
        let failure = failure!(
            "Bad subset '{unknown}' given to Ansible. gather_subset options allowed: all, {}",
            names.join(", ")
        );
        let hint = pycompat::spelling::nearest(unknown, names).map(|name| format!("Did you mean `{name}`?"));
        return Err(hint.into_iter().fold(failure, Failure::hint).parameter("gather_subset"));
    }
    let is_selected = |collector: &&Collector| {
        let wants_all = (asks("all") || subsets.is_empty()) && !asks("!all");
        let included = match has_word(MINIMAL, collector.name) {
            // `all` also names every alias, and `!min` leaves those in.
            true => !asks("!min") || (wants_all && !collector.aliases.is_empty()),
            false => wants_all,
        };
        let named = asks(collector.name) || collector.aliases.split_whitespace().any(asks);
        named || (included && !asks(&format!("!{}", collector.name)))
    };
    let selected: Vec<_> = COLLECTORS.iter().filter(is_selected).collect();
    let is_needed = |name| selected.iter().any(|other| other.name == name || has_word(other.requires, name));
    Ok(COLLECTORS.iter().filter(|collector| is_needed(collector.name)).collect())
}

#[cfg(test)]
mod tests {
    fn select(subsets: &str) -> Vec<&'static str> {
        let subsets: Vec<_> = subsets.split(',').map(str::to_owned).collect();
        super::select(&subsets).unwrap().iter().map(|collector| collector.name).collect()
    }

    #[test]
    fn groups_are_added_left_out_and_pulled_in() {
        assert_eq!(select("!all,!min,mounts"), ["platform", "hardware"]);
        assert_eq!(select("!all").len(), super::MINIMAL.split(' ').count());
        assert_eq!(select("!hardware"), select("min"));
        assert!(!select("all,!network").contains(&"network"));
        assert!(select("all,!min").contains(&"user") && !select("all,!min").contains(&"pkg_mgr"));
        assert!(select("all,!platform").contains(&"platform"));
        assert!(super::select(&["plumbing".into()]).err().unwrap().message().contains("Bad subset 'plumbing'"));
    }
}
