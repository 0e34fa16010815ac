//! The static runner cannot unwind. A crash or a runaway pattern must still fail only its own task.

use errand_tests::hosts::{Controller, Machine};
use errand_tests::require;

const CRASH: &str = "ping: {data: 'panic:{{ \"hu\" + \"sh\" }}'}";

#[test]
fn a_crash_fails_its_task_and_says_where() {
    require!("sudo");
    let machine = Machine::full();
    let tasks = ["become: false", "become: true", "async: 60, poll: 1"]
        .map(|keywords| format!("- {{{CRASH}, {keywords}, ignore_errors: true}}\n- ping:\n"));
    let report = Controller::logging_in("deploy", &machine).tasks(&tasks.concat()).run().succeeds();
    let report = report.counts("web", "ok=6 ignored=3").never_says("hush");
    let failures = report.output.lines().filter(|line| line.starts_with("fatal") && line.contains("ping.rs"));
    assert_eq!(failures.count(), 3, "{}", report.output);
    machine.assert_nothing_stays();
}

#[test]
fn a_crash_lets_the_other_tasks_on_its_runner_finish() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.add("other", &machine, "");
    let tasks = format!(
        "- {{shell: 'touch /srv/begun; sleep 2', when: inventory_hostname == 'other', delegate_to: web}}\n\
         - {{shell: 'until [ -e /srv/begun ]; do sleep 0.05; done', when: inventory_hostname == 'web'}}\n\
         - {{{CRASH}, when: inventory_hostname == 'web'}}"
    );
    let report = controller.tasks(&tasks).env("ANSIBLE_STRATEGY", "free").run().exits(2);
    report.counts("web", "failed=1").counts("other", "changed=1 failed=0");
    machine.assert_nothing_stays();
}

#[test]
fn a_pattern_that_runs_out_of_time_leaves_the_runner_and_the_pattern_usable() {
    require!();
    let machine = Machine::busybox();
    machine.write("/srv/slow", format!("{}\n", "a".repeat(22)).repeat(10_000));
    machine.write("/srv/quick", "aab\n");
    let task = r"- lineinfile: {path: '/srv/{{ item }}', regexp: '^(a|aa)+\1b', line: found}
  loop: [slow, quick]";
    let report = Controller::of(&machine).tasks(task).args(&["-vvv"]).run().fails();
    report.says("backtracks beyond the limit").says_times(1, "PUT the");
    assert_eq!(machine.read("/srv/quick"), "found\n");
}
