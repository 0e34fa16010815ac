//! A run that is stopped halfway reports what it did, and an early answer does not outlast a wait.

use errand_tests::hosts::{Controller, Machine, Proxy, Running, eventually};
use errand_tests::require;

/// The fifth item waits for /srv/go, and kills its runner if /srv/kill is there.
const GATE: &str = "grep -q '^4$' \"$1\" || exit 0; touch /srv/waiting; until [ -e /srv/go ]; do sleep 0.05; done
[ ! -e /srv/kill ] || kill -9 $PPID";
const LOOP: &str = "- ping:
- copy: {dest: '/srv/out/{{ item }}', content: '{{ item }}', validate: /srv/gate %s}
  loop: '{{ range(20) | list }}'";

/// Runs `check` for a plain login and under become, once the loop waits at its fifth item.
fn at_the_gate(check: impl Fn(&Machine, Running)) {
    let machine = Machine::full();
    machine.write("/etc/sudoers.test", "admin ALL=(ALL) NOPASSWD: ALL\n");
    machine.write_script("/srv/gate", GATE);
    for login in ["", "ansible_user=admin ansible_become=true"] {
        machine.run("cd /srv; rm -rf out go kill waiting; mkdir out");
        let controller = Controller::default();
        controller.add("web", &machine, login);
        let running = controller.tasks(LOOP).start();
        machine.await_file("/srv/waiting");
        running.await_output("changed: [web] => (item=3)");
        check(&machine, running);
        machine.assert_nothing_stays();
    }
}

#[test]
fn an_interrupted_loop_stops_at_the_next_item_and_reports_each_that_ran() {
    require!("sudo");
    at_the_gate(|machine, running| {
        running.signal(libc::SIGINT);
        running.await_output("[copy] on web");
        machine.write("/srv/go", "");
        let report = running.finish().exits(99).says_times(5, "changed: [web]").says("after 5 of 20 items");
        report.counts("web", "ok=1 changed=1 failed=0");
        assert_eq!(machine.run("ls /srv/out | xargs"), "0 1 2 3 4");
    });
}

#[test]
fn a_loop_whose_controller_is_killed_ends_with_the_running_item() {
    require!("sudo");
    at_the_gate(|machine, running| {
        running.signal(libc::SIGKILL);
        assert_eq!(running.finish().code, None, "it ended before it was killed");
        assert!(eventually(|| !machine.processes().iter().any(|(_, line)| line.starts_with("sshd: "))));
        machine.write("/srv/go", "");
        machine.assert_nothing_stays();
        assert_eq!(machine.run("ls /srv/out | xargs"), "0 1 2 3 4");
    });
}

#[test]
fn a_runner_that_dies_fails_that_item_alone() {
    require!("sudo");
    at_the_gate(|machine, running| {
        machine.run("touch /srv/kill /srv/go");
        running.finish().fails().says_times(19, "changed: [web]").says_times(1, "failed: [web] (item=4)");
        assert_eq!(machine.run("ls /srv/out | wc -l; test ! -e /srv/out/4"), "19");
    });
}

#[test]
fn an_early_answer_is_void_after_any_wait() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    // The wait lasts until the file has drifted, and no task says that it is one.
    let (pipe, conf) = (controller.path("pipe"), machine.path("/srv/conf"));
    let slow_read = format!("set_fact: {{text: \"{{{{ lookup('file', '{}') }}}}\"}}", pipe.display());
    controller.shell("mkfifo pipe");
    for wait in [&slow_read, "debug:\n  loop: [1, 2]\n  loop_control: {pause: 0.05}"] {
        machine.write("/srv/conf", "wanted");
        let tasks = format!("- ping:\n- file: {{path: /srv}}\n- {wait}\n- copy: {{dest: /srv/conf, content: wanted}}");
        let running = controller.tasks(&tasks).args(&["-vvv"]).start();
        if wait == slow_read {
            running.await_output("AHEAD 1 requests go along, 1 to be");
            controller.shell(&format!("exec 3>pipe; echo drifted >{}; sleep 0.2", conf.display()));
            running.finish().succeeds().counts("web", "changed=1");
        } else {
            running.finish().succeeds().never_says("KNOWN");
        }
    }
}

#[test]
fn one_signal_ends_a_run_whose_output_is_blocked() {
    let project = Controller::default();
    project.write("hosts.ini", "web ansible_connection=local");
    project.tasks("- command: touch began\n- debug: {msg: \"{{ 'x' * 1000000 }}\"}\n- command: touch late");
    let status = project.shell(&format!(
        "mkfifo unread; exec 3<>unread; {} playbook -i hosts.ini site.yml >unread 2>&1 &
         head -c 1000 <&3 >/dev/null; kill $!; wait $! || echo $?; test -e began -a ! -e late",
        errand_tests::errand_binary().display()
    ));
    assert_eq!(status, "99");
}

#[test]
fn ctrl_c_does_not_wait_for_a_task_that_only_waits() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let running = controller.tasks("- wait_for: {path: /srv/never}").args(&["-vvv"]).start();
    running.await_output("REQUEST");
    running.signal(libc::SIGINT);
    running.finish().exits(99).says("PLAY RECAP").never_says("Waiting for");
    machine.assert_nothing_stays();
}

#[test]
fn ctrl_c_cuts_a_long_diff_short_and_keeps_the_recap() {
    let project = Controller::default();
    project.write("hosts.ini", "web ansible_connection=local");
    // Every line is common enough to match many others, and too rare to be passed over.
    let text = |step: usize| (0..200_000).map(|line| format!("{}\n", line * step % 101)).collect::<String>();
    project.write("old", text(1));
    project.write("new", text(7));
    let invocation = project.tasks("- copy: {src: new, dest: old}").env("ANSIBLE_MAX_DIFF_SIZE", "0");
    let running = invocation.args(&["--diff", "-vvv"]).start();
    running.await_output("RESULT ");
    running.signal(libc::SIGINT);
    running.finish().exits(99).counts("web", "changed=1");
}

#[test]
fn a_loop_whose_link_is_cut_ends_there_and_says_what_is_in_doubt() {
    require!();
    let machine = Machine::busybox();
    let (proxy, controller) = (Proxy::to(machine.address), Controller::default());
    controller.add("web", &machine, &proxy.variables());
    machine.write_script("/srv/gate", GATE);
    machine.run("mkdir /srv/out");
    let running = controller.tasks(&LOOP.replace("20", "300")).start();
    running.await_output("changed: [web] => (item=3)");
    machine.await_file("/srv/waiting");
    proxy.cut();
    let report = running.finish().exits(4).says("This item, and up to ").says(" after it, may have been carried out");
    report.says("after 5 of 300 items").counts("web", "changed=1 unreachable=1");
    assert_eq!(machine.run("ls /srv/out | xargs; touch /srv/go"), "0 1 2 3");
    machine.assert_nothing_stays();
}

#[test]
fn an_interrupt_names_the_handlers_that_it_leaves_undone() {
    let project = Controller::default();
    project.write("hosts.ini", "web ansible_connection=local");
    let play = "- hosts: all\n  gather_facts: false\n  handlers: [{name: Restart, command: touch restarted}]
  tasks: [{command: 'true', notify: Restart}, {wait_for: {path: never}}]";
    project.write("site.yml", play);
    let running = project.errand(&["playbook", "-i", "hosts.ini", "site.yml"]).start();
    running.await_output("TASK [wait_for]");
    running.signal(libc::SIGINT);
    running.finish().exits(99).says("The handler [Restart] was notified on web");
    assert!(!project.path("restarted").exists());
}
