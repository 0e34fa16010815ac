//! Where a host goes on after a failure that a block, a keyword or a handler has had a say in.

use super::Project;

/// Breaks these steps for a first run, and resumes it with none broken.
#[track_caller]
fn resumed(keywords: &str, broken: &str, logs: &[&str]) -> errand_tests::hosts::Report {
    let project = Project::new(keywords);
    let stopped = project.breaks(broken).site().run().fails();
    let report = project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(logs);
    report
}

#[test]
fn a_failure_that_was_rescued_or_ignored_has_finished() {
    let tasks = "tasks:
        - {STEP(ignored), ignore_errors: true}
        - block: [{STEP(try)}, {STEP(rest)}]
          rescue: [{STEP(catch)}, {STEP(more{{ ansible_failed_result.rc }})}]
        - {STEP(last)}";
    let logs = ["ignored! try! catch more1 last! last", "ignored try! catch more1! more1 last"];
    resumed(tasks, "a.ignored a.try a.last b.try b.more1", &logs).counts("a", "ok=1 rescued=0 ignored=0");
}

#[test]
fn a_rescue_that_passes_the_failure_on_leads_back_to_the_task_that_failed() {
    let block = "tasks: [{block: [{STEP(one)}, {STEP(two)}], rescue: [{STEP(tidy)}, fail: ]}, {STEP(last)}]";
    resumed(block, "a.two", &["one two! tidy two last", "one two last"]);
    let fatal = format!("any_errors_fatal: true\n{block}");
    resumed(&fatal, "a.one", &["one! tidy one two last", "one tidy two last"]);
}

#[test]
fn a_rescue_that_took_all_hosts_is_replayed_for_all() {
    let tasks =
        "any_errors_fatal: true\ntasks: [{block: [{STEP(one)}, {STEP(two)}], rescue: [{STEP(tidy)}]}, {STEP(last)}]";
    resumed(tasks, "a.one b.last", &["one! tidy last", "one tidy last! last"]);
}

#[test]
fn an_always_runs_again_after_the_rest_of_its_block() {
    let tasks = "tasks:
        - block: [{STEP(one)}, {STEP(two), register: two}]
          always: [{STEP(tidy)}, {STEP(after), when: two is defined}]
        - {STEP(last)}";
    let logs = ["one! tidy one two tidy after last", "one two tidy after last"];
    resumed(tasks, "a.one", &logs).never_says("ran when its block had failed");

    let looped = "tasks: [{block: [{STEP(one)}], always: [{STEP(x{{ item }}), loop: [1, 2]}]}]";
    resumed(looped, "a.one a.x2 b.x2", &["one! x1 x2! one x1 x2", "one x1 x2! x2"]);
}

#[test]
fn an_always_does_not_run_again_if_the_rest_of_its_block_does_nothing() {
    let project = Project::new(
        "tasks: [{block: [{STEP(one)}, assert: {that: ready is defined}], always: [{STEP(tidy)}]}, {STEP(last)}]",
    );
    let stopped = project.site().run().fails();
    project.site().resume(&stopped).var("ready", "1").run().succeeds().says("[tidy] ran when its block had failed");
    project.has_run(&["one tidy last", "one tidy last"]);
}

#[test]
fn a_check_that_fails_on_a_value_from_then_says_how_to_read_it_again() {
    let look = "{name: look, stat: {path: wanted}, register: seen}";
    let project = Project::new(&format!("tasks: [{look}, {{STEP(one)}}, assert: {{that: seen.stat.exists}}]"));
    let stopped = project.site().run().fails().never_says("not read again");
    project.write("wanted", "");
    project.site().resume(&stopped).run().fails().says("'seen' is what [look] registered before the run stopped");
    project.edit("site.yml", "assert:", &format!("{look}, assert:"));
    project.site().resume(&stopped).run().succeeds().never_says("not read again");
    project.has_run(&["one", "one"]);
}

#[test]
fn an_always_that_states_how_things_are_to_be_follows_the_rest_of_its_block() {
    let project = Project::new(
        "tasks:
         - block: [{STEP(one)}, copy: {dest: '{{ inventory_hostname }}.stopped', content: x}]
           always:
           - file: {path: '{{ inventory_hostname }}.stopped', state: absent}
           - {copy: {dest: '{{ inventory_hostname }}.{{ item }}', content: x}, loop: [1, 2], notify: h}
         \nhandlers: [{STEP(h)}]",
    );
    let stopped = project.breaks("a.one").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds().says("since the failure:\n  [copy] on a\n");
    assert!(!project.path("a.stopped").exists());
    project.has_run(&["one! one h", "one h"]);
}

#[test]
fn each_failure_gets_its_own_rescue() {
    let project = Project::new("tasks: [{block: [{STEP(one)}, {STEP(two)}], rescue: [{STEP(tidy)}, fail: ]}]");
    let stopped = project.breaks("a.one").site().run().fails();
    project.breaks("a.two").site().resume(&stopped).run().fails().says("since the failure:\n  [tidy] on a\n");
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["one! tidy one two! tidy two", "one two"]);
}

#[test]
fn a_forced_handler_runs_again_only_for_a_new_notification() {
    let keywords = "force_handlers: true
        \ntasks: [{STEP(one), notify: [early, both]}, {STEP(two), notify: both}, {STEP(three)}]
        \nhandlers: [{STEP(early)}, {STEP(both)}]";
    resumed(keywords, "a.two", &["one two! early both two three both", "one two three early both"]);

    let project = Project::new(keywords);
    let stopped = project.breaks("a.two").site().run().fails();
    project.edit("site.yml", "force_handlers: true", "force_handlers: false");
    project.breaks("a.three").site().resume(&stopped).run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    assert_eq!(project.log("a"), "one two! early both two three! three both");
}

#[test]
fn hosts_that_anothers_failure_has_stopped_go_on_too() {
    for keyword in ["any_errors_fatal: true", "max_fail_percentage: 0"] {
        let keywords = format!("{keyword}\n{}", super::THREE_STEPS);
        resumed(&keywords, "a.two", &["one two! two three", "one two three"]);
    }
    let once = "tasks: [{STEP(one{{ item }}), loop: [1, 2], run_once: true}, {STEP(two)}]";
    resumed(once, "a.one2", &["one1 one2! one2 two", "two"]);
}

#[test]
fn a_failure_that_the_play_has_cleared_stays_so() {
    let project = Project::new("tasks: [{STEP(one)}, meta: clear_host_errors, {STEP(two)}]");
    project.add_play("two", "{STEP(next)}");
    let stopped = project.breaks("a.one a.next").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["one! next! next", "one two next"]);
}

#[test]
fn a_change_that_came_with_the_failure_still_notifies() {
    let project = Project::new(
        "tasks: [{copy: {dest: '{{ inventory_hostname }}.txt', content: x}, failed_when: ready is undefined, notify: h}]
         \nhandlers: [{STEP(h)}]",
    );
    let stopped = project.site().run().fails();
    project.site().resume(&stopped).var("ready", "1").run().succeeds();
    project.has_run(&["h", "h"]);
}

#[test]
fn a_lost_host_names_what_it_has_left_undone() {
    let project = Project::new(
        "tasks:
         - block: [{STEP(one), notify: h}, {STEP(two), vars: {ansible_connection: '{{ way }}', ansible_port: 1}}]
           always: [{STEP(tidy)}]
         \nhandlers: [{STEP(h)}]",
    );
    let stopped = project.site().var("way", "ssh").var("ansible_host", "127.0.0.1").run().is_unreachable();
    let stopped =
        stopped.says("have not run:\n  [h] on a, b\n").says("to their end:\n  [tidy] at ").never_says("under way");
    project.site().resume(&stopped).var("way", "local").run().succeeds().says("does not now: ansible_host");
    project.has_run(&["one two tidy h", "one two tidy h"]);
}
