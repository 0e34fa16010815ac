//! The run is interrupted, or its controller killed, while a task is under way.

use errand_tests::hosts::{Invocation, Report, Running, eventually};
use sha2::{Digest, Sha256};

use super::Project;

const TASKS: &str = "tasks: [{STEP(one), notify: h}, {STEP(x{{ item }}), loop: [1, 2, 3], register: all}, {STEP(last)},
    debug: {msg: '<{{ all.results | map(attribute=\"stdout\") | join }}>'}]\nhandlers: [{STEP(h)}]";
const WHOLE_RUN: &str = "one x1 x2 x3 last h";

/// With requests sent ahead or one by one, which is what a local connection does unless it is told.
fn site(project: &Project, look_ahead: &str) -> Invocation {
    plain_site(project, look_ahead).env("ERRAND_KEEP_OUTCOMES", "1")
}

fn plain_site(project: &Project, look_ahead: &str) -> Invocation {
    project.site().args(&["-l", "a"]).env("ERRAND_LOOK_AHEAD", look_ahead).env("ERRAND_SHOW_TOKEN", "1")
}

/// Returns while the second item is under way.
fn stuck(project: &Project, look_ahead: &str) -> Running {
    project.write("a.x2.slow", "");
    let running = site(project, look_ahead).start();
    assert!(eventually(|| project.log("a") == "one x1 x2"));
    running
}

fn kill_controller(running: &Running) {
    // SAFETY: it is a child that has not been waited for.
    unsafe { libc::kill(running.pid() as i32, libc::SIGKILL) };
}

#[test]
fn an_interrupted_run_goes_on_at_the_next_item() {
    for look_ahead in ["false", "always"] {
        let project = Project::new(TASKS);
        let running = stuck(&project, look_ahead);
        running.signal(libc::SIGINT);
        running.await_output("Waiting for these tasks");
        project.shell("rm a.x2.slow");
        let stopped = running.finish().exits(99).says("[h] on a\nTo go on");
        site(&project, look_ahead)
            .resume(&stopped)
            .run()
            .succeeds()
            .says("<x1 of ax2 of ax3 of a>")
            .never_says("under way");
        project.has_run(&[WHOLE_RUN]);
    }
}

#[test]
fn a_task_that_outlives_its_controller_is_awaited_and_not_run_again() {
    for (look_ahead, is_killed) in [("false", true), ("always", true), ("always", false)] {
        let project = Project::new(TASKS);
        let running = stuck(&project, look_ahead);
        if is_killed {
            kill_controller(&running);
        } else {
            running.signal(libc::SIGINT);
            running.await_output("Press Ctrl-C again");
            running.signal(libc::SIGINT);
        }
        let stopped = running.finish().says_times(if is_killed { 1 } else { 2 }, " --resume ");
        let resumed = site(&project, look_ahead).resume(&stopped).start();
        resumed.await_output("under way when the run was cut off:\n  [");
        resumed.await_output("TASK [x]");
        project.shell("rm a.x2.slow");
        resumed.finish().succeeds().says("Its recorded outcome is used").says("<x1 of ax2 of ax3 of a>");
        project.has_run(&[WHOLE_RUN]);
        assert!(!project.path(".errand-outcomes").exists());
    }
}

#[test]
fn a_command_that_was_shown_as_ok_is_not_run_again_after_a_kill() {
    let project = Project::new(
        "tasks:
         - {STEP(one), changed_when: false}
         - {STEP(x{{ item }}), loop: [1, 2, 3], changed_when: false}",
    );
    project.write("a.x3.slow", "");
    let running = plain_site(&project, "always").start();
    running.await_output("ok: [a] => (item=2)");
    kill_controller(&running);
    let stopped = running.finish();
    project.shell("rm a.x3.slow");
    plain_site(&project, "always").resume(&stopped).run().succeeds();
    assert_eq!(project.log("a").trim_end_matches(" x3"), "one x1 x2");
}

#[test]
fn a_hosts_record_is_private_and_outlasts_a_preview() {
    let project = Project::new(TASKS);
    let running = stuck(&project, "false");
    kill_controller(&running);
    let stopped = running.finish();
    project.shell("rm a.x2.slow");
    assert!(eventually(|| !project.shell("find . -path './.errand-outcomes/*' -size +0").is_empty()));
    assert_eq!(
        project.shell("stat -c %a .errand-outcomes .errand-outcomes/*; grep -rc 'of a' .errand-outcomes -h || :"),
        "700\n600\n0"
    );
    site(&project, "false").resume(&stopped).args(&["--check"]).run().succeeds().says("Its recorded outcome is used");
    site(&project, "false").resume(&stopped).run().succeeds().says("Its recorded outcome is used");
    project.has_run(&[WHOLE_RUN]);
}

#[test]
fn a_host_keeps_nothing_unasked_and_so_has_an_outcome_only_while_its_runner_lives() {
    for (look_ahead, has_ended) in [("false", true), ("always", true), ("false", false), ("always", false)] {
        let project = Project::new(TASKS);
        project.write("a.x2.slow", "");
        let running = plain_site(&project, look_ahead).start();
        running.await_output("(item=1)");
        assert!(eventually(|| project.log("a") == "one x1 x2"));
        kill_controller(&running);
        let stopped = running.finish();
        if has_ended {
            project.shell("rm a.x2.slow");
            assert!(eventually(|| !has_runner(&stopped, false)));
            assert!(!project.path(".errand-outcomes").exists());
        }
        let resumed = plain_site(&project, look_ahead).resume(&stopped).start();
        if !has_ended {
            assert!(eventually(|| has_runner(&stopped, true)));
            project.shell("rm a.x2.slow");
        }
        resumed.finish().succeeds().says(if has_ended { "has no recorded outcome" } else { "outcome is used" });
        project.has_run(&[if has_ended { "one x1 x2 x2 x3 last h" } else { WHOLE_RUN }]);
        assert!(!project.path(".errand-outcomes").exists());
    }
}

/// Whether a runner of that run listens for those of a resumed one, or with `is_asked` has been reached by one.
fn has_runner(stopped: &Report, is_asked: bool) -> bool {
    let digest = Sha256::new().chain_update(hex::decode(stopped.token()).unwrap()).chain_update("runners").finalize();
    let name = format!("@errand-{:x}-", u32::from_le_bytes(digest[..4].try_into().unwrap()));
    let sockets = std::fs::read_to_string("/proc/net/unix").unwrap();
    // State 03 is that of a connected socket.
    sockets.lines().any(|line| line.contains(&name) && (!is_asked || line.split_whitespace().nth(5) == Some("03")))
}

#[test]
fn a_task_without_an_outcome_runs_again_and_its_handler_is_not_lost() {
    for look_ahead in ["false", "always"] {
        let project = Project::new(
            "tasks:
             - ping:
             - {STEP(one)}
             - {name: dying, shell: 'touch done; kill -9 $PPID', args: {creates: done}, notify: h}
             \nhandlers: [{STEP(h)}]",
        );
        let stopped = site(&project, look_ahead).run().fails().says("may have run:\n  [dying] on a");
        site(&project, look_ahead).resume(&stopped).run().succeeds().says("has no recorded outcome there");
        project.has_run(&["one h"]);
    }
}

#[test]
fn a_background_job_is_not_started_twice() {
    let project = Project::new("tasks: [{STEP(job), async: 60, poll: 1, register: job}, debug: var=job.stdout]");
    project.write("a.job.slow", "");
    let running = site(&project, "false").start();
    assert!(eventually(|| project.log("a") == "job"));
    kill_controller(&running);
    let stopped = running.finish();
    project.shell("rm a.job.slow");
    site(&project, "false").resume(&stopped).run().succeeds().says("job of a");
    project.has_run(&["job"]);
}

#[test]
fn an_interrupt_between_attempts_is_no_failure_to_ignore() {
    let project = Project::new("tasks: [{STEP(try), retries: 3, delay: 60, ignore_errors: true}, {STEP(last)}]");
    let running = site(project.breaks("a.try"), "false").start();
    running.await_output("RETRYING");
    running.signal(libc::SIGINT);
    let stopped = running.finish().exits(99);
    site(project.mend(), "false").resume(&stopped).run().succeeds();
    project.has_run(&["try! try last"]);
}

#[test]
fn one_token_serves_one_process_at_a_time() {
    let project = Project::new(TASKS);
    let stopped = site(project.breaks("a.x2"), "false").run().fails();
    project.mend().write("a.x2.slow", "");
    let first = site(&project, "false").resume(&stopped).start();
    assert!(eventually(|| project.log("a").ends_with("x3 x2")));
    site(&project, "false").resume(&stopped).run().exits(1).says("going on in another process");
    project.shell("rm a.x2.slow");
    first.finish().succeeds();
    project.has_run(&["one x1 x2! x3 x2 last h"]);
}
