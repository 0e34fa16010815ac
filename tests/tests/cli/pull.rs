//! What `errand pull` does that depends on this machine, on time, or on going wrong.

use errand_tests::hosts::{Controller, Invocation};

const GIT: &str = "git -C repo -c user.name=Ops -c user.email=ops@example.org";

/// With a repository in which each of `playbooks` says its own name.
fn project(playbooks: &[&str]) -> Controller {
    let project = crate::project();
    for name in playbooks {
        project.write(
            &format!("repo/{name}.yml"),
            format!("- {{hosts: localhost, gather_facts: no, tasks: [debug: msg=ran-{name}]}}"),
        );
    }
    project.shell(&format!("{GIT} init -q; {GIT} add .; {GIT} commit -qm first"));
    project
}

fn pull(project: &Controller, flags: &[&str]) -> Invocation {
    project.errand(&["pull", "-U", &format!("file://{}", project.path("repo").display())]).args(flags)
}

#[test]
fn the_machine_s_own_playbook_beats_local_yml() {
    let project = project(&["local", "other"]);
    pull(&project, &["--sleep", "1"]).run().succeeds().says("ran-local");
    let fqdn = project.shell("ls .ansible/pull").trim().to_owned();
    project.shell(&format!("cp repo/other.yml repo/{fqdn}.yml; {GIT} add .; {GIT} commit -qm second"));
    pull(&project, &["-o"]).run().succeeds().says("ran-other").never_says("ran-local");
    pull(&project, &["-o"]).env("ANSIBLE_FORCE_COLOR", "1").run().succeeds().says("has not changed").never_says("PLAY");
    pull(&project, &["local.yml", "other.yml"]).run().succeeds().says("ran-local").says("ran-other");
    pull(&project, &["--list-hosts"]).run().succeeds().says("hosts (1)").never_says("ran-");
}

#[test]
fn a_failed_pull_is_resumed_though_the_repository_has_not_changed() {
    let project = project(&["local"]);
    let tasks = "[shell: echo ran >>~/log, command: ls ~/ready]";
    project.write("repo/local.yml", format!("- {{hosts: localhost, gather_facts: no, tasks: {tasks}}}"));
    project.shell(&format!("{GIT} commit -qam second"));
    let stopped = pull(&project, &["-o"]).run().fails();
    project.write("ready", "");
    pull(&project, &["-o"]).resume(&stopped).run().succeeds().counts("localhost", "ok=1");
    assert_eq!(project.shell("cat log"), "ran");
}

#[test]
fn an_unsigned_commit_never_runs_under_verify_commit() {
    let project = project(&["local"]);
    pull(&project, &["--verify-commit", "--force"]).run().fails().never_says("ran-local").says("verify");
}

#[test]
fn purge_spares_a_folder_that_is_no_checkout() {
    let project = project(&["local"]);
    project.shell("mkdir mine; cp repo/local.yml mine");
    pull(&project, &["-d", "mine", "--force", "--purge"]).run().succeeds().says("Unable to update").says("ran-local");
    assert!(project.path("mine/local.yml").exists());
}

#[test]
fn a_signal_ends_the_playbook_too_but_nohup_holds() {
    let project = project(&["local"]);
    let waits = "shell: touch ~/started; while ! test -e ~/go; do sleep 0.05; done";
    project.write("repo/local.yml", format!("- hosts: localhost\n  gather_facts: no\n  tasks:\n  - {waits}\n"));
    project.shell(&format!("{GIT} commit -qam second"));
    for (signal, code) in [("TERM", 99), ("HUP", 0)] {
        let errand = errand_tests::errand_binary();
        let run = project.program("nohup".as_ref()).args(&[errand]).args(&["pull", "-U", "./repo", "--full"]).start();
        assert!(errand_tests::hosts::eventually(|| project.path("started").exists()));
        let group = if signal == "HUP" { "-" } else { "" };
        project.shell(&format!("rm started; kill -{signal} {group}{}", run.pid()));
        if code == 99 {
            run.await_output("Waiting for these tasks");
        }
        project.write("go", "");
        run.finish().exits(code).says("changed=1");
        project.shell("rm go");
    }
}

#[test]
fn submodules_can_follow_their_branch() {
    let project = project(&["local"]);
    project.write(".gitconfig", "[protocol \"file\"]\nallow = always\n[user]\nname = Ops\nemail = ops@example.org\n");
    project.shell(
        "git init -q -b master part; cd part; echo 1 > n; git add n; git commit -qm one
         git -C ../repo submodule -q add \"file://$PWD\" part; git -C ../repo commit -qm part; echo 2 > n; git commit -qam two",
    );
    pull(&project, &["-d", "pinned", "--full"]).run().succeeds();
    pull(&project, &["-d", "tracking", "--track-subs", "--accept-host-key"]).run().succeeds();
    assert_eq!(project.shell("cat pinned/part/n tracking/part/n").trim(), "1\n2");
}

#[test]
fn subversion_serves_too() {
    let project = project(&["local"]);
    let url = format!("file://{}", project.path("svn").display());
    project.shell(&format!("svnadmin create svn; svn -q import -m first repo/local.yml {url}/local.yml"));
    project.errand(&["pull", "-m", "subversion", "-U", &url]).run().succeeds().says("ran-local");
    project.errand(&["pull", "-m", "subversion", "-U", &url, "--verify-commit"]).run().exits(5).says("only with git");
}

#[test]
fn a_file_of_variables_is_the_working_folder_s() {
    let project = project(&["local"]);
    project.write("repo/local.yml", "- {hosts: localhost, gather_facts: no, tasks: [debug: 'msg=ran-{{ who }}']}");
    project.shell(&format!("echo 'who: theirs' > repo/v.yml; {GIT} add .; {GIT} commit -qm second"));
    pull(&project, &["-e", "@v.yml"]).run().succeeds().says("ran-theirs");
    project.write("v.yml", "who: mine");
    pull(&project, &["-e", "@v.yml", "--scp-extra-args=-q"])
        .run()
        .succeeds()
        .says("ran-mine")
        .says_times(1, "nor sftp");
}
