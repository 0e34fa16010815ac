//! The native modules, one file or folder each.

// Those with a controller half are public, so that it can use their parameters. So are dnf5, service and
// yum_repository, which declare options that they never read as fields.
mod alternatives;
mod apk;
mod apt;
mod apt_key;
mod apt_repository;
mod archive;
pub mod assemble;
mod async_status;
mod authorized_key;
mod blockinfile;
mod command;
pub mod copy;
mod cron;
mod deb822_repository;
mod debconf;
mod dnf;
pub mod dnf5;
mod dpkg_selections;
mod expect;
pub mod fetch;
mod file;
mod find;
mod firewalld;
mod get_url;
mod getent;
mod git;
mod group;
mod hostname;
mod ini_file;
mod iptables;
mod known_hosts;
mod lineinfile;
mod locale_gen;
mod modprobe;
mod mount;
mod mount_facts;
mod oci_compute_instance;
mod openssh_keypair;
mod package_facts;
mod pacman;
mod ping;
mod pip;
pub mod raw;
pub mod reboot;
mod replace;
mod rest_resource;
mod rpm_key;
pub mod script;
pub mod service;
mod service_facts;
mod setup;
mod shared;

pub use shared::archives;
mod shell;
mod slurp;
mod stat;
mod subversion;
pub mod synchronize;
mod sysctl;
mod systemd_service;
mod sysvinit;
mod tempfile;
pub mod template;
mod timezone;
mod ufw;
pub mod unarchive;
pub mod uri;
mod user;
mod wait_for;
pub mod wait_for_connection;
pub mod yum_repository;
mod zypper;

use crate::Module;

#[rustfmt::skip]
static ALL: &[&Module] = &[
    &alternatives::MODULE,
    &apk::MODULE,
    &apt::MODULE,
    &apt_key::MODULE,
    &apt_repository::MODULE,
    &archive::MODULE,
    &assemble::MODULE,
    &async_status::MODULE,
    &authorized_key::MODULE,
    &blockinfile::MODULE,
    &command::MODULE,
    &copy::MODULE,
    &cron::MODULE,
    &deb822_repository::MODULE,
    &debconf::MODULE,
    &dnf::MODULE,
    &dnf5::MODULE,
    &dpkg_selections::MODULE,
    &expect::MODULE,
    &fetch::MODULE,
    &file::MODULE,
    &find::MODULE,
    &firewalld::MODULE,
    &get_url::MODULE,
    &getent::MODULE,
    &git::MODULE,
    &group::MODULE,
    &hostname::MODULE,
    &ini_file::MODULE,
    &iptables::MODULE,
    &known_hosts::MODULE,
    &lineinfile::MODULE,
    &locale_gen::MODULE,
    &modprobe::MODULE,
    &mount::MODULE,
    &mount_facts::MODULE,
    &oci_compute_instance::MODULE,
    &openssh_keypair::MODULE,
    &package_facts::MODULE,
    &pacman::MODULE,
    &ping::MODULE,
    &pip::MODULE,
    &raw::MODULE,
    &reboot::MODULE,
    &replace::MODULE,
    &rest_resource::MODULE,
    &rpm_key::MODULE,
    &script::MODULE,
    &service::MODULE,
    &service_facts::MODULE,
    &setup::MODULE,
    &shell::MODULE,
    &slurp::MODULE,
    &stat::MODULE,
    &subversion::MODULE,
    &synchronize::MODULE,
    &sysctl::MODULE,
    &systemd_service::MODULE,
    &sysvinit::MODULE,
    &tempfile::MODULE,
    &template::MODULE,
    &timezone::MODULE,
    &ufw::MODULE,
    &unarchive::MODULE,
    &uri::MODULE,
    &user::MODULE,
    &wait_for::MODULE,
    &wait_for_connection::MODULE,
    &yum_repository::MODULE,
    &zypper::MODULE,
];

/// Other names for modules, each with the module's own.
#[rustfmt::skip]
pub static ALIASES: &[(&str, &str)] = &[
    ("systemd", "systemd_service"),
    ("yum", "dnf"),
];

pub fn all() -> impl Iterator<Item = &'static Module> {
    ALL.iter().copied()
}

/// Takes a short name, a full one, or one under `ansible.legacy`.
pub fn find(name: &str) -> Option<&'static Module> {
    let (collection, short) = name.rsplit_once('.').unwrap_or(("ansible.legacy", name));
    let short = ALIASES.iter().find(|(alias, _)| *alias == short).map_or(short, |(_, own)| own);
    // Ansible routes `ansible.builtin.NAME` to the collections that modules have moved to.
    let is_routed = matches!(collection, "ansible.builtin" | "ansible.legacy");
    all().find(|module| module.name == short && (is_routed || module.collection == collection))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::params::{Kind, Spec};

    #[test]
    fn a_module_answers_to_its_names_only() {
        for name in ["ping", "ansible.builtin.ping", "ansible.legacy.ping"] {
            assert_eq!(find(name).unwrap().name, "ping");
        }
        assert!(find("community.general.ping").is_none());
    }

    fn assert_defaults_are_valid(module: &Module, spec: &Spec) {
        for option in spec.options() {
            assert_eq!(option.default.is_some(), option.default_value().is_some(), "{} {}", module.name, option.name);
            if let Kind::Nested(inner) = option.kind.element() {
                assert_defaults_are_valid(module, inner);
            }
        }
        let problems = crate::params::check_literal(spec, module.name, &Default::default(), &[]);
        assert!(
            problems.iter().all(|problem| !problem.message.contains("convert") && !problem.message.contains("one of:"))
        );
    }

    #[test]
    fn every_default_is_a_valid_value() {
        all().for_each(|module| assert_defaults_are_valid(module, module.spec));
    }
}
