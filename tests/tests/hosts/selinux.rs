//! Debian's real SELinux policy and tools, on a kernel that runs without SELinux.

use errand_tests::hosts::Debian;
use errand_tests::require;

/// semanage renames the folder of its store, which overlayfs cannot do to one that is part of the image.
fn host() -> Debian {
    let host = Debian::tools();
    host.run("cd /var/lib; cp -a selinux copy; rm -r selinux; mv copy selinux");
    host
}

/// Lets each task, which is one line, run where SELinux is off.
fn offline(tasks: &str) -> String {
    tasks.replace(": {", ": {ignore_selinux_state: true, ")
}

#[test]
fn ports_get_and_lose_their_types() {
    require!("docker");
    let host = host();
    host.errand("- seport: {ports: 1, proto: tcp, setype: ssh_port_t}")
        .fails()
        .says("SELinux is disabled on this host.");
    let ports = offline(
        "- community.general.seport: {ports: '22,8080,8991-8993', proto: tcp, setype: ssh_port_t, reload: false}",
    );
    host.converges(&ports);
    let own_ports = || host.run("sed -n 's/^portcon //p' /var/lib/selinux/default/active/ports.local | sort");
    assert_eq!(
        own_ports(),
        "tcp 8080 system_u:object_r:ssh_port_t:s0\ntcp 8991 - 8993 system_u:object_r:ssh_port_t:s0"
    );
    let built_in = offline("- seport: {ports: 22, proto: tcp, setype: ssh_port_t, state: absent}");
    host.errand(&built_in).fails().says("defined in policy, cannot be deleted");

    // semanage still lists 8080 under the type that the policy gives it.
    let back = "\
- seport: {ports: 8080, proto: tcp, setype: http_cache_port_t, reload: false}
- seport: {ports: 8991-8993, proto: tcp, setype: ssh_port_t, state: absent, reload: false}";
    host.errand(&offline(back)).succeeds().counts("web", "changed=2");
    assert_eq!(own_ports(), "tcp 8080 system_u:object_r:http_cache_port_t:s0");
}

#[test]
fn file_contexts_are_added_changed_and_removed() {
    require!("docker");
    let host = host();
    let rules = offline(
        "\
- community.general.sefcontext: {target: /srv, ftype: d, setype: etc_t, selevel: 's0:c1', reload: false}
- community.general.sefcontext: {target: /data, substitute: /home, reload: false}",
    );
    let preview = host.controller.tasks(&rules).args(&["-CD"]).run().succeeds();
    preview.says("-/srv      d      system_u:object_r:var_t:s0\n+/srv      d      system_u:object_r:etc_t:s0:c1\n");
    host.converges(&rules);
    host.ansible(&rules).succeeds().counts("web", "changed=0");
    let removal = "\
- sefcontext: {target: /srv, ftype: d, state: absent, reload: false}
- sefcontext: {target: /data, state: absent, reload: false}";
    host.errand(&offline(removal)).succeeds().counts("web", "changed=2");
    assert_eq!(host.run("semanage fcontext -Cnl"), "");

    host.run("rm /usr/sbin/semanage");
    host.errand(&offline("- sefcontext: {target: '/etc/.*', setype: etc_t}")).succeeds().counts("web", "changed=0");
    host.errand(&rules).fails().says("Install the package policycoreutils-python-utils");
}

#[test]
fn booleans_and_the_mode_are_set_for_the_next_boot() {
    require!("docker");
    let host = host();
    let boolean =
        offline("- ansible.posix.seboolean: {name: httpd_can_network_connect, state: true, persistent: true}");
    let mode = "\
- ansible.posix.selinux: {state: enforcing, policy: default}
  register: mode
  failed_when: not mode.reboot_required";
    let both = format!("{boolean}\n{mode}");
    host.converges(&both).counts("web", "changed=2");
    host.ansible(&both).succeeds().counts("web", "changed=0");
    host.errand(&boolean.replace("_connect", "_conn")).fails().says("is not defined in persistent policy");
    host.errand("- selinux: {state: permissive, policy: nope}").fails().says("Policy nope does not exist");
    assert_eq!(host.run("grep ^SELINUX /etc/selinux/config | xargs"), "SELINUX=enforcing SELINUXTYPE=default");
}
