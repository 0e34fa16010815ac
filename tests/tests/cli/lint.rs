//! `errand lint`.

use std::collections::BTreeSet;

use errand_tests::hosts::Controller;
use serde_json::Value;

fn with_tasks(tasks: &str) -> Controller {
    let project = Controller::default();
    project.write("tasks/main.yml", tasks);
    project
}

fn document(project: &Controller, format: &str) -> Value {
    serde_json::from_str(&project.errand(&["lint", "-q", "-x", "stops-run", "-f", format]).run().fails().output)
        .unwrap()
}

#[test]
fn the_findings_are_those_of_ansible_lint() {
    let (project, folder) = (Controller::default(), errand_tests::workspace_root().join("tests/lint"));
    project.shell(&format!("cp -R '{}/project/.' .", folder.display()));
    let line = |issue: &Value| {
        let (at, rule) = (&issue["location"], issue["check_name"].as_str().unwrap());
        let line = at["lines"]["begin"].as_u64().or(at["positions"]["begin"]["line"].as_u64()).unwrap();
        format!("{}:{line} {rule}", at["path"].as_str().unwrap())
    };
    let ours: BTreeSet<String> = document(&project, "json").as_array().unwrap().iter().map(line).collect();
    let theirs = std::fs::read_to_string(folder.join("ansible-lint.txt")).unwrap().lines().map(String::from).collect();
    assert_eq!(Vec::from_iter(ours.difference(&theirs)), [""; 0]);
    // `create=no` creates nothing, and a comma may part the names after `noqa`.
    let only_theirs = ["modes.yml:81 risky-file-permissions", "skips.yml:19 fqcn[action-core]"];
    assert_eq!(Vec::from_iter(theirs.difference(&ours)), only_theirs);
    let followed = project.errand(&["lint", "-p", "names.yml"]).run().fails().never_says("unused.yml");
    followed.says("tasks/included.yml:2").says("roles/base/tasks/main.yml:2").says("skips.yml:6");
}

#[test]
fn only_an_append_that_always_happens_is_found() {
    let always =
        ["echo a >> f", "cd /x && echo a>>f", "cat <<E >>f\na\nE", "if a; then b; fi\necho >> {{ f | quote }}"];
    let guarded = ["grep -q a f || echo a >> f", "[ -e f ] && echo >> f", "echo '>> f' # >> g", ": > f; echo >> f"];
    let others = ["if a; then echo >> f; fi", "echo $((a >> 2)) >> /dev/null", "cat <<E\na >> f\nE"];
    let scripts = always.iter().chain(&guarded).chain(&others);
    let project = with_tasks(&scripts.map(|script| format!("- shell: {script:?}\n")).collect::<String>());
    let found = project.errand(&["lint", "-q", "-f", "quiet", "-t", "shell-append"]).run().fails().output;
    assert_eq!(found, (1..=4).map(|line| format!("shell-append tasks/main.yml:{line}\n")).collect::<String>());
}

#[test]
fn settings_and_the_ignore_file_decide_what_fails() {
    let project = with_tasks("- command: date\n");
    let lint = |flags: &[&str]| project.errand(&["lint"]).args(flags).run();
    lint(&[]).fails().says("1 - command: date").says("Write ansible.builtin.command.");
    lint(&["-x", "fqcn,idempotency"]).succeeds();
    lint(&["--profile", "safety"]).succeeds();
    lint(&["-t", "yaml"]).exits(3).says("no rule or tag 'yaml'");
    let sarif = document(&project, "sarif");
    assert_eq!(sarif["runs"][0]["results"][1]["ruleId"], "no-changed-when");
    project.write(".config/ansible-lint.yml", "skip_list: [fqcn]\nwarn_list: [no-changed-when]\n");
    lint(&[]).succeeds().says("(warning)").never_says("fqcn");
    lint(&["--strict", "--generate-ignore"]).fails();
    lint(&["--strict"]).succeeds().says("(ignored)");
    project.write(".ansible-lint", "skiplist: []\n");
    lint(&[]).exits(3).says("Did you mean 'skip_list'?");
}

#[test]
fn what_cannot_be_read_never_passes() {
    for (tasks, rule) in [
        ("- a: [", "load-failure"),
        ("- name: Nothing\n", "syntax-check[malformed]"),
        ("- ansible.builtin.debgu:\n", "syntax-check[unknown-module]"),
        ("ping:\n", "syntax-check[malformed]"),
    ] {
        with_tasks(tasks).errand(&["lint", "-x", rule]).run().fails().says(rule);
    }
    let project = with_tasks("- ansible.builtin.import_tasks: gone.yml\n- not.installed.module: {}\n");
    project.errand(&["lint"]).run().fails().says("syntax-check[missing-file]").says("1 failure(s)");
    project.errand(&["lint", "gone.yml"]).run().fails().says("load-failure[not-found]");
    Controller::default().errand(&["lint"]).run().exits(1).says("no YAML file");
}

#[test]
fn a_missing_role_warns_and_only_the_project_is_judged_and_no_playbook_replaced() {
    let (project, play) = (Controller::default(), "- {hosts: all, roles: [acme.absent]}\n");
    project.write("tasks/site/ansible.cfg", "");
    project.write("tasks/site/compose.yml", "services: {}\n");
    project.write("tasks/site/site.yml", play);
    let lint = |flags: &[&str]| project.errand(&["lint", "tasks/site"]).args(flags).run();
    lint(&[]).succeeds().says("syntax-check[missing-role]").says("0 failure(s), 1 warning(s)");
    lint(&["--strict"]).fails().says("missing-role");
    lint(&["-t", "fqcn[nope]"]).exits(3).says("no rule or tag");
    lint(&["--sarif-file", "tasks/site/site.yml"]).exits(1).says("was not replaced");
    assert_eq!(project.shell("cat tasks/site/site.yml"), play.trim_end());
    (0..2).for_each(|_| _ = lint(&["--sarif-file", "found.sarif"]).succeeds());
}
