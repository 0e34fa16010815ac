//! Services and system settings, on a host that runs systemd.

use errand_tests::hosts::Debian;
use errand_tests::require;

const UNIT: &str = "[Service]\nExecStart=/bin/sleep 1000\nExecReload=/bin/touch /run/kiln.reloaded\n\
    [Install]\nWantedBy=multi-user.target\nAlias=oven.service\n";

#[test]
fn units_follow_their_tasks_without_python() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let show = |property: &str| host.run(&format!("systemctl show --value --property={property} kiln"));
    host.write("/etc/systemd/system/kiln.service", UNIT);
    host.converges("- service: {name: kiln, state: started, enabled: true, daemon_reload: true}").never_says("WARNING");
    assert_eq!([show("ActiveState"), show("UnitFileState")], ["active", "enabled"]);

    let first = show("MainPID");
    host.errand("- {systemd: {unit: kiln, state: restarted}, check_mode: true}").counts("web", "changed=1");
    host.errand("- systemd: {name: kiln, state: reloaded}\n- systemd: {daemon_reload: true}")
        .counts("web", "changed=1");
    assert!(show("MainPID") == first && host.path("/run/kiln.reloaded").exists());
    host.errand("- service: {name: kiln, state: restarted, sleep: 1}").succeeds().says("Ignoring \"sleep\"");
    assert_ne!(show("MainPID"), first);

    host.errand("- systemd_service: {name: oven, enabled: true}\n- systemd_service: {name: oven, enabled: false}")
        .succeeds()
        .counts("web", "changed=1");
    assert_eq!(show("UnitFileState"), "disabled");
    host.converges("- ansible.builtin.systemd: {name: cron, state: stopped, masked: true}");
    host.errand("- service: {name: cron, state: started}").fails().says("Unable to start service cron");
    host.converges("- service: {name: cron, state: started, masked: false}");

    host.write("/etc/systemd/user/kiln.service", UNIT);
    host.converges("- systemd: {name: kiln, enabled: true, scope: global}");
    assert!(host.path("/etc/systemd/user/multi-user.target.wants/kiln.service").is_symlink());
    host.converges("- {systemd: {name: kiln, enabled: true, state: stopped}, environment: {SYSTEMD_OFFLINE: 1}}")
        .says("kiln was not stopped");
    assert_eq!([show("ActiveState"), host.run("systemctl is-enabled kiln")], ["active", "enabled"]);

    let strangers =
        "- {service: {name: '{{ item }}', state: stopped}, loop: [--all, 'cron kiln', 'cron;id', 'c*', '']}";
    host.errand(strangers).fails().says_times(5, "failed: [web]");
    assert_eq!(host.run("systemctl is-active cron kiln"), "active\nactive");
}

#[test]
fn enabling_a_unit_is_a_change_only_if_it_works() {
    require!("docker", "debootstrap");
    for host in [Debian::base(), Debian::sid()] {
        let unit = |name: &str, install: &str| {
            host.write(&format!("/lib/systemd/system/{name}"), format!("[Service]\nExecStart=/bin/true\n{install}\n"));
        };
        for name in ["left.service", "right.service", "many@.service"] {
            unit(name, "[Install]\nWantedBy=multi-user.target");
        }
        unit("both.service", "[Install]\nAlso=left.service right.service");
        unit("plain.service", "");
        unit("lone.service", "[Install]\nAlso=plain.service");
        host.converges("- systemd: {name: both, enabled: true}");
        host.run("systemctl disable right");
        let enable = "- service: {name: both, enabled: true, use: service}";
        host.errand(&format!("{enable}\n{enable}")).succeeds().counts("web", "ok=2 changed=1");
        assert_eq!(host.run("systemctl is-enabled left right"), "enabled\nenabled");
        host.converges("- systemd: {name: both, enabled: false}");
        assert_eq!(host.run("systemctl is-enabled left right || true"), "disabled\ndisabled");

        host.errand("- systemd: {name: lone, enabled: true}").fails().says("it is still indirect");
        host.errand("- systemd: {name: many@, enabled: true}").fails().says("Unable to enable");
        host.converges("- systemd: {name: many@one, enabled: true}");
        host.errand("- systemd: {name: plain, enabled: false}").succeeds().counts("web", "changed=0").says("static");
    }
}

#[test]
fn a_new_source_or_link_takes_effect() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    host.run("for name in old new; do mkdir /srv/$name; touch /srv/$name/$name; done");
    for name in ["old", "new"] {
        host.converges(&format!(
            "- mount: {{path: /mnt/data, src: /srv/{name}, fstype: none, opts: bind, state: mounted}}\n\
             - alternatives: {{name: peek, link: /usr/local/bin/{name}, path: /bin/ls}}"
        ));
        assert_eq!(host.run("ls /mnt/data; ls /usr/local/bin"), format!("{name}\n{name}"));
    }
}

#[test]
fn a_failure_or_a_leftover_is_never_ok() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let mount = |more: &str| format!("- mount: {{path: /mnt/a, src: tmpfs, fstype: tmpfs, {more}}}");
    host.converges(&mount("state: mounted, opts: size=1m"));
    host.run("echo precious >/mnt/a/file; mkdir /mnt/a/inner; mount -t tmpfs inner /mnt/a/inner");
    let table = host.read("/etc/fstab");
    host.errand(&mount("state: absent")).fails().says("Error unmounting /mnt/a");
    host.run("umount /mnt/a/inner");
    host.errand(&mount("state: mounted, opts: hunter2, opts_no_log: true")).fails().says("Error remounting");
    assert_eq!((host.read("/etc/fstab"), host.run("cat /mnt/a/file")), (table, "precious".into()));

    host.run("for copy in 1 2; do iptables -A INPUT -i lo -j ACCEPT; done");
    let removal = "iptables: {chain: INPUT, in_interface: lo, jump: ACCEPT, state: absent}";
    host.errand(&format!("- {{{removal}, become: true, become_user: nobody}}")).fails().says("Permission denied");
    host.converges(&format!("- {removal}"));
    host.converges("- iptables: {chain: NEW, chain_management: true, fragment: '!', set_counters: 3 40, jump: DROP}");
    assert_eq!(host.run("iptables -S INPUT; iptables -vS NEW"), "-P INPUT ACCEPT\n-N NEW\n-A NEW ! -f -c 3 40 -j DROP");

    let names = "- {hostname: {name: '{{ item }}'}, loop: [--help, 'a b', '$(id)', '']}";
    host.errand(names).fails().says_times(4, "failed: [web]");
    assert_eq!(host.run("hostname"), "debian");
}

/// Every kind of setting, with values that depend on `round`.
fn settings(round: usize) -> String {
    let pick = |values: [&'static str; 2]| values[round];
    let tasks = [
        format!(
            "service: {{name: cron, {}}}",
            pick(["state: stopped, enabled: false", "state: started, enabled: true"])
        ),
        format!("hostname: {{name: {}}}", pick(["one.example", "two"])),
        format!("timezone: {{name: {}}}", pick(["Asia/Tokyo", "Europe/Rome"])),
        format!("locale_gen: {{name: {}}}", pick(["en_GB", "en_IE"])),
        format!("sysctl: {{name: net.core.somaxconn, value: 70{round}, sysctl_file: /etc/sysctl.d/net.conf}}"),
        format!("mount: {{path: /mnt/a b{round}, src: tmpfs, fstype: tmpfs, boot: false, state: mounted}}"),
        format!("alternatives: {{name: peek, link: /usr/local/bin/peek, path: {}}}", pick(["/bin/ls", "/bin/cat"])),
        format!(
            "iptables: {{chain: INPUT, protocol: tcp, source_port: 1{round}, ctstate: NEW, limit: 1/s, comment: a b}}"
        ),
        format!("ufw: {{rule: allow, port: 2{round}, proto: tcp, comment: a b}}"),
    ];
    tasks.map(|task| format!("- {task}\n")).concat()
}

#[test]
fn what_either_program_converged_the_other_leaves_alone() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    host.ansible(&settings(0)).succeeds().counts("web", "changed=9");
    host.errand(&settings(0)).succeeds().counts("web", "changed=0");
    host.converges(&settings(1)).counts("web", "changed=9");
    assert_eq!(host.run("hostname; cat /etc/hostname /proc/sys/net/core/somaxconn"), "two\ntwo\n701");
    host.ansible(&settings(1)).succeeds().counts("web", "changed=0");

    // These two come and go with the calls that were made to them.
    host.run("systemctl stop systemd-hostnamed systemd-timedated");
    let facts = "- service_facts:\n- copy: {content: '{{ ansible_facts.services | to_nice_json }}', dest: /run/facts}";
    host.ansible(facts).succeeds();
    let expected = host.read("/run/facts");
    host.errand(facts).succeeds();
    assert!(expected.contains("cron.service"));
    let gathered = host.read("/run/facts");
    assert!(gathered == expected, "{}", similar::TextDiff::from_lines(&expected, &gathered).unified_diff());
}

#[test]
fn ufw_converges_whether_it_is_on_or_off() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    host.converges(
        "- ufw: {default: reject, logging: high}\n\
         - ufw: {rule: allow, name: WWW Full, comment: '-x; $y'}",
    )
    .counts("web", "changed=2");
    host.converges(
        "- ufw: {rule: deny, src: 10.0.0.1, log: true, insert: 0, insert_relative_to: first-ipv4}\n\
         - ufw: {state: enabled}",
    )
    .counts("web", "changed=2");
    let status = host.run("ufw status verbose; ufw status numbered").split_whitespace().collect::<Vec<_>>().join(" ");
    for part in ["on (high)", "reject (incoming)", "[ 1] Anywhere DENY IN 10.0.0.1 (log)", "[ 2] WWW Full", "# -x; $y"]
    {
        assert!(status.contains(part), "{status}");
    }
    host.converges("- ufw: {rule: allow, app: WWW Full, delete: true}\n- ufw: {state: disabled}")
        .counts("web", "changed=2");
    host.errand("- {ufw: {rule: allow, app: WWW Full, delete: true}, check_mode: true}").counts("web", "changed=0");
    assert!(!host.read("/etc/ufw/user.rules").contains("WWW"));
}

#[test]
fn a_service_that_will_not_start_shows_its_log_in_the_error_alone() {
    require!("docker", "debootstrap");
    let debian = Debian::base();
    debian.run(
        r"printf '[Service]\nType=oneshot\nExecStart=/bin/sh -c \047echo port is | tr p P; exit 1\047\n' > /etc/systemd/system/shy.service",
    );
    let report = debian.errand("- service: {name: shy, state: started}").fails();
    report.says("The service's last log lines:").says_times(1, "Port is");
}
