//! The journal's file, and the token.

use std::path::Path;

use errand_tests::hosts::Report;
use errand_tests::{errand_binary, workspace_root};

use super::{Project, THREE_STEPS};

fn stopped_project() -> (Project, Report) {
    let project = Project::new(THREE_STEPS);
    let stopped = project.breaks("a.two").site().env("ANSIBLE_LOG_PATH", "log").run().fails();
    project.mend();
    (project, stopped)
}

#[test]
fn the_disk_reveals_nothing_and_the_token_is_on_standard_error_alone() {
    let (project, stopped) = stopped_project();
    assert_eq!(project.shell("stat -c %a .ansible/errand/journals .ansible/errand/journals/*"), "700\n600");
    let token = stopped.token();
    assert_eq!(
        project.shell(&format!(
            "set +e; grep -rl {token} .; find . -name '*{}*'; grep -rlE 'three|site' .ansible/errand; :",
            &token[..8]
        )),
        ""
    );
    let script =
        format!("echo {token} | {} playbook -i hosts.ini site.yml --resume - -v 2>err", errand_binary().display());
    project.breaks("a.three");
    project.program(Path::new("/bin/sh")).args(&["-c", &script]).run().fails().never_says(&token);
    assert_eq!(project.shell(&format!("grep -c {token} err")), "2");
    project.mend().site().args(&["--resume", "env:TOKEN"]).env("TOKEN", &token).run().succeeds();
    project.site().args(&["--resume", &token[1..]]).run().exits(5).says("not a token").never_says(&token[1..]);
}

#[test]
fn a_torn_end_is_left_out_and_other_damage_is_refused() {
    let (project, stopped) = stopped_project();
    let path = &project.journals()[0];
    let whole = std::fs::read(path).unwrap();
    for place in [0, 18, 40, whole.len() / 2, whole.len() - 1] {
        let mut damaged = whole.clone();
        damaged[place] ^= 1;
        std::fs::write(path, damaged).unwrap();
        project.site().resume(&stopped).run().exits(1).says("is damaged");
    }
    std::fs::write(path, [b"errand journal 2", &whole[16..]].concat()).unwrap();
    project.site().resume(&stopped).run().exits(1).says("has format 2");
    std::fs::write(path, [&whole[..], &whole[17..50]].concat()).unwrap();
    project.breaks("a.three").site().resume(&stopped).run().fails().says("last record is incomplete");
    project.mend().site().resume(&stopped).run().succeeds().never_says("incomplete");
    project.has_run(&["one two! two three! three", "one two three"]);
}

#[test]
fn an_old_journal_expires() {
    let (project, stopped) = stopped_project();
    project.shell("touch -d '6 days ago' .ansible/errand/journals/*");
    project.site().run().succeeds();
    assert_eq!(project.journals().len(), 1);
    project.shell("touch -d '8 days ago' .ansible/errand/journals/*");
    project.site().resume(&stopped).run().exits(1).says("expired");
    assert!(project.journals().is_empty());
}

#[test]
fn a_journal_that_cannot_be_written_is_a_warning_and_gives_no_token() {
    let project = Project::new(THREE_STEPS);
    let blocked = || project.site().env("ANSIBLE_HOME", project.path("site.yml"));
    blocked().run().succeeds().says_times(1, "[WARNING]: This run cannot be resumed");
    blocked().env("ERRAND_JOURNAL", "false").run().succeeds().never_says("WARNING");

    // It fills its 512 bytes part of the way through.
    let script =
        format!("trap '' XFSZ; ulimit -f 1; exec {} playbook -i hosts.ini site.yml", errand_binary().display());
    let full = project.breaks("a.three").program(Path::new("/bin/sh")).args(&["-c", &script]).run().fails();
    full.says_times(1, "cannot be resumed").counts("b", "ok=3").never_says("--resume");
    assert!(project.journals().is_empty());
}

#[test]
fn a_run_that_cannot_start_leaves_no_journal() {
    let project = Project::new("tasks: [nonsense]");
    project.site().run().exits(4).never_says("--resume");
    assert!(project.journals().is_empty());
}

#[test]
fn a_journal_and_a_hosts_outcomes_in_format_1_still_resume() {
    let (project, sample) = (Project::new(""), workspace_root().join("tests/tests/cli/resume/format-1"));
    project.shell(&format!(
        "cp -R '{}'/* .; mkdir -p .ansible/errand; mv journals .ansible/errand; mv outcomes .errand-outcomes",
        sample.display()
    ));
    let token = "3ab25065c8f9053eb98f94d1180b20f0";
    let site = project.errand(&["playbook", "-i", "a,b", "-c", "local", "site.yml", "--resume", token]);
    let resumed = site.run().succeeds().says("[steps] was under way on a, and has finished there");
    resumed.says("<first of a|x1 of a,x2 of a,x3 of a|380561|None,True,-1,0.5,2020-02-29,2020-02-29 10:00:00+01:00,{1: 'one'}|['c']|wren>");
    project.has_run(&["x3 restart", "restart"]);
}

#[test]
fn undo_takes_back_a_run_with_its_resumption_and_ends_one_that_has_stopped() {
    let copy = |name| format!("copy: {{dest: '{{{{ playbook_dir }}}}/{name}', content: x}}");
    let project = Project::new(&format!("tasks: [{}, {{STEP(stop)}}, {}]", copy("first"), copy("second")));
    let stop = || project.breaks("a.stop").site().args(&["-l", "a", "--undoable"]).run().fails();
    let undo = || project.errand(&["undo", "a", "-i", "hosts.ini"]).run().succeeds();
    let stopped = stop();
    project.mend().site().resume(&stopped).run().succeeds();
    assert!(project.path("first").exists() && project.path("second").exists());
    undo();
    assert!(!project.path("first").exists() && !project.path("second").exists());

    let stopped = stop();
    undo();
    project.mend().site().resume(&stopped).run().exits(1).says("has been taken back");
}
