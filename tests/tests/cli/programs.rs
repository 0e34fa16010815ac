//! errand under Ansible's names, and as one part of a pipeline.

use errand_tests::errand_binary;
use protocol::{Frame, FrameKind};

use crate::project;

#[test]
fn links_are_made_again_but_never_over_another_program() {
    let project = project();
    for _ in 0..2 {
        project.errand(&["links", "bin"]).run().succeeds();
    }
    assert!(project.shell("bin/ansible-playbook --version").starts_with("ansible-playbook [core 2.21."));
    project.write("taken/ansible-playbook", "the real one");
    project.errand(&["links", "taken"]).run().exits(1).says("is not a link to errand");
    assert_eq!(project.shell("ls taken; cat taken/*"), "ansible-playbook\nthe real one");
}

#[test]
fn hosts_run_side_by_side() {
    let project = project();
    project.append("hosts.ini", "there ansible_connection=local\n");
    let meet = "- shell: touch {{ inventory_hostname }}; while ! test -e here -a -e there; do sleep 0.05; done";
    project.tasks(meet).run().succeeds().counts("here", "changed=1").counts("there", "changed=1");
}

#[test]
fn a_runner_greets_before_it_answers_a_request_that_is_waiting() {
    let (project, mut request) = (project(), Vec::new());
    Frame::encode(&mut request, FrameKind::Request, 1, b"{}").unwrap();
    project.write("request", request);
    // On one core, a new thread often runs before the one that made it.
    let serve = format!("taskset -c 0 '{}' --serve <request >answer$n", errand_binary().display());
    project.shell(&format!("for n in $(seq 40); do {serve}; done"));
    for n in 1..=40 {
        let first = Frame::take(&mut std::fs::read(project.path(&format!("answer{n}"))).unwrap()).unwrap();
        assert_eq!(first.map(|frame| frame.kind), Some(FrameKind::Ready));
    }
}
