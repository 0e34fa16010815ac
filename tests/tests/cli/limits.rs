//! Runaway content ends in an error that names the limit.

use crate::project;

#[test]
fn content_that_includes_itself_is_stopped() {
    let project = project();
    project.write("a.yml", "- import_tasks: b.yml");
    project.write("b.yml", "- import_tasks: a.yml");
    project.tasks("- import_tasks: a.yml").run().exits(4).says("nested more than");
    project.write("again.yml", "- include_tasks: again.yml");
    project.tasks("- include_tasks: again.yml").run().exits(4).says("nested more than");
}

#[test]
fn imports_that_multiply_are_stopped() {
    let project = project();
    project.write("leaves.yml", "- block: []\n".repeat(1000));
    project.write("twigs.yml", "- import_tasks: leaves.yml\n".repeat(1000));
    project.tasks("- import_tasks: twigs.yml").run().exits(4).says("more than 100000 tasks");
}

#[test]
fn groups_cannot_be_nested_without_end() {
    let project = project();
    project
        .write("deep.ini", (0..1100).map(|n| format!("[g{n}:children]\ng{}\n", n + 1)).collect::<String>() + "[g1100]");
    project.errand(&["inventory", "-i", "deep.ini", "--list"]).run().says("nested more than 1000 deep");
}

#[test]
fn a_template_cannot_take_all_memory() {
    let project = project();
    for (expression, limit) in [
        ("['b' * 1000000] * 2000", "1 GiB"),
        ("(['b' * 1000000] * 2000) | to_json", "1 GiB"),
        ("'x' * 10 ** 12", "256 MiB"),
        ("range(10 ** 12) | list", "4000000 items"),
        ("('[' * 5000) | from_json", "1000 levels"),
    ] {
        project.tasks(&format!("- debug: {{msg: \"{{{{ {expression} }}}}\"}}")).run().fails().says(limit);
    }
}
