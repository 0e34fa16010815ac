//! The user has changed something between the runs.

use super::{Project, THREE_STEPS};

#[test]
fn the_failing_task_may_be_rewritten_though_another_host_has_run_it() {
    let project = Project::new(THREE_STEPS);
    let stopped = project.breaks("a.two").site().run().fails();
    project.play("tasks: [{STEP(one)}, shell: 'step {{ inventory_hostname }} fixed', {STEP(three)}]");
    project.site().resume(&stopped).run().succeeds().says("[two] has been edited");
    project.has_run(&["one two! fixed three", "one two three"]);
}

#[test]
fn what_has_not_run_may_change_freely() {
    let project = Project::new(THREE_STEPS);
    let stopped = project.breaks("a.two b.two").site().run().fails();
    let added = "{STEP(new{{ one.rc }}{{ ansible_facts.system }})}";
    project.play(&format!("tasks: [{{STEP(one), register: one}}, {added}, {{STEP(two)}}]"));
    project.edit("site.yml", "gather_facts: false", "gather_subset: ['!all']");
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["one two! new0Linux two", "one two! new0Linux two"]);
}

#[test]
fn a_part_that_has_run_and_changed_shape_is_refused_before_anything_runs() {
    let tasks = "tasks: [{STEP(one)}, {STEP(two)}, include_tasks: inner.yml]";
    let inner = "[command: step b x, command: step b y]";
    let project = Project::new(tasks);
    project.yaml("inner.yml", inner);
    let stopped = project.breaks("a.two").site().run().fails();
    project.mend();
    for (tasks, inner, named) in [
        ("tasks: [{STEP(new)}, {STEP(one)}, {STEP(two)}, include_tasks: inner.yml]", inner, "has run [one]"),
        ("tasks: [{STEP(two)}, include_tasks: inner.yml]", inner, "has run [one]"),
        ("tasks: [{name: one, ping: }, {STEP(two)}, include_tasks: inner.yml]", inner, "has run [one]"),
        ("tasks: [{STEP(one)}, {STEP(new)}, {STEP(two)}, include_tasks: inner.yml]", inner, "b has run [two]"),
        ("tasks: [{STEP(one)}, {STEP(two)}]", inner, "b has run [include_tasks]"),
        (tasks, "[command: step b y, command: step b x]", "inner.yml > tasks[0]"),
        (tasks, "[command: step b x]", "no longer comes to"),
    ] {
        project.play(tasks);
        project.yaml("inner.yml", inner);
        project.site().resume(&stopped).run().exits(1).says("Cannot resume").says(named).never_says("PLAY");
    }
    project.play(tasks);
    project.yaml("inner.yml", inner);
    project.shell("cp site.yml other.yml");
    let other = project.errand(&["playbook", "-i", "hosts.ini", "other.yml"]).resume(&stopped).run();
    other.exits(1).says("has come to [one]");
    let elsewhere = project.errand(&["playbook", "-i", "x,", "site.yml"]).resume(&stopped).run();
    elsewhere.exits(1).says("none of the hosts");
    project.has_run(&["one two!", "one two x y"]);
    project.site().resume(&stopped).run().succeeds();
}

#[test]
fn a_play_that_has_run_may_lose_a_host_but_not_its_place() {
    let project = Project::new(THREE_STEPS);
    let stopped = project.breaks("a.two b.two").site().run().fails();
    let play = std::fs::read_to_string(project.mend().path("site.yml")).unwrap();
    for hosts in ["c", "nobody"] {
        project.yaml("site.yml", &format!("- {{hosts: {hosts}, tasks: [{{STEP(new)}}]}}\n{play}"));
        project.site().resume(&stopped).run().exits(1).says("a has run [one]").says("another play has that place");
    }
    project.write("site.yml", play.replace("hosts: two", "hosts: a"));
    project.site().resume(&stopped).run().succeeds().says("b is no longer among the hosts");
    project.has_run(&["one two! two three", "one two!", ""]);
}

#[test]
fn a_fixed_variable_counts_wherever_it_was_loaded() {
    let project = Project::new(
        "vars_files: [play.yml]
         \ntasks:
         - include_vars: \"{{ lookup('first_found', ['none.yml', 'more.yml']) }}\"
         - set_fact: {joined: '{{ p }}{{ m }}{{ g }}'}
         - set_fact: {own: 0}
         - template: {src: t.j2, dest: '{{ inventory_hostname }}.txt'}",
    );
    let set = |value: u8| {
        for (file, name) in [("play.yml", "p"), ("more.yml", "m"), ("group_vars/all.yml", "g")] {
            project.write(file, format!("{name}: {value}\n"));
        }
    };
    set(0);
    project.write("t.j2", "{{ missing }}");
    let stopped = project.site().run().fails();
    set(1);
    project.edit("site.yml", "own: 0", "own: 1");
    project.write("t.j2", "{{ p }} {{ m }} {{ joined }} {{ own }}");
    project.site().resume(&stopped).run().succeeds().counts("a", "ok=1");
    assert_eq!(project.shell("cat a.txt"), "1 1 111 1");
}

#[test]
fn a_file_that_the_run_has_rewritten_gives_the_values_from_then() {
    let project = Project::new(
        "tasks: [include_vars: v.yml, shell: 'sleep 0.05; echo v: new >v.yml; sleep 0.05', {STEP(x{{ v }})}]",
    );
    project.write("v.yml", "v: old");
    let stopped = project.breaks("a.xold").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds().says("v.yml was changed during the run");
    project.has_run(&["xold! xold", "xold"]);
}

#[test]
fn the_finished_items_of_a_loop_are_known_by_their_values() {
    let project = Project::new(
        "tasks: [{STEP(x{{ item }}), loop: [1, 2, 3, 3], register: all}, debug: var=all.results.2.stdout]",
    );
    let stopped = project.breaks("a.x2 b.x2").site().run().fails();
    project.edit("site.yml", "[1, 2, 3, 3]", "[5, 3, 3]");
    project.site().resume(&stopped).run().exits(1).says("a has finished an item that [x]");
    project.edit("site.yml", "[5, 3, 3]", "[3, 5, 1, 3, 3]");
    project.site().resume(&stopped).run().succeeds().says("x1 of a");
    project.has_run(&["x1 x2! x3 x3 x5 x3", "x1 x2! x3 x3 x5 x3"]);
}

#[test]
fn items_that_a_loop_has_used_up_keep_their_results_and_their_handler() {
    let project = Project::new(
        "tasks:
         - {shell: 'step a {{ item | basename }} && rm {{ item }}', with_fileglob: 'queue/*', register: all, notify: h}
         - debug: {msg: '<{{ all.results | map(attribute=\"item\") | map(\"basename\") | join }}>'}
         \nhandlers: [{STEP(h)}]",
    );
    project.shell("mkdir queue; touch queue/good queue/bad");
    let stopped = project.breaks("a.bad").site().args(&["-l", "a"]).run().fails();
    project.shell("rm queue/bad a.log");
    project.site().resume(&stopped).run().succeeds().says("<good>");
    project.has_run(&["h"]);
}

#[test]
fn the_items_of_a_removed_loop_do_not_go_to_the_next() {
    let project = Project::new(
        "tasks: [{command: 'step a x{{ item }}', loop: [1, 2]}, {command: 'step a y{{ item }}', loop: [1, 2]}]",
    );
    let stopped = project.breaks("a.x2").site().run().fails();
    project.play("tasks: [{command: 'step a y{{ item }}', loop: [1, 2]}]");
    project.site().resume(&stopped).run().exits(1).says("no longer the same task");
}

#[test]
fn an_item_of_a_looped_include_may_be_corrected_but_not_exchanged() {
    let project =
        Project::new("tasks: [{include_tasks: inner.yml, loop: [{n: 1, v: p}, {n: 2, v: bad}, {n: 3, v: r}]}]");
    project.yaml("inner.yml", "[{STEP(x{{ item.n }})}, {STEP(y{{ item.v }})}]");
    let stopped = project.breaks("a.ybad").site().run().fails();
    project.edit("site.yml", "{n: 2, v: bad}, ", "");
    project.site().resume(&stopped).run().exits(1).says("a has begun an item");
    project.edit("site.yml", "{n: 3", "{n: 2, v: q}, {n: 3");
    project.site().resume(&stopped).run().succeeds();
    project.has_run(&["x1 yp x2 ybad! yq x3 yr", "x1 yp x2 ybad x3 yr"]);
}

#[test]
fn an_error_that_ended_the_run_is_mended_without_running_its_task_again() {
    let project = Project::new("tasks: [{STEP(one), notify: typo}, include_tasks: inner.yml]\nhandlers: [{STEP(h)}]");
    let site = || project.site().args(&["-l", "a"]);
    let stopped = site().run().exits(1).says("handler 'typo' was not found");
    project.edit("site.yml", "typo", "h");
    site().resume(&stopped).run().fails().says("inner.yml");
    project.yaml("inner.yml", "[{STEP(two)}]");
    site().resume(&stopped).run().succeeds();
    project.has_run(&["one two h"]);
}
