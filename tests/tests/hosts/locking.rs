//! `--lock` keeps two runs off one host.

use errand_tests::hosts::{Controller, Invocation, Machine, Proxy, Running};
use errand_tests::require;

const HOLD: &str = "- shell: touch /srv/holding; until [ -e /srv/go ]; do sleep 0.05; done";
const INTRUDE: &str = "- shell: echo second >> /tmp/journal";

fn locked(controller: &Controller, tasks: &str, flag: &str) -> Invocation {
    controller.tasks(tasks).args(&[flag])
}

fn hold(machine: &Machine, controller: &Controller, tasks: &str) -> Running {
    let running = locked(controller, tasks, "--lock").start();
    machine.await_file("/srv/holding");
    running
}

#[test]
fn another_users_run_fails_that_host_whatever_it_ignores_and_names_the_holder() {
    require!();
    let (machine, free) = (Machine::full(), Machine::busybox());
    let (first, second) = (Controller::of(&machine), Controller::logging_in("clerk", &machine));
    second.add("free", &free, "");
    let holder = hold(&machine, &first, &format!("- ping:\n- meta: reset_connection\n{HOLD}"));
    let tasks = "- block:
  - {shell: 'echo {{ inventory_hostname }} >> drained', delegate_to: localhost, ignore_errors: true}
  rescue: [debug: ]
- ping:";
    let report = locked(&second, tasks, "--lock=1").run().fails().says("Waiting up to 1 s for web");
    let holder_is = format!("web is locked by root on {} (process {}), ", first.shell("uname -n"), holder.pid());
    let report = report.says(&format!("{holder_is}running site.yml since {}-", first.shell("date +%Y")));
    report.counts("web", "ok=0 failed=1 ignored=0").counts("free", "ok=2 failed=0");
    assert_eq!(second.shell("cat drained"), "free");
    machine.write("/srv/go", "");
    holder.finish().succeeds().never_says("WARNING");
    machine.assert_nothing_stays();
}

#[test]
fn a_waiting_run_holds_no_other_host_and_goes_on_when_the_holder_ends() {
    require!();
    let (machine, other) = (Machine::busybox(), Machine::busybox());
    let (first, second) = (Controller::of(&machine), Controller::of(&machine));
    second.add("other", &other, "");
    let holder = hold(&machine, &first, &format!("{HOLD}\n- shell: echo first >> /tmp/journal"));
    let waiter = locked(&second, INTRUDE, "--lock=80").start();
    waiter.await_output("Waiting up to");
    Controller::of(&other).ping().args(&["--lock"]).run().succeeds();
    machine.write("/srv/go", "");
    holder.finish().succeeds();
    waiter.finish().succeeds().counts("other", "ok=1");
    assert_eq!(machine.read("/tmp/journal"), "first\nsecond\n");
}

#[test]
fn a_killed_holders_lock_is_free_and_two_names_of_one_run_share_it() {
    require!();
    let machine = Machine::busybox();
    let (first, second) = (Controller::of(&machine), Controller::of(&machine));
    second.add("alias", &machine, "");
    let holder = hold(&machine, &first, HOLD);
    second.tasks(INTRUDE).env("ERRAND_LOCK", "0").run().fails().says("alias is locked by").never_says("Waiting");
    holder.signal(libc::SIGKILL);
    assert_eq!(holder.finish().code, None, "it ended before it was killed");
    locked(&second, INTRUDE, "--lock=5").run().succeeds().counts("web", "ok=1").counts("alias", "ok=1");
    machine.write("/srv/go", "");
}

#[test]
fn a_lock_that_was_lost_is_taken_again_before_the_next_task() {
    require!();
    let machine = Machine::busybox();
    let (proxy, first, second) = (Proxy::to(machine.address), Controller::default(), Controller::of(&machine));
    first.add("web", &machine, &proxy.variables());
    let tasks = format!("- ping:\n- {{wait_for: {{path: go, sleep: 1}}, delegate_to: localhost}}\n{INTRUDE}");
    let loser = locked(&first, &tasks, "--lock").start();
    loser.await_output("TASK [wait_for]");
    proxy.cut();
    let winner = locked(&second, HOLD, "--lock=20").start();
    machine.await_file("/srv/holding");
    first.write("go", "");
    loser.finish().fails().says("that held the lock on web was lost").says("web is locked by");
    assert!(!machine.path("/tmp/journal").exists());
    machine.write("/srv/go", "");
    winner.finish().succeeds();
}

#[test]
fn a_host_that_cannot_hold_a_lock_runs_nothing() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    locked(&controller, INTRUDE, "--lock").mode("shell").run().fails().says("--lock needs errand's runner");
    assert!(!machine.path("/tmp/journal").exists());
    locked(&controller, INTRUDE, "--lock").mode("oneshot").run().succeeds();
}

#[test]
fn a_resumed_run_takes_only_the_hosts_that_have_more_to_do() {
    require!();
    let (taken, free) = (Machine::busybox(), Machine::busybox());
    let (first, second) = (Controller::of(&taken), Controller::of(&taken));
    second.add("other", &free, "");
    let tasks = "- block: [shell: echo second >> /tmp/journal]\n  rescue: [shell: echo rescued >> /tmp/journal]";
    let holder = hold(&taken, &first, HOLD);
    let stopped = locked(&second, tasks, "--lock").run().fails().says("web is locked by");
    second.tasks(tasks).resume(&stopped).run().fails().says("web is locked by");
    taken.write("/srv/go", "");
    holder.finish().succeeds();
    let third = Controller::of(&free);
    let holder = hold(&free, &third, HOLD);
    locked(&second, tasks, "--lock=80").resume(&stopped).run().succeeds().never_says("Waiting up to");
    assert_eq!([taken.read("/tmp/journal"), free.read("/tmp/journal")], ["second\n", "second\n"]);
    free.write("/srv/go", "");
    holder.finish().succeeds();
}

#[test]
fn a_locked_host_takes_no_other_down_and_gets_no_delegated_task() {
    require!();
    let (taken, free) = (Machine::busybox(), Machine::busybox());
    let (first, second) = (Controller::of(&taken), Controller::of(&taken));
    second.add("other", &free, "");
    let holder = hold(&taken, &first, HOLD);
    let tasks = format!("- {{ping: , run_once: true}}\n- ping:\n{INTRUDE}\n  delegate_to: web");
    locked(&second, &tasks, "--lock").run().fails().counts("web", "ok=0 failed=1").counts("other", "ok=2 failed=1");
    assert!(!taken.path("/tmp/journal").exists());
    taken.write("/srv/go", "");
    holder.finish().succeeds();
}

#[test]
fn a_name_that_comes_to_mean_another_machine_needs_that_ones_lock() {
    require!();
    let (taken, free) = (Machine::busybox(), Machine::busybox());
    let (first, second) = (Controller::of(&taken), Controller::of(&free));
    let holder = hold(&taken, &first, HOLD);
    let (host, port) = (taken.address.ip(), taken.address.port());
    let tasks = format!("- ping:\n- set_fact: {{ansible_host: {host}, ansible_port: {port}}}\n{INTRUDE}");
    locked(&second, &tasks, "--lock").var("ansible_host_key_checking", "false").run().fails().says("web is locked by");
    taken.write("/srv/go", "");
    holder.finish().succeeds();
}
