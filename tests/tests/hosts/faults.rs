//! Things break. A managed file stays whole, a command runs once and to its end, nothing stays, and the other host finishes.

use errand_tests::hosts::{Container, Controller, Host, Invocation, Machine, Proxy, Report, Running, eventually};
use errand_tests::{build_folder, require};

use crate::MODES;

/// The ways to run, as client and mode.
const WAYS: [(&str, &str); 4] = [("ssh2", "resident"), ("openssh", "resident"), ("ssh2", "oneshot"), ("ssh2", "shell")];

/// On the host with /srv/trap it notes that it ran, and waits for the trap to go. Then it prints more than any pipe
/// holds, which kills a command whose output nobody reads, and notes its end.
const HANG: &str = "[ -e /srv/trap ] || exit 0; echo ran >>/srv/runs; touch /srv/hanging
while [ -e /srv/trap ]; do sleep 0.05; done; [ -t 1 ] || { seq 100000 && seq 100000 >&2; } || exit; echo ended >>/srv/runs";
const ENDED: &str = "ran\nended";

/// A command in flight.
const COMMAND: &str = "- command: /srv/hang\n- copy: {dest: /srv/managed, content: new}";
const RAW: &str = "- raw: /srv/hang\n- copy: {dest: /srv/managed, content: new}";
/// A command in flight, and a temporary file that awaits its verdict.
const VALIDATION: &str = "- copy: {dest: /srv/managed, content: new, validate: /srv/hang %s}";

/// `victim` is behind a proxy, and `other` is healthy.
struct Fleet {
    victim: Machine,
    other: Machine,
    proxy: Proxy,
    controller: Controller,
}

fn arm(host: &Host) {
    host.write_script("/srv/hang", HANG);
    host.write("/srv/managed", "old");
    host.run("rm -f /srv/runs /srv/hanging; touch /srv/trap");
}

/// Lets the command end. A module that has lost its controller may then still put the new file in place.
#[track_caller]
fn assert_unharmed(host: &Host, runs: &str) {
    host.run("rm -f /srv/trap");
    host.assert_nothing_stays();
    let managed = host.read("/srv/managed");
    assert!(managed == "old" || (managed == "new" && runs == ENDED), "{managed}");
    assert_eq!(host.run("cat /srv/runs 2>&-; :"), runs);
}

impl Fleet {
    fn new() -> Self {
        let (victim, other, controller) = (Machine::busybox(), Machine::busybox(), Controller::default());
        let proxy = Proxy::to(victim.address);
        controller.add("victim", &victim, &proxy.variables());
        controller.add("other", &other, "errand_silence_timeout=25");
        Self { victim, other, proxy, controller }
    }

    /// Retries are on, to show that they never repeat a task.
    fn play(&self, tasks: &str, (client, mode): (&str, &str)) -> Invocation {
        arm(&self.victim);
        arm(&self.other);
        self.other.run("rm /srv/trap");
        self.controller.tasks(tasks).client(client).mode(mode).env("ANSIBLE_SSH_RETRIES", "2")
    }

    fn hang(&self, play: Invocation) -> Running {
        let running = play.start();
        self.victim.await_file("/srv/hanging");
        running
    }

    #[track_caller]
    fn assert_contained(&self, report: Report, verdict: &str, runs: &str) -> Report {
        assert_unharmed(&self.victim, runs);
        assert_ne!(self.other.read("/srv/managed"), "old");
        report.counts("victim", verdict).counts("other", "unreachable=0 failed=0")
    }
}

#[test]
fn the_link_is_cut_during_the_upload() {
    require!();
    let fleet = Fleet::new();
    for way in &WAYS[..3] {
        fleet.proxy.cut_after(Some(300_000));
        fleet.assert_contained(fleet.play(COMMAND, *way).run(), "unreachable=1", "");
    }
}

#[test]
fn the_link_is_cut_during_a_file_transfer() {
    require!();
    let fleet = Fleet::new();
    let runner = build_folder().join(format!("errand-runner-{}", std::env::consts::ARCH));
    let runner_size = runner.metadata().unwrap().len();
    fleet.controller.shell(&format!("head -c {} /dev/urandom >large", runner_size + 8_000_000));
    for way in WAYS {
        fleet.proxy.cut_after(Some(runner_size + 4_000_000));
        let report = fleet.play("- copy: {src: large, dest: /srv/managed}", way).run();
        fleet.assert_contained(report, "unreachable=1", "");
    }
}

#[test]
fn the_link_is_cut_during_a_command() {
    require!();
    let fleet = Fleet::new();
    for (tasks, way) in
        [(COMMAND, WAYS[0]), (RAW, WAYS[0]), (RAW, WAYS[1])].into_iter().chain(WAYS.map(|way| (VALIDATION, way)))
    {
        let running = fleet.hang(fleet.play(tasks, way));
        fleet.proxy.cut();
        fleet.assert_contained(running.finish(), "unreachable=1", ENDED);
    }
}

#[test]
fn the_runner_is_killed() {
    require!();
    let fleet = Fleet::new();
    for way in &WAYS[..3] {
        let running = fleet.hang(fleet.play(VALIDATION, *way));
        let (command, _) = fleet.victim.processes().into_iter().find(|(_, line)| line.contains("/srv/hang")).unwrap();
        fleet.victim.run(&format!("kill -9 $(cut -d' ' -f4 /proc/{command}/stat)"));
        let report = running.finish().says("ended unexpectedly");
        assert!(fleet.victim.processes().iter().any(|(pid, _)| *pid == command), "the command was killed");
        fleet.assert_contained(report, "failed=1", ENDED);
    }
}

#[test]
fn a_killed_runner_is_replaced_for_the_next_task_and_takes_no_other_local_host_along() {
    let controller = Controller::default();
    controller.write("hosts.ini", "victim ansible_connection=local\nother ansible_connection=local\n");
    let tasks = "\
- shell: |
    {% if inventory_hostname == 'other' %}touch a; until [ -e b ]; do sleep 0.05; done
    {% else %}until [ -e a ]; do sleep 0.05; done; trap '' TERM; kill -9 $PPID; touch b{% endif %}
  ignore_errors: true
- ping:";
    controller.tasks(tasks).run().succeeds().counts("victim", "ok=2 ignored=1").counts("other", "ok=2 ignored=0");
}

#[test]
fn a_frozen_host_is_noticed_with_a_runner_and_without() {
    require!();
    let fleet = Fleet::new();
    for (tasks, way) in [(RAW, WAYS[0]), (RAW, WAYS[1]), (VALIDATION, WAYS[0]), (VALIDATION, WAYS[3])] {
        let running = fleet.hang(fleet.play(tasks, way).env("ERRAND_SILENCE_TIMEOUT", "5"));
        fleet.proxy.stall();
        let report = running.finish();
        fleet.proxy.cut();
        fleet.assert_contained(report, "unreachable=1", ENDED);
    }
}

#[test]
fn a_frozen_runner_is_noticed_though_its_server_answers() {
    require!();
    let fleet = Fleet::new();
    let running = fleet.hang(fleet.play(VALIDATION, WAYS[0]).env("ERRAND_SILENCE_TIMEOUT", "5"));
    let (command, _) = fleet.victim.processes().into_iter().find(|(_, line)| line.contains("/srv/hang")).unwrap();
    let runner = fleet.victim.run(&format!("cut -d' ' -f4 /proc/{command}/stat"));
    fleet.victim.run(&format!("kill -STOP {runner}"));
    let report = running.finish().says("no sign of life");
    fleet.victim.run(&format!("kill -CONT {runner}"));
    fleet.assert_contained(report, "unreachable=1", ENDED);
}

#[test]
fn a_silent_command_that_outlasts_the_limit_is_left_alone() {
    require!();
    let (machine, controller) = (Machine::busybox(), Controller::default());
    for (client, mode) in WAYS {
        controller.add(
            &format!("{client}-{mode}"),
            &machine,
            &format!("errand_ssh_client={client} errand_exec_mode={mode}"),
        );
    }
    controller.tasks("- command: sleep 10\n- raw: sleep 10").env("ERRAND_SILENCE_TIMEOUT", "8").run().succeeds();
}

#[test]
fn the_disk_is_full() {
    require!();
    let fleet = Fleet::new();
    fleet.victim.run("mount -t tmpfs -o size=200k tmpfs /srv");
    fleet.controller.shell("head -c 3000000 /dev/urandom >large");
    for mode in MODES {
        let tasks = "- {copy: {src: large, dest: /srv/managed}, ignore_errors: true}\n- ping:";
        let report = fleet.play(tasks, ("ssh2", mode)).run().says("No space left on device");
        fleet.assert_contained(report, "ok=2 ignored=1", "");
    }
}

#[test]
fn ctrl_c_waits_for_the_running_task_and_starts_no_other() {
    require!();
    let fleet = Fleet::new();
    for (tasks, way) in WAYS.map(|way| (COMMAND, way)).into_iter().chain([(RAW, WAYS[0]), (RAW, WAYS[1])]) {
        let mut running = fleet.hang(fleet.play(tasks, way).args(&["-l", "victim"]));
        running.signal(libc::SIGINT);
        running.await_output("] on victim");
        assert!(!running.has_ended());
        fleet.victim.run("rm /srv/trap");
        running.finish().exits(99).counts("victim", "ok=1 changed=1 unreachable=0").never_says("TASK [copy]");
        assert_unharmed(&fleet.victim, ENDED);
        assert_eq!(fleet.victim.read("/srv/managed"), "old");
    }
}

#[test]
fn a_second_ctrl_c_leaves_the_task_running_and_says_where() {
    require!();
    let fleet = Fleet::new();
    for (tasks, way) in WAYS.map(|way| (COMMAND, way)).into_iter().chain([(RAW, WAYS[0])]) {
        let running = fleet.hang(fleet.play(tasks, way).var("ansible_ssh_args", "-o ControlPersist=1s"));
        running.signal(libc::SIGINT);
        running.await_output("Press Ctrl-C again");
        running.signal(libc::SIGINT);
        running.finish().exits(99).says("These tasks go on").says_times(2, "] on victim");
        assert_unharmed(&fleet.victim, ENDED);
    }
}

#[test]
fn a_task_whose_time_is_up_is_stopped() {
    require!();
    let fleet = Fleet::new();
    for (tasks, way) in WAYS.map(|way| (COMMAND, way)).into_iter().chain([(RAW, WAYS[0]), (RAW, WAYS[1])]) {
        let tasks = format!("- ping:\n{}", tasks.replacen('\n', "\n  timeout: 3\n", 1));
        let report = fleet.play(&tasks, way).args(&["-l", "victim"]).run().fails();
        fleet.victim.assert_nothing_stays();
        assert_eq!(fleet.victim.read("/srv/runs"), "ran\n", "{}", report.output);
    }
}

#[test]
fn ctrl_c_does_not_wait_for_a_frozen_host() {
    require!();
    let fleet = Fleet::new();
    fleet.proxy.stall();
    let running = fleet.play(COMMAND, WAYS[0]).args(&["-T", "600"]).start();
    assert!(eventually(|| fleet.proxy.connections() > 0));
    running.signal(libc::SIGINT);
    running.finish().exits(99);
}

#[test]
fn the_controller_is_killed() {
    require!();
    let fleet = Fleet::new();
    for way in WAYS {
        // OpenSSH's master connection stays for as long as it is told to.
        let running = fleet.hang(fleet.play(VALIDATION, way).var("ansible_ssh_args", "-o ControlPersist=1s"));
        running.signal(libc::SIGKILL);
        assert_eq!(running.finish().code, None);
        assert_unharmed(&fleet.victim, ENDED);
    }
}

#[test]
fn a_container_is_left_clean_when_the_controller_stops() {
    require!("docker");
    let container = Container::docker();
    let controller = Controller::of(&container);
    for signal in [libc::SIGINT, libc::SIGKILL] {
        for (tasks, mode) in [(VALIDATION, "resident"), (VALIDATION, "shell"), ("- raw: /srv/hang", "resident")] {
            arm(&container);
            let running = controller.tasks(tasks).mode(mode).start();
            container.await_file("/srv/hanging");
            running.signal(signal);
            if signal == libc::SIGINT {
                running.await_output("Press Ctrl-C again");
                running.signal(signal);
            }
            assert_eq!(running.finish().code, (signal == libc::SIGINT).then_some(99));
            assert_unharmed(&container, ENDED);
        }
    }
}

#[test]
fn a_paused_container_is_noticed() {
    require!("docker");
    let container = Container::docker();
    let controller = Controller::of(&container);
    for mode in ["resident", "shell"] {
        arm(&container);
        let running = controller.tasks(VALIDATION).mode(mode).env("ERRAND_SILENCE_TIMEOUT", "5").start();
        container.await_file("/srv/hanging");
        container.order("pause");
        running.finish().is_unreachable();
        container.order("unpause");
        assert_unharmed(&container, ENDED);
    }
}

#[test]
fn a_command_under_become_goes_on_too() {
    require!("sudo");
    let machine = Machine::full();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &format!("{} ansible_user=admin ansible_become=true", proxy.variables()));
    for defaults in ["!requiretty", "requiretty, use_pty"] {
        machine.write("/etc/sudoers.test", format!("Defaults {defaults}\nadmin ALL=(ALL) NOPASSWD: ALL\n"));
        for mode in MODES {
            println!("{mode} with {defaults}");
            arm(&machine);
            let running = controller.tasks(VALIDATION).mode(mode).start();
            machine.await_file("/srv/hanging");
            proxy.cut();
            running.finish().is_unreachable();
            assert_unharmed(&machine, ENDED);
        }
    }
}
