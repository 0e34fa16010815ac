//! `--guard`: plays that lock errand out, controllers that go away, and all that must not set it off.

use errand_tests::hosts::{Controller, Debian, Host, Machine, Proxy, eventually};
use errand_tests::require;

use crate::CLIENTS;

const CONFIRMED: &str = "the play is confirmed on web";
const ROLLED_BACK: &str = "The guard rolled back the play on this host";
const ACCESS: &str = "find /etc -printf '%p %y %m %U:%G %l\\n' | sort; find /etc -type f -exec sha1sum {} + | sort
    iptables -S; systemctl is-active ssh";

/// Runs `work` against a Debian host with systemd, as a user who logs in over SSH and needs sudo.
fn over_ssh(work: impl FnOnce(&Debian, &Controller) + Send) {
    Debian::roles(&[]).over_ssh(|host, _| work(host, &Controller::of(host)));
}

fn has_watcher(host: &Host) -> bool {
    host.processes().iter().any(|(_, line)| line.contains("--guard-helper"))
}

#[track_caller]
fn assert_access_is_back(host: &Debian, controller: &Controller, before: &str) {
    assert!(eventually(|| !has_watcher(host)));
    let after = host.run(ACCESS);
    assert!(after == before, "{}", similar::TextDiff::from_lines(before, &after).unified_diff().context_radius(0));
    controller.ping().run().succeeds();
}

/// Each play comes with what the report has to say.
fn assert_rolled_back(plays: &[(&str, &str)]) {
    over_ssh(|host, controller| {
        let before = host.run(ACCESS);
        for (tasks, reason) in plays {
            let tasks = format!("- copy: {{dest: /etc/motd, content: new}}\n{tasks}");
            let report = controller.tasks(&tasks).args(&["--guard=15"]).var("errand_silence_timeout", "5").run();
            assert!(matches!(report.code, Some(2 | 4)), "{}", report.output);
            let report = report.says(ROLLED_BACK).says(reason).says("errand can get in now").says("restore /etc/motd");
            assert_eq!(
                report.recap("web").matches("able=1").count() + report.recap("web").matches("failed=1").count(),
                1
            );
            assert_access_is_back(host, controller, &before);
        }
        controller.undo(&["--list"]).run().succeeds().says_times(plays.len(), "  rolled back by its guard");
    });
}

#[test]
fn a_lock_out_through_sshd_config_is_rolled_back() {
    require!("docker", "debootstrap");
    let edit = |line| format!("- lineinfile: {{path: /etc/ssh/sshd_config, line: {line}}}\n");
    let restart = "- service: {name: ssh, state: restarted}";
    assert_rolled_back(&[
        (&(edit("DenyUsers deploy") + restart), "Permission denied"),
        (&(edit("Nonsense yes") + restart), "refused"),
        (
            &(edit("Port 2222") + "- shell: echo DenyUsers deploy >>/etc/ssh/sshd_config; systemctl restart ssh"),
            "refused",
        ),
    ]);
}

#[test]
fn a_lock_out_that_waits_for_a_restart_of_sshd_is_rolled_back() {
    require!("docker", "debootstrap");
    assert_rolled_back(&[
        ("- lineinfile: {path: /etc/ssh/sshd_config, line: DenyUsers deploy}", "Permission denied"),
        ("- copy: {dest: /etc/ssh/sshd_config.d/new.conf, content: Nonsense yes}", "sshd would not start again"),
        ("- command: systemctl mask --now ssh", "refused"),
    ]);
}

#[test]
fn a_lock_out_through_sudoers_is_rolled_back() {
    require!("docker", "debootstrap");
    assert_rolled_back(&[
        ("- file: {path: /etc/sudoers.d/deploy, state: absent}", "password"),
        ("- replace: {path: /etc/sudoers.d/deploy, regexp: 'NOPASSWD: '}\n- ping:", "password"),
    ]);
}

#[test]
fn a_lock_out_through_iptables_is_rolled_back() {
    require!("docker", "debootstrap");
    assert_rolled_back(&[
        ("- iptables: {chain: INPUT, protocol: tcp, destination_port: '22', jump: DROP}", "could not get in again"),
        ("- command: iptables -A INPUT -p tcp --dport 22 --syn -j REJECT", "refused"),
    ]);
}

#[test]
fn a_harmless_change_to_sshd_config_stays_and_nothing_else_does() {
    require!("docker", "debootstrap");
    over_ssh(|host, controller| {
        for (client, line) in CLIENTS.into_iter().zip(["MaxAuthTries 5", "Port 2222"]) {
            let tasks = format!(
                "- lineinfile: {{path: /etc/ssh/sshd_config, line: {line}}}\n- service: {{name: ssh, state: restarted}}\n\
                 - {{set_fact: {{ansible_port: 2222}}, when: \"'Port' in '{line}'\"}}"
            );
            controller.tasks(&tasks).args(&["--guard=15"]).client(client).run().succeeds().says(CONFIRMED);
            assert!(eventually(|| !has_watcher(host)));
            assert!(host.read("/etc/ssh/sshd_config").ends_with(&format!("{line}\n")));
            assert!(host.temporary_files().is_empty(), "{:?}", host.temporary_files());
        }
        assert!(eventually(|| host.run("systemctl list-units --all --no-legend 'errand*'").is_empty()));
    });
}

#[test]
fn the_watcher_outlives_its_login_and_starts_at_boot() {
    require!("docker", "debootstrap");
    over_ssh(|host, controller| {
        let before = host.run(ACCESS);
        let tasks = "- copy: {dest: /etc/motd, content: new}\n- shell: touch /run/reached; sleep 1000";
        let running = controller.tasks(tasks).args(&["--guard=8"]).start();
        host.await_file("/run/reached");
        running.signal(libc::SIGKILL);
        host.run("systemctl kill --signal=KILL ssh; systemctl restart ssh");
        assert!(has_watcher(host));
        // A container cannot reboot, so this does what going down and coming up would.
        host.run("systemctl stop 'errand-guard-*'");
        assert!(!has_watcher(host) && host.read("/etc/motd") == "new");
        host.run("systemctl daemon-reload; systemctl start multi-user.target");
        assert!(eventually(|| has_watcher(host)));
        assert_access_is_back(host, controller, &before);
        host.run("journalctl -t errand-guard | grep 'has been rolled back'");
    });
}

#[test]
fn a_killed_controller_has_every_user_s_changes_rolled_back_and_keeps_the_next_run_off() {
    require!("sudo");
    let machine = Machine::full();
    machine.run("mkdir -m 777 /srv/open");
    let (controller, before) = (Controller::logging_in("deploy", &machine), machine.snapshot("/srv"));
    let tasks = "- file: {path: /srv/open/d, state: directory, mode: '777'}
- {file: {path: /srv/open/d/e, state: directory, mode: '777'}, become: true}
- {copy: {dest: /srv/open/d/e/f, content: x}, become: true, become_user: clerk}
- pause: {seconds: 1000}";
    let running = controller.tasks(tasks).args(&["--guard=6"]).start();
    running.await_output("Pausing for");
    assert_eq!(machine.processes().iter().filter(|(_, line)| line.contains("--guard-helper")).count(), 1);
    let next = controller.tasks("- {file: {path: /srv/open/d, state: directory}, become: true}").args(&["--guard"]);
    next.run().fails().says("guards this host, and may yet be rolled back");
    running.signal(libc::SIGKILL);
    assert!(eventually(|| !has_watcher(&machine)));
    assert_eq!(machine.snapshot("/srv"), before);
    controller.undo(&["--forget", "--become"]).run().succeeds();
    machine.assert_nothing_stays();
}

#[test]
fn slow_tasks_pauses_and_logins_that_are_broken_for_a_time_do_not_set_it_off() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let tasks = "- {copy: {dest: /home/clerk/f, content: x}, become_user: clerk}
- shell: cp -p /etc/sudoers /srv; echo >/etc/sudoers; mv ~deploy/.ssh /srv; sleep 7; mv /srv/.ssh ~deploy; mv /srv/sudoers /etc
- meta: reset_connection
- pause: {seconds: 6}
- {fail: {msg: on purpose}}";
    controller.tasks(tasks).args(&["--guard=5"]).env("ERRAND_JOURNAL", "0").run().fails().says(CONFIRMED);
    assert_eq!(machine.read("/home/clerk/f"), "x");
    machine.assert_nothing_stays();
}

#[test]
fn a_reboot_is_no_lock_out() {
    require!("sudo");
    let mut machine = Machine::full();
    machine.write_script("/srv/bin/shutdown", "touch /srv/asked");
    let proxy = Proxy::to(machine.address);
    let controller = Controller::default();
    controller.add("web", &machine, &proxy.variables());
    let tasks = "- copy: {dest: /srv/f, content: x}\n- reboot: {search_paths: /srv/bin}\n- pause: {seconds: 1000}";
    let running = controller.tasks(tasks).args(&["--guard=4"]).start();
    machine.await_file("/srv/asked");
    proxy.refuse_next(100_000);
    proxy.cut();
    std::thread::sleep(std::time::Duration::from_secs(6));
    machine.power_cycle();
    proxy.refuse_next(0);
    running.await_output("Pausing for");
    assert_eq!(machine.read("/srv/f"), "x");
    // What came before the reboot is guarded after it too.
    running.signal(libc::SIGKILL);
    assert!(eventually(|| !machine.path("/srv/f").exists()));
}

#[test]
fn only_the_play_that_locks_out_goes_back_and_later_batches_are_spared() {
    require!("sudo");
    let [web, db] = [Machine::full(), Machine::full()];
    web.run("chown deploy ~deploy/.ssh");
    let controller = Controller::logging_in("deploy", &web);
    controller.add("db", &db, "ansible_user=deploy");
    let plays = "- {hosts: all, gather_facts: false, tasks: [copy: {dest: ~/first, content: x}]}
- {hosts: all, gather_facts: false, serial: 1, tasks: [file: {path: ~/.ssh/authorized_keys, state: absent}]}";
    controller.write("site.yml", plays);
    // A master connection of the user's own would still get in.
    let site =
        controller.errand(&["playbook", "-i", "hosts.ini", "site.yml", "--guard", "--undoable"]).client("openssh");
    let site = site.var("ansible_ssh_args", "-o ControlMaster=auto -o ControlPersist=10s -o ControlPath=%C");
    let report = site.run().fails().says(ROLLED_BACK).says("only root can give it its former owner");
    web.run("chown root: ~deploy/.ssh/authorized_keys");
    report.counts("web", "changed=2 failed=1").counts("db", "changed=1 failed=0");
    assert!([&web, &db].iter().all(|host| host.path("/home/deploy/first").exists()));
    controller.undo(&[]).run().succeeds();
    assert!([&web, &db].iter().all(|host| !host.path("/home/deploy/first").exists()));
}

#[test]
fn a_host_that_has_rolled_back_is_not_resumed_and_a_confirmed_one_is() {
    require!("sudo");
    let [web, db] = [Machine::full(), Machine::full()];
    let controller = Controller::of(&web);
    controller.add("db", &db, "");
    let tasks = "- {shell: echo once >>/srv/log}
- {copy: {dest: /etc/sudoers, content: ''}, when: inventory_hostname == 'web'}
- command: test -e /srv/go";
    let site = || controller.tasks(tasks).args(&["--guard"]);
    let stopped = site().run().fails().says(ROLLED_BACK).says("confirmed on db.");
    let token = stopped.says("have to run the playbook from its start: web\n").says("a --limit for them").token();
    db.write("/srv/go", "");
    site().args(&["--resume", &token]).run().exits(1).says("Cannot resume on web:");
    site().args(&["--resume", &token, "--limit=db"]).run().succeeds().counts("db", "ok=1");
    site().args(&["--resume", &token]).run().exits(1).says("Cannot resume on web:");
    assert_eq!(db.read("/srv/log"), "once\n");
}

#[test]
fn a_resumed_run_stays_guarded_and_rolls_back_only_its_own_changes() {
    require!("sudo");
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let tasks =
        "- copy: {dest: /srv/f, content: x}\n- command: test -e /srv/go\n- copy: {dest: /etc/sudoers, content: ''}";
    let token = controller.tasks(tasks).args(&["--guard", "--undoable"]).run().fails().says(CONFIRMED).token();
    machine.write("/srv/go", "");
    controller.tasks(tasks).args(&["--resume", &token]).run().fails().says(ROLLED_BACK);
    assert_eq!(machine.read("/srv/f"), "x");
}

#[test]
fn a_resumed_runs_confirmation_keeps_what_the_first_run_recorded_for_undo() {
    require!();
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let tasks = "- {copy: {dest: /srv/f, content: x}, vars: {errand_undoable: true}}\n- command: test -e /srv/go";
    let stopped = controller.tasks(tasks).args(&["--guard"]).run().fails().says(CONFIRMED);
    machine.write("/srv/go", "");
    controller.tasks(tasks).resume(&stopped).run().succeeds().says(CONFIRMED);
    controller.undo(&[]).run().succeeds();
    assert!(!machine.path("/srv/f").exists());
}

#[test]
fn an_installation_that_is_under_way_ends_before_it_is_taken_back() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    host.write("/etc/apt/apt.conf.d/slow", "DPkg::Pre-Invoke {\"touch /run/reached; sleep 5\";};\n");
    host.run("apt-get -q update");
    let state = "find /etc -type f -exec sha1sum {} + | sort; dpkg-query -W -f '${Package} ${db:Status-Status}\\n' | grep -v not-";
    let before = host.run(state);
    let running = host.controller.tasks("- apt: {name: nginx}").args(&["--guard=2"]).start();
    host.await_file("/run/reached");
    running.signal(libc::SIGKILL);
    assert!(eventually(|| !has_watcher(&host)));
    host.run("grep 'status installed nginx' /var/log/dpkg.log");
    assert_eq!(host.run(state), before);
}

#[test]
fn a_controller_that_comes_back_too_late_changes_no_more_and_says_why() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.add("alias", &machine, "");
    let tasks = "- copy: {dest: /srv/f, content: x}\n- pause: {seconds: 2}\n- copy: {dest: /srv/g, content: x}";
    let running = controller.tasks(tasks).args(&["--guard=3"]).start();
    running.await_output("Pausing for");
    running.signal(libc::SIGSTOP);
    assert!(eventually(|| !machine.path("/srv/f").exists() && !has_watcher(&machine)));
    running.signal(libc::SIGCONT);
    let report = running.finish().fails().says(ROLLED_BACK).says("had not heard from errand for 3 s");
    report.counts("web", "failed=1").counts("alias", "failed=1");
    assert_eq!(machine.run("ls /srv"), "");
}

#[test]
fn it_works_in_each_mode_that_has_a_runner_and_is_refused_in_the_shell_mode() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.add("alias", &machine, "");
    let tasks = "- {tempfile: {path: /srv}}\n- {copy: {dest: here, content: x}, delegate_to: localhost}";
    let guarded = || controller.tasks(tasks).args(&["--guard"]);
    guarded().args(&["--check"]).run().succeeds().never_says("Guard");
    guarded().mode("shell").run().fails().says("--guard needs errand's runner");
    assert_eq!(machine.run("ls /srv"), "");
    guarded().var("errand_guard", "0").mode("shell").run().succeeds().never_says("Guard");
    for mode in ["resident", "oneshot"] {
        guarded().mode(mode).run().succeeds().says("confirmed on alias, web.").counts("web", "ok=2");
        machine.assert_nothing_stays();
    }
    assert_eq!(machine.run("ls /srv | wc -l"), "6");
}
