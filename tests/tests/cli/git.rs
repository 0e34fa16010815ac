//! `git` keeps the commits that only a clone has.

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
