//! Debian unstable stands in for other distributions. Each list of tasks checks its own results, and must pass under
//! errand and under ansible-core, each on a host of its own.

use errand_tests::hosts::Debian;
use errand_tests::require;

fn passes_under_both(scripts: &[&str], tasks: &str) {
    for run in [Debian::errand, Debian::ansible] {
        let host = Debian::sid();
        scripts.iter().for_each(|script| _ = host.run(script));
        run(&host, tasks).succeeds();
    }
}

const REPOSITORIES: [&str; 2] = [include_str!("../other_packages/rpms.sh"), include_str!("repositories.sh")];

#[test]
fn dnf_and_dnf5() {
    require!("docker");
    passes_under_both(&REPOSITORIES, include_str!("dnf.yml"));
}

#[test]
fn zypper_s_exit_codes() {
    require!("docker");
    passes_under_both(&REPOSITORIES, include_str!("zypper.yml"));
}

#[test]
fn accounts_facts_and_services() {
    require!("docker");
    passes_under_both(&[], include_str!("system.yml"));
}

/// Ansible uses BusyBox's adduser there, which this host lacks.
#[test]
fn a_new_user_on_alpine_is_not_locked_out_of_ssh() {
    require!("docker");
    let host = Debian::sid();
    host.run("echo 3.20.0 >/etc/alpine-release");
    host.converges("- user: {name: pilot}");
    assert_eq!(host.run("grep ^pilot /etc/shadow | cut -d: -f2"), "*");
}
