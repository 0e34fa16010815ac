//! firewalld, stopped and running. Its rules stay in the container's network namespace.

use errand_tests::hosts::Debian;
use errand_tests::require;

#[test]
fn firewalld_is_set_up_offline_and_changed_while_it_runs() {
    require!("docker");
    let host = Debian::tools();
    host.errand("- firewalld: {service: http, state: enabled}").fails().says("not currently running");
    let offline = "\
- ansible.posix.firewalld: {service: ssh, state: disabled, permanent: true, immediate: true, offline: true}
- ansible.posix.firewalld: {zone: shop, state: present, permanent: true}";
    host.converges(offline);

    host.run("systemctl start firewalld");
    let running = "\
- ansible.posix.firewalld: {rich_rule: 'rule service name=ftp accept', zone: shop, state: enabled, permanent: true, immediate: true}
- ansible.posix.firewalld: {port: 80-90/tcp, zone: shop, state: enabled, timeout: 600}
- ansible.posix.firewalld: {target: '%%REJECT%%', zone: shop, state: present, permanent: true}";
    host.converges(running);
    host.ansible(&format!("{offline}\n{running}")).succeeds().counts("web", "changed=0");
    let rest = "\
- firewalld: {masquerade: false, zone: external, state: enabled}
- firewalld: {interface: eth9, zone: shop, state: enabled}
- firewalld: {port_forward: [{port: 1, proto: tcp, toport: 2}], zone: shop, state: enabled}
- {firewalld: {service: --panic-on, state: enabled}, register: odd, failed_when: \"'INVALID_SERVICE' not in odd.msg\"}";
    host.errand(rest).succeeds().counts("web", "changed=3");

    let (now, stored) = (host.run("firewall-cmd --zone=shop --list-all"), host.read("/etc/firewalld/zones/shop.xml"));
    for part in
        ["ports: 80-90/tcp", "interfaces: eth9", "port=1:proto=tcp:toport=2", "rule service name=\"ftp\" accept"]
    {
        assert!(now.contains(part), "{now}");
    }
    assert!(stored.contains("%%REJECT%%") && stored.contains("ftp") && !stored.contains("80-90"), "{stored}");
    assert!(!host.read("/etc/firewalld/zones/public.xml").contains("ssh"));
}
