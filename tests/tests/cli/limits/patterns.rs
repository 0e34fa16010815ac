//! A regular expression that runs out of time fails its task. It never reads as "no match".

use crate::project;

const EXPLOSIVE: &str = r"(a|aa)+\1b";
const REFUSAL: &str = "backtracks beyond the limit";

/// Each case spends the whole limit, so they run side by side, each on a host of its own.
fn all_fail(tasks: &[&str]) {
    let (project, subject) = (project(), "a".repeat(60));
    project.write(&format!("tree/{subject}"), &subject);
    project.write("hosts.ini", format!("h[1:{}] ansible_connection=local\n", tasks.len()));
    project.write("group_vars/all.yml", format!("{{it: '{EXPLOSIVE}', text: {subject}, file: tree/{subject}}}"));
    let task = |(task, host)| format!("- {{{task}, when: inventory_hostname == 'h{host}'}}\n");
    let play = project.tasks(&tasks.iter().zip(1..).map(task).collect::<String>());
    let report = play.env("ANSIBLE_STRATEGY", "free").start().wait().fails().says_times(tasks.len(), "failed=1");
    assert_eq!(
        report.output.lines().filter(|line| line.contains("FAILED!") && line.contains(REFUSAL)).count(),
        tasks.len()
    );
    assert_eq!(project.shell("cat tree/*; test ! -e joined"), subject);
}

#[test]
fn a_module_fails() {
    all_fail(&[
        "lineinfile: {path: '{{ file }}', regexp: '{{ it }}', line: new}",
        "find: {paths: tree, contains: '{{ it }}'}",
        "find: {paths: tree, excludes: ['{{ it }}'], use_regex: true}",
        "assemble: {src: tree, dest: joined, regexp: '{{ it }}'}",
        "expect: {command: 'cat {{ file }}', responses: '{{ {it: 1} }}'}",
    ]);
}

#[test]
fn a_template_fails() {
    all_fail(&[
        "debug: {msg: '{{ text | regex_search(it) | default(1, true) }}'}",
        "debug: {msg: \"{{ query('community.general.filetree', 'tree', exclude=it) }}\"}",
    ]);
}

#[test]
fn a_host_pattern_fails() {
    let project = project();
    project.append("hosts.ini", &"a".repeat(60));
    project.ping().args(&["--limit", &format!("all,!~{EXPLOSIVE}")]).run().exits(1).says(REFUSAL);
    let lookup = project.tasks("- debug: {msg: \"{{ query('inventory_hostnames', it) }}\"}\n  run_once: true");
    lookup.var("it", &format!("~{EXPLOSIVE}")).run().fails().says(REFUSAL);
}
