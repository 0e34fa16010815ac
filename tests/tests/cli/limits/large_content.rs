//! Content that is large but ordinary stays below the limits, also where memory is short.

use std::path::Path;

use errand_tests::hosts::Controller;

use crate::project;

/// Runs `tasks` on eight hosts at once, with less than a gigabyte.
fn run_in_little_memory(project: &Controller, tasks: &str) {
    project.write("site.yml", format!("- hosts: all\n  gather_facts: false\n  tasks:\n{tasks}"));
    let errand = errand_tests::errand_binary().display().to_string();
    let script = "ulimit -d 1000000 && exec \"$0\" playbook -i a,b,c,d,e,f,g,h -c local --forks 8 site.yml";
    project.program(Path::new("/bin/sh")).args(&["-c", script, &errand]).run().succeeds();
}

#[test]
fn forty_megabytes_of_json_are_read() {
    let project = project();
    let record = r#"{"id": 123456, "name": "n123456", "up": true, "tags": ["a", "b"], "address": {"ip": "10.0.1.2", "port": 123}}"#;
    project.write("large.json", format!("[{}]", vec![record; 360_000].join(", ")));
    run_in_little_memory(
        &project,
        "  - {assert: {that: \"lookup('file', 'large.json') | from_json | length == 360000\"}, run_once: true}",
    );
}

#[test]
fn a_text_is_built_up_over_many_turns() {
    let tasks = r#"
  - assert: {that: text | length == 25000 * 40}
    run_once: true
    vars:
      text: "{% set so = namespace(far='') %}{% for _ in range(25000) %}{% set so.far = so.far ~ 'x' * 39 ~ ';' %}{% endfor %}{{ so.far }}"
"#;
    run_in_little_memory(&project(), tasks);
}

#[test]
fn deep_recursion_is_refused_on_a_small_stack_too() {
    let tasks = r#"
  - debug: {msg: "{% macro again(n) %}{{ again(n + 1) }}{% endmacro %}{{ again(0) }}"}
    register: endless
    ignore_errors: true
  - assert: {that: "'maximum recursion depth' in endless.msg"}
"#;
    run_in_little_memory(&project(), tasks);
}
