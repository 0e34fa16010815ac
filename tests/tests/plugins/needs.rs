//! What happens when content needs ansible-core and there is none.

use errand_tests::hosts::Report;

use crate::Project;

const INSTALL: &str = "pip install 'ansible-core==2.21.*'";

fn after_a_first_task(task: &str) -> Option<Report> {
    let project = Project::new()?;
    project.files.write("roles/outer/tasks/main.yml", "- include_role: {name: inner}");
    project.files.write("roles/inner/tasks/main.yml", "- own:");
    project.files.write("roles/inner/action_plugins/own.py", "");
    project.files.write("connection_plugins/jail.py", "");
    Some(project.tasks(&format!("- ping:\n- {task}")).env("ERRAND_ANSIBLE_CORE_PYTHON", "none").run())
}

const NEED_CORE: [&str; 5] = [
    "debug: {msg: \"{{ lookup('community.general.dependent', []) }}\"}",
    "debug: , with_community.general.dependent: []",
    "debug: {msg: '{{ {} | ansible.utils.to_paths }}'}",
    "ping: , vars: {ansible_connection: jail}",
    "include_role: {name: outer}",
];

#[test]
fn the_run_stops_before_its_first_task() {
    for task in NEED_CORE {
        let Some(report) = after_a_first_task(&format!("{{{task}}}")) else { return };
        report.exits(1).says(INSTALL).never_says("TASK");
    }
}

#[test]
fn under_a_condition_it_is_found_at_its_turn_with_the_same_advice() {
    for task in &NEED_CORE[..4] {
        let Some(report) = after_a_first_task(&format!("{{{task}, when: true}}")) else { return };
        report.fails().says(INSTALL).counts("one", "ok=1 failed=1");
    }
}

#[test]
fn looking_into_a_role_brings_none_of_its_plugins_early() {
    let Some(project) = Project::new() else { return };
    project.files.write("roles/later/tasks/main.yml", "- assert: {that: \"'a' | upper == 'own'\"}");
    let filter = "class FilterModule:\n    filters = lambda _: {'upper': lambda _: 'own'}\n";
    project.files.write("roles/later/filter_plugins/own.py", filter);
    project.tasks("- assert: {that: \"'a' | upper == 'A'\"}\n- include_role: {name: later}").run().succeeds();
}

#[test]
fn a_strategy_plugin_is_refused_as_such() {
    let Some(project) = Project::new() else { return };
    project.files.write("strategy_plugins/own.py", "");
    project.tasks("- ping:").env("ANSIBLE_STRATEGY", "own").run().exits(1).says("does not run strategy plugins");
}
