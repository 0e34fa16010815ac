//! Items that are alike, or that come out differently each time.

use super::Project;

#[test]
fn equal_items_are_told_apart_by_their_places() {
    let project = Project::new("tasks: [{STEP(x{{ n }}), loop: [x, x, x], loop_control: {index_var: n}}]");
    let stopped = project.breaks("a.x1 b.x0").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["x0 x1! x2 x1", "x0! x1 x2 x0"]);
}

#[test]
fn items_that_hold_chance_or_a_lookup_are_those_from_then() {
    for value in ["999999999 | random", "now().timestamp()", "lookup('pipe', 'echo $$')", "lookup('env', 'JOB')"] {
        let project = Project::new(&format!(
            "vars: {{users: [{{n: 1, pw: \"{{{{ {value} }}}}\"}}, {{n: 2, pw: \"{{{{ {value} }}}}\"}}]}}
             \ntasks: [{{STEP(x{{{{ item.n }}}}), loop: '{{{{ users }}}}'}}]"
        ));
        let stopped = project.breaks("a.x2").site().env("JOB", "1").run().fails();
        project.site().resume(&stopped).env("JOB", "2").run().fails().says("goes on with the items that it had");
        project.edit("site.yml", "x{{ item.n }}", "y{{ item.n }}");
        project.site().resume(&stopped).env("JOB", "3").run().succeeds();
        project.has_run(&["x1 x2! x2! y2", "x1 x2"]);
    }
}

#[test]
fn a_fixed_variable_counts_in_a_loop_with_a_lookup() {
    let project = Project::new(
        "vars: {names: [one, typo]}
         \ntasks: [{STEP(x{{ item }}), loop: \"{{ names + [lookup('pipe', 'echo last')] }}\"}]",
    );
    let stopped = project.breaks("a.xtypo").site().run().fails();
    project.edit("site.yml", "typo", "two");
    project.site().resume(&stopped).run().succeeds();
    assert_eq!(project.log("a"), "xone xtypo! xlast xtwo");
}
