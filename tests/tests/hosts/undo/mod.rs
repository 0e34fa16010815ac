//! `errand undo` on real hosts: several users, services, packages, accounts and the kernel's state.

use errand_tests::hosts::{Controller, Debian, Machine, Report};
use errand_tests::{require, workspace_root};

/// Every byte, mode and owner in /etc, and what is installed, running, mounted and allowed.
const STATE: &str = "cd /etc; find . /home /srv /var/mail -path /srv/mirror -prune -o -printf '%p %y %m %U:%G %l\\n' | sort
    find . -type f -exec sha1sum {} + | sort; dpkg-query -W -f '${Package} ${db:Status-Status}\\n' | grep -v not-installed
    systemctl is-active cron kiln nginx || :; grep ' /srv' /proc/mounts || :; iptables -S; crontab -l 2>&1 || :
    sysctl net.ipv4.ip_default_ttl net.ipv4.tcp_fin_timeout";

const UNIT: &str = "[Service]\nExecStart=/bin/sh -c 'cp /etc/kiln.conf /run/kiln.seen; exec sleep 1000'\n\
    [Install]\nWantedBy=multi-user.target\n";

fn record(controller: &Controller, tasks: &str) -> Report {
    controller.tasks(tasks).args(&["--undoable"]).run().succeeds()
}

#[track_caller]
fn assert_state(host: &Debian, before: &str) {
    let after = host.run(STATE);
    assert!(after == before, "{}", similar::TextDiff::from_lines(before, &after).unified_diff().context_radius(0));
}

#[test]
fn etc_is_the_same_after_a_play_that_edits_removes_links_installs_and_stops() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    host.write("/etc/systemd/system/kiln.service", UNIT);
    host.run("echo old >/etc/kiln.conf; systemctl enable --now kiln; apt-get -q update
        iptables -A INPUT -p tcp --dport 1 -j DROP; iptables -A INPUT -p tcp --dport 2 -m comment --comment 'a \"b' -j DROP
        iptables -A INPUT -p tcp --dport 3 -j DROP; mkdir /srv/bound /srv/source; mount --bind /srv/source /srv/bound");
    let before = host.run(STATE);
    let tasks = r#"- apt: {name: nginx}
- copy: {dest: /etc/nginx/conf.d/own.conf, content: '# own'}
- lineinfile: {path: /etc/nginx/nginx.conf, line: '# edited'}
- service: {name: nginx, state: restarted}
- copy: {dest: /etc/kiln.conf, content: new}
- lineinfile: {path: /etc/systemd/system/kiln.service, line: '# edited'}
- systemd: {name: kiln, state: restarted, enabled: false, daemon_reload: true}
- systemd: {name: cron, state: stopped, masked: true}
- file: {path: /etc/cron.daily, state: absent}
- file: {path: /etc/issue, src: /etc/hostname, state: link, force: true}
- group: {name: potters}
- user: {name: ada, groups: [potters, adm], password: '$6$a$b', generate_ssh_key: true, ssh_key_type: ed25519}
  ignore_errors: true
- {copy: {dest: /home/ada/own, content: x}, become_user: ada}
- user: {name: games, shell: /bin/sh}
- sysctl: {name: net.ipv4.ip_default_ttl, value: '77'}
- sysctl: {name: net.ipv4.tcp_fin_timeout, value: '17', sysctl_set: true, sysctl_file: /etc/sysctl.d/own.conf}
- mount: {path: /srv/memory, src: tmpfs, fstype: tmpfs, state: mounted}
- mount: {path: /srv/bound, state: unmounted}
- iptables: {chain: INPUT, protocol: tcp, destination_port: '2', comment: 'a "b', jump: DROP, state: absent}
- iptables: {chain: OWN, chain_management: true}
- iptables: {chain: OWN, jump: ACCEPT}
- iptables: {chain: FORWARD, policy: DROP}
- cron: {name: fire, job: 'true'}
- timezone: {name: Europe/Lisbon}"#;
    record(&host.controller, tasks);
    let after = host.run(STATE);
    host.controller.undo(&["--check", "--diff"]).run().succeeds().says("nginx-common").never_says("$6$");
    assert_state(&host, &after);
    host.controller.undo(&[]).run().succeeds().never_says("cannot be reversed");
    assert_state(&host, &before);
    assert_eq!(host.read("/run/kiln.seen"), "old\n");
    assert_eq!(host.run("systemctl show --value -p NeedDaemonReload kiln"), "no");
    let pid = host.run("systemctl show -p MainPID kiln");
    host.controller.undo(&[]).run().succeeds().counts("web", "changed=0");
    assert_eq!(host.run("systemctl show -p MainPID kiln"), pid);
}

#[test]
fn later_work_on_accounts_packages_and_rules_stays() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let tasks = "- apt: {name: nginx, update_cache: true}
- user: {name: ada, create_home: false}
- user: {name: bob, create_home: false}
- iptables: {chain: INPUT, source: 10.0.0.1, jump: DROP}
- sysctl: {name: net.ipv4.ip_default_ttl, value: '77'}";
    record(&host.controller, tasks);
    host.run(
        "useradd later; usermod -c Robert bob; echo '# mine' >/etc/nginx/conf.d/mine.conf
        iptables -I INPUT -s 10.0.0.2 -j DROP; sysctl -w net.ipv4.ip_default_ttl=88",
    );
    let report = host.controller.undo(&[]).run().fails().says_times(3, "Left alone:");
    report.says("accounts bob").says("mine.conf").says("sysctl net.ipv4.ip_default_ttl");
    let left = "cat /etc/passwd /etc/shadow /etc/group /etc/subuid | cut -d: -f1 | grep -x 'ada\\|bob\\|later' | sort | uniq -c | xargs
        iptables -S INPUT | grep -o '10[0-9.]*'; sysctl -n net.ipv4.ip_default_ttl; ls /etc/nginx/conf.d 2>&- || :";
    assert_eq!(host.run(left), "4 bob 4 later\n10.0.0.2\n88\nmine.conf");
    host.controller.undo(&["--force"]).run().succeeds();
    assert_eq!(host.run(&format!("{left}; pwck -qr || :; grpck -r")), "4 later\n10.0.0.2\n64");
}

#[test]
fn a_user_stays_for_as_long_as_the_home_does() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    record(&host.controller, "- {user: {name: '{{ item }}'}, loop: [ada, bob]}");
    host.run("su ada -c 'echo work >~/notes'");
    host.controller.undo(&[]).run().fails().says("/home/ada/notes is new");
    assert_eq!(host.run("stat -c %U /home/ada/notes; grep -c '^bob:' /etc/passwd || :"), "ada\n0");
    host.controller.undo(&["--force"]).run().succeeds();
    assert_eq!(host.run("grep -c '^ada:' /etc/passwd || test ! -e /home/ada"), "0");
}

#[test]
fn ufw_and_firewalld_go_back() {
    require!("docker", "debootstrap");
    let host = Debian::tools();
    let state = format!("{STATE}; ufw status; firewall-cmd --list-all");
    // firewalld empties the tables a moment after its start, and ufw leaves chains of its own once it has been on.
    host.run("systemctl start firewalld; for _ in $(seq 60); do firewall-cmd --state && break; sleep 1; done");
    host.run("echo IPV6=no >>/etc/default/ufw; ufw -f enable; ufw disable");
    let before = host.run(&state);
    let tasks = "- ufw: {rule: allow, port: '22'}
- ufw: {state: enabled}
- ufw: {rule: deny, port: '23'}
- firewalld: {service: http, state: enabled, permanent: true, immediate: true}
- firewalld: {port: 99/tcp, state: enabled}";
    record(&host.controller, tasks);
    host.controller.undo(&[]).run().succeeds().never_says("cannot be reversed");
    let after = host.run(&state);
    assert!(after == before, "{}", similar::TextDiff::from_lines(&before, &after).unified_diff().context_radius(0));
}

#[test]
fn each_user_keeps_a_private_record_and_the_newest_step_goes_first() {
    require!("sudo");
    let machine = Machine::full();
    machine.run("mkdir -m 777 /srv/open; echo start >/srv/open/f; chmod 666 /srv/open/f");
    let (controller, before) = (Controller::logging_in("deploy", &machine), machine.snapshot("/srv"));
    let tasks = "- {file: {path: /srv/open/d, state: directory, mode: '777'}, become: true}
- file: {path: /srv/open/d/e, state: directory, mode: '777'}
- {copy: {dest: /srv/open/d/e/f, content: x}, become: true, become_user: clerk}
- {file: {path: /srv/open/d/e/f, owner: admin}, become: true}
- {copy: {dest: /srv/open/d/e/g, content: y}, remote_user: admin, vars: {ansible_user: admin}}
- {lineinfile: {path: /srv/open/f, line: more}, become: true, async: 20, poll: 1}";
    for mode in ["resident", "oneshot"] {
        controller.tasks(tasks).mode(mode).args(&["--undoable"]).run().succeeds();
        let owners = machine.run("stat -c '%U %a' /root/.errand-undo /home/*/.errand-undo | xargs");
        assert_eq!(owners, "root 700 admin 700 clerk 700 deploy 700");
        controller.undo(&["--check"]).run().succeeds();
        controller.undo(&[]).run().succeeds();
        assert_eq!(machine.snapshot("/srv"), before);
    }
    controller.undo(&["--forget"]).run().succeeds();
    machine.assert_nothing_stays();
}

#[test]
fn a_record_that_a_user_has_forged_gives_that_user_nothing() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    machine.run(
        "mkdir -m 777 /srv/aa; mkdir -m 755 /srv/bb; echo old >/srv/aa/f; echo safe >/srv/bb/f; chmod 644 /srv/*/f",
    );
    record(&controller, "- {copy: {dest: /srv/aa/f, content: new}, become_user: clerk}");
    machine
        .run("sed -i s,/srv/aa/,/srv/bb/,g /home/clerk/.errand-undo/*/log; chown clerk /home/clerk/.errand-undo/*/log");
    controller.undo(&["--force"]).run().fails().says("Permission denied");
    assert_eq!(machine.read("/srv/bb/f"), "safe\n");
}

#[test]
fn an_undo_with_lock_keeps_off_a_host_that_a_run_holds() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    record(&controller, "- copy: {dest: /srv/f, content: x}");
    let holder = controller.tasks("- shell: touch /srv/held; until [ -e /srv/go ]; do sleep 0.1; done");
    let holder = holder.args(&["--lock"]).start();
    machine.await_file("/srv/held");
    controller.undo(&["--lock"]).run().fails().says("web is locked by");
    assert!(machine.path("/srv/f").exists());
    let waiting = controller.undo(&["--lock=60"]).start();
    waiting.await_output("Waiting up to");
    machine.write("/srv/go", "");
    holder.finish().succeeds();
    waiting.finish().succeeds();
    assert!(!machine.path("/srv/f").exists());
}

/// The play of which `samples/1` is root's record.
const SAMPLE_PLAY: &str = "- file: {path: /srv/tree, state: absent}
- lineinfile: {path: /srv/conf, line: new}
- file: {path: /srv/conf, mode: '600', owner: games}
- file: {path: /srv/new/link, state: directory}
- {name: Migrate, command: 'true'}
- service: {name: cron, state: stopped}
- sysctl: {name: net.ipv4.ip_default_ttl, value: '77', sysctl_file: /srv/sysctl.conf}
- iptables: {chain: INPUT, source: 10.0.0.1, jump: DROP}
- cron: {name: fire, job: 'true'}";

/// Hosts keep records across releases. A new format gets a sample beside the old ones, which stay as they are.
#[test]
fn a_stored_record_of_each_format_is_taken_back() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    host.run("umask 022; cd /srv; mkdir tree; echo a >tree/a; ln tree/a tree/b; ln -s a tree/c; echo old >conf");
    let before = host.run(STATE);
    let sample = workspace_root().join("tests/tests/hosts/undo/samples/1");
    record(&host.controller, SAMPLE_PLAY);
    let folder = host.run("rm -r /var/tmp/errand-undo-*; echo /root/.errand-undo/*");
    for name in ["log", "copies"] {
        host.write(&format!("{folder}/{name}"), std::fs::read(sample.join(name)).unwrap());
    }
    host.controller.undo(&[]).run().succeeds().says("cannot be reversed:\n  Migrate\n");
    assert_state(&host, &before);
}

#[test]
fn a_run_that_opens_the_home_to_others_still_goes_back() {
    require!();
    let machine = errand_tests::hosts::Machine::busybox();
    let controller = errand_tests::hosts::Controller::of(&machine);
    let before = machine.run("stat -c %a /root");
    controller.tasks("- file: {path: /root, mode: '0775'}").args(&["--undoable"]).run().succeeds();
    controller.undo(&[]).run().succeeds();
    assert_eq!(machine.run("stat -c %a /root"), before);
}
