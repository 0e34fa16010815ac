//! Runaway content ends in an error that names the limit.

mod archives;
mod large_content;
mod patterns;

use crate::project;

#[test]
fn content_that_includes_itself_is_stopped() {
    let project = project();
    project.write("a.yml", "- import_tasks: b.yml");
    project.write("b.yml", "- import_tasks: a.yml");
    project.tasks("- import_tasks: a.yml").run().exits(4).says("nested more than");
    project.write("again.yml", "- include_tasks: again.yml");
    project.tasks("- include_tasks: again.yml").run().exits(4).says("nested more than");
    project.write("roles/again/tasks/main.yml", "- include_role: {name: again}");
    project.tasks("- include_role: {name: again}").run().exits(4).says("A recursion loop");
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
    project.errand(&["inventory", "-i", "deep.ini", "--list"]).run().exits(1).says("nested more than 1000 deep");
}

#[test]
fn a_template_cannot_take_all_memory() {
    let project = project();
    for (expression, limit) in [
        ("['b' * 1000000] * 2000", "256 MiB"),
        ("(['b' * 1000000] * 2000) | to_json", "256 MiB"),
        ("'x' * 10 ** 12", "128 MiB"),
        ("range(1000) | list | to_nice_json(indent=10 ** 7)", "128 MiB"),
        ("('a' * 10 ** 4) | regex_replace('a', 'b' * 10 ** 5)", "128 MiB"),
        ("(['b' * 10 ** 7] * 100) | map('replace', 'a', 'c') | list", "640 MiB of memory"),
        ("('<' * 10 ** 6 * 30) | escape", "128 MiB"),
        ("range(10 ** 12) | list", "4000000 items"),
        ("('[' * 5000) | from_json", "1000 levels"),
    ] {
        project.tasks(&format!("- debug: {{msg: \"{{{{ {expression} }}}}\"}}")).run().fails().says(limit);
    }
}

#[test]
fn values_that_double_each_other_are_stopped() {
    let project = project();
    let level = |n: usize| format!("v{}: '{{{{ v{n} }}}}{{{{ v{n} }}}}'\n", n + 1);
    project.write("group_vars/all.yml", "v0: text\n".to_owned() + &(0..60).map(level).collect::<String>());
    project.tasks("- debug: {var: v60}").run().fails().says("128 MiB");
    let doubling = "- set_fact: {v0: \"{{ [v0, v0, 'x' * 10 ** 6] }}\"}\n".repeat(60);
    project.tasks(&doubling).run().fails().says("256 MiB");
}

#[test]
fn aliases_cannot_multiply_a_long_text() {
    let project = project();
    let (long, row, table) = ("x".repeat(100_000), "*long,".repeat(100), "*row,".repeat(100));
    project.write("laughs.yml", format!("{{long: &long {long}, row: &row [{row}], table: [{table}]}}"));
    project.tasks("- include_vars: laughs.yml").run().fails().says("aliases expand to more than");
}

#[test]
fn host_ranges_cannot_add_up_to_more_than_a_million() {
    let project = project();
    for ranges in ["a[1:1000001]", "a[0:100][1:100][1:100]", "a[1:9]\nb[1:999999]", "a\nb[1:1000000]"] {
        project.write("ranges.ini", ranges);
        let report = project.errand(&["inventory", "-i", "ranges.ini", "--graph"]).run();
        report.exits(1).says("more than 1000000 hosts").never_says("|--a");
    }
}

#[test]
fn no_play_runs_without_an_inventory_source_that_is_past_a_limit() {
    let project = project();
    let nested = format!("all: {{vars: {{deep: {}{}}}}}", "[".repeat(300), "]".repeat(300));
    for (name, content) in [("wide.yml", "all: {hosts: {'a[0:9999999]': }}"), ("deep.yml", &nested), ("deep", &nested)]
    {
        project.write(name, content);
        project.ping().args(&["-i", name]).run().exits(1).says("more than").never_says("ok: [here]");
    }
}

/// Far below the limit on steps, and hours long.
const SLOW_LOOP: &str =
    "{% for n in range(99999) %}{{ n | string | password_hash('sha512', rounds=9999) }}{% endfor %}";

#[test]
fn a_slow_render_ends_at_the_timeout_and_writes_nothing() {
    let project = project();
    project.write("slow.j2", SLOW_LOOP);
    project.write("lenient.j2", "{{ lookup('template', 'slow.j2', errors='ignore') }}");
    for source in ["slow.j2", "lenient.j2"] {
        let tasks = format!("- {{template: {{src: {source}, dest: ./out}}, timeout: 1, ignore_errors: true}}\n- ping:");
        project.tasks(&tasks).run().succeeds().says("Timed out after 1 second").says("ok: [here]");
        assert!(!project.path("out").exists());
    }
}

#[test]
fn a_slow_render_ends_at_an_interrupt_and_writes_nothing() {
    let project = project();
    // The signal reaches that shell too, if it has not ended yet.
    project.write("slow.j2", format!("{{{{ lookup('pipe', 'trap : TERM; echo begun >&2') }}}}{SLOW_LOOP}"));
    let tasks = "- copy: {content: \"x{{ lookup('template', 'slow.j2', errors='ignore') }}\", dest: ./out}";
    let run = project.tasks(tasks).start();
    run.await_output("begun");
    run.signal(libc::SIGTERM);
    run.finish().exits(99).says("PLAY RECAP").never_says("fatal");
    assert!(!project.path("out").exists());
}

#[test]
fn roles_and_playbooks_that_multiply_are_stopped() {
    let project = project();
    project.write("roles/leaf/meta/main.yml", "");
    project.write("roles/twig/meta/main.yml", format!("dependencies: [{}]", "leaf,".repeat(200)));
    project.write("roles/tree/meta/main.yml", format!("dependencies: [{}]", "twig,".repeat(200)));
    project.tasks("- import_role: {name: tree}").run().exits(4).says("more than 20000 dependencies");
    project.write("leaves.yml", format!("- {{hosts: all, tasks: [{}]}}", "block: [],".repeat(1000)));
    project.write("twigs.yml", "- import_playbook: leaves.yml\n".repeat(1000));
    project.errand(&["playbook", "-i", "hosts.ini", "twigs.yml"]).run().exits(4).says("250000 tasks");
}

#[test]
fn a_file_without_end_is_not_read_for_ever() {
    project().tasks("- debug: {msg: \"{{ lookup('file', '/dev/zero') }}\"}").run().fails().says("128 MiB");
}

#[test]
fn a_long_loop_keeps_what_a_playbook_can_see() {
    let append = "- set_fact: {all: '{{ all + [item | int] }}', cacheable: true}\n  with_sequence: count=1003";
    let tasks = format!(
        "- set_fact: {{all: []}}\n{append}\n\
         - assert: {{that: ['all == range(1, 1004) | list', 'ansible_facts.all == all']}}\n\
         {append}\n  register: loop\n\
         - assert: {{that: 'loop.results[1001].ansible_facts.all | length == 2005'}}"
    );
    project().tasks(&tasks).run().succeeds();
}

#[test]
fn the_variables_of_many_hosts_do_not_count_their_groups_each() {
    let project = project();
    project.append("hosts.ini", &format!("[web]\n{}[001:800]\n[eu:children]\nweb\n", "w".repeat(200)));
    let tasks = "- set_fact: {all: \"{{ groups.web | map('extract', hostvars) | list }}\"}\n\
        - assert: {that: all | length == 800}";
    project.tasks(tasks).args(&["--limit", "here"]).run().succeeds();
}
