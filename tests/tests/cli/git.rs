//! `git` keeps the commits and files that only a clone has.

#[test]
fn local_commits_stop_the_task_on_a_branch_or_on_none() {
    let project = crate::project();
    let commit = "-c user.name=a -c user.email=a@example.org commit -q --allow-empty -m";
    project.shell(&format!("git init -qb main source; git -C source {commit} shared; git -C source tag v1"));
    for version in ["main", "HEAD", "v1"] {
        let task =
            format!("- git: {{repo: '{}', dest: {version}, version: {version}}}", project.path("source").display());
        project.tasks(&task).run().succeeds();
        project.shell(&format!("git -C {version} {commit} local"));
        for flags in [&["--check"][..], &[], &[]] {
            project.tasks(&task).args(flags).run().fails().says("Local commits exist");
        }
        assert_eq!(project.shell(&format!("git -C {version} log -1 --format=%s")), "local");
    }
}

#[test]
fn an_untracked_file_is_overwritten_only_with_force() {
    for (version, ignored) in [("main", ""), ("main", "settings"), ("v2", "")] {
        let project = crate::project();
        let commit = "git -C source -c user.name=a -c user.email=a@example.org commit -q --allow-empty -m next";
        let source = project.path("source");
        let git = |more: &str| project.tasks(&format!("- git: {{repo: '{}', dest: clone, {more}}}", source.display()));
        project.shell(&format!("git init -qb main source; {commit}"));
        git("").run().succeeds();
        project.shell(&format!("echo mine >clone/settings; echo {ignored} >clone/.git/info/exclude"));
        project.shell(&format!("echo theirs >source/settings; git -C source add .; {commit}; git -C source tag v2"));
        for _ in 0..2 {
            git(&format!("version: {version}")).run().fails().says("Untracked files would be").says("settings");
            assert_eq!(project.shell("cat clone/settings"), "mine");
        }
        git(&format!("version: {version}, force: true")).run().succeeds().counts("here", "changed=1");
        assert_eq!(project.shell("cat clone/settings"), "theirs");
    }
}
