//! The package manager and the service manager.

use sdk::prelude::*;

use super::Probe;

/// Where the distribution's family does not tell the package manager, the first of these that is installed counts.
const PACKAGE_MANAGERS: [(&str, &str); 13] = [
    ("/usr/bin/swupd", "swupd"),
    ("/usr/bin/xbps-install", "xbps"),
    ("/usr/bin/emerge", "portage"),
    ("/sbin/apk", "apk"),
    ("/usr/bin/apk", "apk"),
    ("/opt/homebrew/bin/brew", "homebrew"),
    ("/usr/local/bin/brew", "homebrew"),
    ("/bin/opkg", "opkg"),
    ("/usr/bin/pacman", "pacman"),
    ("/usr/bin/zypper", "zypper"),
    ("/usr/bin/apt-get", "apt"),
    ("/usr/bin/dnf", "dnf"),
    ("/usr/bin/yum", "dnf"),
];

pub fn packages(probe: &Probe) -> JsonMap {
    let target = probe.target;
    let is_dnf5 = || ["/usr/bin/dnf", "/usr/bin/microdnf"].iter().any(|path| target.real_path(path) == "/usr/bin/dnf5");
    let installed =
        || PACKAGE_MANAGERS.iter().find(|(path, _)| target.exists(path)).map_or("unknown", |(_, name)| name);
    let name = match probe.distribution().family.as_str() {
        "Debian" => "apt",
        "RedHat" if target.exists("/run/ostree-booted") => "atomic_container",
        "RedHat" if is_dnf5() => "dnf5",
        "RedHat" if ["dnf", "microdnf", "yum"].iter().any(|name| target.exists(&format!("/usr/bin/{name}"))) => "dnf",
        "Altlinux" if target.exists("/usr/bin/apt-get") => "apt_rpm",
        _ => installed(),
    };
    fields! { pkg_mgr: name }
}

fn is_systemd_running(probe: &Probe) -> bool {
    probe.target.exists("/run/systemd/system") && probe.target.find_program("systemctl").is_some()
}

pub fn services(probe: &Probe) -> JsonMap {
    let target = probe.target;
    // The name `init` does not tell the service manager, and a shell as process 1 only keeps a container alive.
    let first_process = probe.value("/proc/1/comm").filter(|name| name != "init" && !name.ends_with("sh"));
    let boots_into_systemd = || target.read_link("/sbin/init").is_ok_and(|init| basename(&init) == "systemd");
    let name = match first_process.as_deref().map(basename) {
        Some("procd") => "openwrt_init",
        Some("runit-init") => "runit",
        Some("runsvdir") => "runit",
        Some("openrc-init") => "openrc",
        Some(name) => name,
        None if probe.uname().system == "Darwin" => "launchd",
        None if probe.distribution().name == "OpenWrt" => "openwrt_init",
        None if is_systemd_running(probe) => "systemd",
        None if target.find_program("initctl").is_some() && target.exists("/etc/init") => "upstart",
        None if target.exists("/sbin/openrc") => "openrc",
        None if boots_into_systemd() && target.find_program("systemctl").is_some() => "systemd",
        None if target.exists("/etc/init.d") => "sysvinit",
        None if target.exists("/etc/dinit.d") => "dinit",
        None => "service",
    };
    fields! { service_mgr: name }
}

pub fn systemd(probe: &Probe) -> JsonMap {
    let answer =
        is_systemd_running(probe).then(|| probe.output("systemctl", &["--version"])).flatten().unwrap_or_default();
    let version = answer.split_whitespace().nth(1).and_then(|version| version.parse::<u32>().ok());
    version
        .map(|version| fields! { systemd: fields! { features: answer.lines().nth(1), version: version } })
        .unwrap_or_default()
}
