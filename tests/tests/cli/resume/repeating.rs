//! Finished tasks that run again, since a rescue has taken them back or the user has fixed them.

use super::Project;

const NEW: &str = "name: install, copy: {dest: '{{ inventory_hostname }}.app', content: new}";
const OLD: &str = "copy: {dest: '{{ inventory_hostname }}.app', content: old}";
const CONFIGURE: &str = "name: configure, template: {src: t.j2, dest: '{{ inventory_hostname }}.conf'}";

#[test]
fn a_block_that_was_rolled_back_is_put_right() {
    let project = Project::new(&format!(
        "tasks: [{{STEP(one)}}, {{block: [{{{NEW}}}, {{STEP(check)}}], rescue: [{OLD}, fail: ]}}]"
    ));
    let stopped = project.breaks("a.check").site().run().fails();
    project.site().resume(&stopped).run().fails();
    assert_eq!(project.shell("cat a.app"), "old");
    project.mend().site().resume(&stopped).run().succeeds().says("may have taken back [install]");
    assert_eq!(project.shell("cat a.app b.app"), "newnew");
    project.has_run(&["one check! check! check", "one check"]);
}

#[test]
fn a_rollback_is_put_right_after_a_failed_handler_and_after_a_fix_to_the_failed_task() {
    let project = Project::new(&format!(
        "tasks: [{{block: [{{{NEW}, notify: h}}, meta: flush_handlers], rescue: [{OLD}, fail: ]}}]
         \nhandlers: [{{STEP(h)}}]"
    ));
    let stopped = project.breaks("a.h").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    assert_eq!((project.shell("cat a.app"), project.log("a")), ("new".into(), "h! h".into()));

    let project =
        Project::new(&format!("tasks: [{{block: [{{{NEW}}}, {{STEP(check)}}], rescue: [{OLD}, {{STEP(alarm)}}]}}]"));
    let stopped = project.breaks("a.check a.alarm").site().run().fails();
    project.edit("site.yml", "}} check", "}} fixed");
    project.site().resume(&stopped).run().succeeds();
    assert_eq!((project.shell("cat a.app"), project.log("a")), ("new".into(), "check! alarm! fixed".into()));
}

#[test]
fn only_the_round_that_was_rolled_back_runs_again() {
    let project = Project::new("tasks: [{include_tasks: inner.yml, loop: [1, 2]}]");
    let file = "'{{ inventory_hostname }}.{{ item }}'";
    project.yaml(
        "inner.yml",
        &format!(
            "- block: [copy: {{dest: {file}, content: new}}, {{STEP(x{{{{ item }}}})}}]
  rescue: [file: {{path: {file}, state: absent}}, fail: ]"
        ),
    );
    let stopped = project.breaks("a.x2").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds().counts("a", "ok=2");
    assert_eq!((project.shell("cat a.1 a.2"), project.log("a")), ("newnew".into(), "x1 x2! x2".into()));
}

#[test]
fn a_host_is_refused_if_a_command_would_have_to_run_twice() {
    let project = Project::new(&format!(
        "tasks: [{{block: [{{{NEW}}}, {{STEP(migrate)}}, {{STEP(check)}}], rescue: [{OLD}, fail: ]}}, {{STEP(last)}}]"
    ));
    let stopped = project.breaks("a.check b.last").site().run().fails();
    let refused = project.mend().site().resume(&stopped).run().exits(1).never_says("PLAY");
    refused.says("Cannot resume a: ").says("[install]").says("[migrate]");
    project.site().resume(&stopped).args(&["-l", "b"]).run().succeeds().says("more to do: a\n");
    project.has_run(&["migrate check!", "migrate check last! last"]);
}

#[test]
fn a_fixed_template_or_variable_is_deployed_before_its_handlers() {
    for (template, value, wanted) in [("fixed {{ v }}\n", "1", "fixed 1\nadded"), ("{{ v }}\n", "2", "2\nadded")] {
        let project = Project::new(&format!(
            "tasks:
             - {{{CONFIGURE}, notify: [reload, restart]}}
             - {{STEP(one)}}
             - lineinfile: {{path: '{{{{ inventory_hostname }}}}.conf', line: added}}
             - {{{NEW}, notify: restart}}
             \nhandlers: [{{STEP(reload)}}, {{STEP(restart)}}]"
        ));
        project.write("t.j2", "{{ v }}\n");
        let stopped = project.breaks("a.restart").site().var("v", "1").run().fails();
        project.site().resume(&stopped).var("v", "1").run().fails().never_says("configure");
        project.write("t.j2", "{{ broken");
        project.site().resume(&stopped).var("v", "1").run().fails().counts("a", "ok=0 failed=1");
        project.write("t.j2", template);
        let resumed = project.site().resume(&stopped).var("v", value).run().fails().never_says("TASK [install]");
        resumed.says("[configure] would now come out differently, and does not run again");
        project.mend().site().resume(&stopped).var("v", value).run().succeeds().counts("a", "ok=1");
        assert_eq!(project.shell("cat a.conf"), wanted);
        assert_eq!(project.shell("cat b.conf"), "1\nadded");
        project.has_run(&["one reload restart! restart! reload restart! restart", "one reload restart"]);
    }
}

#[test]
fn a_finished_task_without_a_pending_handler_is_named_and_left_alone() {
    let project = Project::new(&format!("tasks: [{{{CONFIGURE}}}, {{STEP(one)}}]"));
    project.write("t.j2", "old");
    let stopped = project.breaks("a.one b.one").site().run().fails();
    project.write("t.j2", "new");
    project.mend().site().resume(&stopped).run().succeeds().says_times(1, "[configure] would now come out differently");
    assert_eq!(project.shell("cat a.conf"), "old");
}

#[test]
fn a_fixed_template_reaches_the_finished_items_of_its_loop() {
    let project = Project::new(
        "tasks: [{template: {src: t.j2, dest: '{{ inventory_hostname }}.{{ item }}'}, loop: [1, 0], notify: h}]
         \nhandlers: [{STEP(h)}]",
    );
    project.write("t.j2", "{{ 6 // item }}");
    let stopped = project.breaks("a.h").site().run().fails();
    project.write("t.j2", "{{ 6 + item }}");
    project.site().resume(&stopped).run().fails();
    assert_eq!(project.shell("cat a.1 a.0 b.1 b.0"), "7676");
    project.write("t.j2", "{{ 8 + item }}");
    project.mend().site().resume(&stopped).run().succeeds();
    assert_eq!(project.shell("cat a.1 a.0 b.1 b.0"), "9876");
}

#[test]
fn a_template_that_holds_chance_runs_again_only_if_its_file_was_edited() {
    let project = Project::new(&format!("tasks: [{{{CONFIGURE}, notify: h}}]\nhandlers: [{{STEP(h)}}]"));
    project.write("t.j2", "{{ 999999999 | random }}");
    let stopped = project.breaks("a.h").site().run().fails();
    let before = project.shell("cat a.conf");
    project.site().resume(&stopped).run().fails().says("[configure] cannot be compared");
    assert_eq!(project.shell("cat a.conf"), before);
    project.write("t.j2", "{{ [7] | random }}");
    project.mend().site().resume(&stopped).run().succeeds();
    assert_eq!(project.shell("cat a.conf"), "7");
}
