//! What follows a failure, where Ansible's own answer is wrong and so cannot be recorded.

use errand_tests::hosts::{Controller, Report};

/// Runs a play on the hosts a, b, c and d.
fn play(project: &Controller, keywords: &str) -> Report {
    project.write("site.yml", format!("- hosts: all\n  gather_facts: false\n  {}", keywords.replace('\n', "\n  ")));
    project.errand(&["playbook", "-i", "a,b,c,d", "-c", "local", "site.yml"]).run()
}

/// A task that prints "TEXT on HOST". Its source, which an error may quote, does not hold those words.
fn note(text: &str) -> String {
    format!("{{debug: {{msg: '{text} on {{{{ inventory_hostname }}}}'}}}}").replace(" on ", r#" {{ "on" }} "#)
}

const FAIL_ON_A: &str = "{fail: , when: inventory_hostname == 'a'}";

#[test]
fn rescue_and_always_run_in_a_file_that_a_handler_includes() {
    let project = Controller::default();
    let keywords = format!(
        "tasks: [{{ping: , changed_when: true, notify: [restart, later]}}]\n\
         handlers: [{{name: restart, include_tasks: restart.yml}}, {}]",
        note("later").replacen('{', "{name: later, ", 1)
    );
    let guarded = |rescue: &str| format!("- {{block: [{FAIL_ON_A}], {rescue} always: [{}]}}", note("always"));
    project.write("restart.yml", guarded(&format!("rescue: [{}],", note("rescue"))));
    let report = play(&project, &keywords).succeeds().never_says("WARNING").counts("a", "failed=0 rescued=1");
    report.says("rescue on a").says_times(1, "rescue on").says_times(4, "always on").says_times(4, "later on");
    project.write("restart.yml", guarded(""));
    play(&project, &keywords).fails().says_times(4, "always on").says_times(3, "later on").never_says("later on a");
}

#[test]
fn max_fail_percentage_stops_the_play_once_always_has_run() {
    let project = Controller::default();
    let (inner, outer, after) = (note("inner"), note("outer"), note("after"));
    let tasks =
        format!("tasks: [{{block: [{{block: [{FAIL_ON_A}], always: [{inner}]}}], always: [{outer}]}}, {after}]");
    let report = play(&project, &format!("max_fail_percentage: 0\n{tasks}")).fails();
    report.says_times(4, "inner on").says_times(4, "outer on").never_says("after on");
    play(&project, &format!("max_fail_percentage: 25\n{tasks}")).fails().says_times(3, "after on");
}

#[test]
fn max_fail_percentage_holds_with_forced_handlers() {
    let keywords = format!(
        "serial: 2\nmax_fail_percentage: 0\nforce_handlers: true\n\
         tasks: [{{ping: , changed_when: true, notify: last}}, {FAIL_ON_A}]\nhandlers: [{}]",
        note("handled").replacen('{', "{name: last, ", 1)
    );
    play(&Controller::default(), &keywords).fails().says("handled on a").says("handled on b").never_says("[c]");
}

#[test]
fn every_host_is_rescued_from_a_task_that_ran_once() {
    let rescue = note("{{ ansible_failed_result.msg }} for {{ ansible_play_hosts | length }}");
    let keywords = format!(
        "tasks: [{{block: [{{fail: {{msg: broken}}, run_once: true}}, {}], rescue: [{rescue}], always: [{}]}}, {}]",
        note("skipped"),
        note("always"),
        note("after")
    );
    let report = play(&Controller::default(), &keywords).succeeds().never_says("skipped on");
    report.says_times(4, "broken for 4 on").says_times(4, "always on").says_times(4, "after on");
}

#[test]
fn every_host_runs_always_after_a_task_that_ran_once_has_failed() {
    let keywords =
        format!("tasks: [{{block: [{{fail: , run_once: true}}], always: [{}]}}, {}]", note("always"), note("after"));
    play(&Controller::default(), &keywords).fails().says_times(4, "always on").never_says("after on");
}

#[test]
fn end_host_holds_in_the_include_where_a_cleared_host_goes_on() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || server.incoming().for_each(drop));
    let route = format!("{{ansible_connection: ssh, ansible_host: 127.0.0.1, ansible_port: {port}}}");
    let project = Controller::default();
    let on_a = "when: inventory_hostname == 'a'";
    let resumed = note("resumed");
    project.write("inner.yml", format!("[{{ping: , vars: {route}, {on_a}}}, {resumed}, {{meta: end_host, {on_a}}}]"));
    let keywords = format!("tasks: [include_tasks: inner.yml, meta: clear_host_errors, {}]", note("later"));
    play(&project, &keywords).says("resumed on a").says("later on b").never_says("later on a");
}

#[test]
fn a_mistake_in_how_a_result_is_to_be_shown_stops_the_task_before_its_change() {
    let project = crate::project();
    let run = project.tasks("- {command: touch made, vars: {ansible_inject_invocation: '{{ nope }}'}}").run();
    run.fails().says("'nope' is undefined");
    assert!(!project.path("made").exists());
}
