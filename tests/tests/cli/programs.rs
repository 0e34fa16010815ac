//! errand under Ansible's names, and as one part of a pipeline.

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
