//! Whether the host is a container, a virtual machine or a chroot, and whether it runs guests.

use sdk::prelude::*;

use super::Probe;

/// A DMI file, the start of its content, and what that means.
const FIRMWARE_SIGNS: &[(&str, &str, &str)] = &[
    ("sys_vendor", "oVirt", "oVirt"),
    ("product_family", "RHV", "RHV"),
    ("product_name", "RHEV Hypervisor", "RHEV"),
    ("product_name", "VMware", "VMware"),
    ("product_name", "OpenStack", "openstack"),
    ("bios_vendor", "Xen", "xen"),
    ("bios_vendor", "innotek GmbH", "virtualbox"),
    ("product_name", "KVM", "kvm"),
    ("product_name", "Bochs", "kvm"),
    ("product_name", "AHV", "kvm"),
    ("sys_vendor", "Amazon EC2", "kvm"),
    ("sys_vendor", "DigitalOcean", "kvm"),
    ("sys_vendor", "Google", "kvm"),
    ("sys_vendor", "Hetzner", "kvm"),
    ("sys_vendor", "Nutanix", "kvm"),
    ("sys_vendor", "QEMU", "kvm"),
    ("sys_vendor", "Scaleway", "kvm"),
    ("sys_vendor", "KubeVirt", "KubeVirt"),
    ("sys_vendor", "Microsoft Corporation", "VirtualPC"),
    ("sys_vendor", "Parallels Software International", "parallels"),
    ("sys_vendor", "OpenStack Foundation", "openstack"),
];

const PROCESSOR_SIGNS: &[(&str, &str)] = &[
    ("QEMU Virtual CPU", "kvm"),
    ("User Mode Linux", "uml"),
    ("PowerVM Lx86", "powervm_lx86"),
    ("(emulated by qemu)", "kvm"),
];

const HYPERVISOR_MODULES: &[(&str, &str)] = &[("kvm", "kvm"), ("vboxdrv", "virtualbox"), ("virtio", "")];

/// The container technologies in use, the most telling first.
fn containers(probe: &Probe) -> Vec<String> {
    let (groups, environment) = (probe.text("/proc/1/cgroup"), probe.text("/proc/1/environ"));
    let declared = environment.split('\0').find_map(|entry| entry.strip_prefix("container="));
    let signs = [
        (groups.contains("/docker/") || groups.contains("/docker-"), "docker"),
        (groups.contains("/lxc/") || groups.contains("/machine.slice/machine-lxc"), "lxc"),
        (groups.contains("/system.slice/containerd.service"), "containerd"),
        (declared == Some("lxc"), "lxc"),
        (declared == Some("podman"), "podman"),
        (declared.is_some_and(|name| !name.is_empty()), "container"),
        (
            probe.target.exists("/proc/vz") && !probe.target.exists("/proc/lve") && !probe.target.exists("/proc/bc"),
            "openvz",
        ),
    ];
    let found = signs.into_iter().filter(|(present, _)| *present).map(|(_, name)| name.to_owned());
    let is_docker = probe.target.exists("/.dockerenv") || probe.target.exists("/.dockerinit");
    found.chain(probe.value("/run/systemd/container")).chain(is_docker.then(|| "docker".into())).collect()
}

pub fn collect(probe: &Probe) -> JsonMap {
    let mut guest = containers(probe);
    if !guest.is_empty() {
        guest.push("container".into());
    }
    let mut host = Vec::new();
    if probe.target.exists("/proc/xen") {
        if probe.text("/proc/xen/capabilities").contains("control_d") { &mut host } else { &mut guest }
            .push("xen".into());
    }
    if probe.target.exists("/sys/devices/virtual/dmi/id") {
        let shows = |file, start| probe.text(&format!("/sys/devices/virtual/dmi/id/{file}")).starts_with(start);
        guest.extend(FIRMWARE_SIGNS.iter().filter(|(file, start, _)| shows(file, *start)).map(|sign| sign.2.into()));
    }
    let (processors, modules) = (probe.text("/proc/cpuinfo"), probe.text("/proc/modules"));
    guest.extend(PROCESSOR_SIGNS.iter().filter(|(sign, _)| processors.contains(sign)).map(|sign| sign.1.into()));
    for (module, technology) in HYPERVISOR_MODULES {
        if modules.lines().any(|line| line.split(' ').next() == Some(module)) {
            if technology.is_empty() { guest.push("kvm".into()) } else { host.push((*technology).into()) }
        }
    }
    if probe.target.exists("/dev/kvm") {
        host.push("kvm".into());
    }

    let (kind, role) = match (guest.first(), host.first()) {
        (Some(kind), _) => (kind.clone(), "guest"),
        (None, Some(kind)) => (kind.clone(), "host"),
        (None, None) => ("NA".into(), "NA"),
    };
    for technologies in [&mut guest, &mut host] {
        technologies.sort_unstable();
        technologies.dedup();
    }
    fields! { virtualization_type: kind, virtualization_role: role, virtualization_tech_guest: guest, virtualization_tech_host: host }
}

pub fn chroot(probe: &Probe) -> JsonMap {
    let target = probe.target;
    let is_chroot = match (target.try_stat("/", true), target.try_stat("/proc/1/root/.", true)) {
        _ if target.env("debian_chroot").is_some_and(|name| !name.is_empty()) => true,
        (Ok(ours), Ok(first)) => !ours.is_same_file(&first),
        // The root of an ext4, XFS or Btrfs file system has one of these inodes.
        (ours, _) => ours.is_ok_and(|root| ![2, 128, 256].contains(&root.inode)),
    };
    fields! { is_chroot: is_chroot }
}
