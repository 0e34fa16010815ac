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
fn a_closed_output_ends_the_run_quietly() {
    let project = project();
    let waits_for_the_reader = "- shell: while ! test -e gone; do sleep 0.05; done\n- ping:\n- command: touch late";
    project.tasks(waits_for_the_reader).args(&["--syntax-check"]).run().succeeds();
    let errand = errand_tests::errand_binary();
    project.shell(&format!(
        "{} playbook -i hosts.ini site.yml 2>errors | (head -n 1; exec <&-; touch gone)",
        errand.display()
    ));
    assert_eq!(project.shell("cat errors; test ! -e late"), "");
}

#[test]
fn hosts_run_side_by_side() {
    let project = project();
    project.append("hosts.ini", "there ansible_connection=local\n");
    let meet = "- shell: touch {{ inventory_hostname }}; while ! test -e here -a -e there; do sleep 0.05; done";
    project.tasks(meet).run().succeeds().counts("here", "changed=1").counts("there", "changed=1");
}
