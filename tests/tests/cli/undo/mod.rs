//! `--undoable` and `errand undo`, on the files of a local host.

mod generated;

use errand_tests::hosts::{Controller, Report};

use crate::project;

/// Kinds, modes, owners, numbers of names, targets and contents.
fn snapshot(project: &Controller) -> String {
    project.shell(
        "cd w; find . -printf '%p %y %m %U:%G %n %l\\n' | sort; find . -type f -exec sha1sum {} + | sort
        find . ! -type l -print0 | sort -z | xargs -0 getfacl -s",
    )
}

/// A project whose folder `w` the script has filled.
fn filled(script: &str) -> Controller {
    let project = project();
    project.shell(&format!("umask 022; chmod 755 .; mkdir w; cd w; {script}"));
    project
}

fn record(project: &Controller, tasks: &str) -> Report {
    project.tasks(tasks).args(&["--undoable"]).run()
}

fn run_ids(project: &Controller) -> Vec<String> {
    project.shell("ls .errand-undo").lines().map(str::to_owned).collect()
}

#[test]
fn a_run_on_files_of_every_kind_goes_back() {
    let project = filled(
        r#"mkdir -p tree/sub/empty kept; echo one >tree/sub/f; ln tree/sub/f tree/twin; echo out >outside; ln outside tree/in
        ln -s ../nowhere tree/dangling; mkfifo tree/pipe; echo odd >"tree/$(printf 'caf\351\n x')"; chmod 2750 tree/sub
        echo a >conf; chmod 640 conf; echo b >kept/file; ln -s conf link; echo p >pair1; ln pair1 pair2; mkdir hollow
        head -c 3000000 /dev/urandom >large; tar cf ../files.tar tree/sub kept; echo changed >kept/file; touch -d 2001-01-01 old
        setfacl -m u:5:r tree/twin conf; setfacl -dm u:6:rx tree"#,
    );
    let before = snapshot(&project);
    let tasks = "- unarchive: {src: files.tar, dest: w, remote_src: true}
- file: {path: w/tree, state: absent}
- lineinfile: {path: w/conf, line: b, backup: true}
- lineinfile: {path: w/conf, line: c, mode: '600'}
- copy: {dest: w/new/deep/, src: hosts.ini}
- file: {path: w/kept, mode: 'go=', recurse: true}
- file: {path: w/link, src: kept, state: link}
- file: {path: w/hollow, src: kept, state: link, force: true}
- copy: {dest: w/pair1, content: other}
- copy: {dest: w/large, content: small}
- file: {path: w/hard, src: w/pair2, state: hard}
- file: {path: 'w/{{ item }}', state: touch}
  loop: [old, fresh]
- acl: {path: w/kept, entity: '7', etype: user, permissions: rx, state: present, recursive: true}
- tempfile: {path: w}";
    record(&project, tasks).succeeds();
    assert_eq!(project.shell("stat -c %a .errand-undo .errand-undo/* .errand-undo/*/log"), "700\n700\n600");
    let after = snapshot(&project);
    let preview = project.undo(&["--check", "--diff"]).run().succeeds().says("w/tree)").never_says("tree/sub");
    assert_eq!(snapshot(&project), after);

    let undone = project.undo(&[]).run().succeeds().counts("here", "changed=1");
    assert_eq!(snapshot(&project), before);
    assert_eq!(project.shell("date -r w/old +%Y"), "2001");
    let items =
        |report: &Report| Vec::from_iter(report.output.lines().filter(|it| it.contains("(item=")).map(String::from));
    assert_eq!(items(&preview), items(&undone));
    project.undo(&[]).run().succeeds().counts("here", "changed=0");
    project.undo(&["--list"]).run().succeeds().says("site.yml  undone");
    assert_eq!(project.shell("ls .errand-undo/*/copies 2>&- | wc -l"), "0");
}

#[test]
fn what_has_changed_since_is_left_alone_until_it_is_forced() {
    let project = filled("echo a >edited; echo a >touched; echo a >removed");
    let before = snapshot(&project);
    let tasks = "- {lineinfile: {path: 'w/{{ item }}', line: b}, loop: [edited, touched]}
- lineinfile: {path: w/edited, line: c}
- file: {path: w/removed, state: absent}
- file: {path: w/made, state: directory}";
    record(&project, tasks).succeeds();
    project.shell("cd w; cp -p edited ../time; echo mine >>edited; touch -r ../time edited; touch touched made/work; echo new >removed");
    for flags in [&["--check"][..], &[], &[]] {
        let report = project.undo(flags).run().fails().says_times(3, "Left alone:");
        report.says("w/edited)").says("w/removed)").says("w/made)");
    }
    assert_eq!(project.shell("cd w; cat edited touched removed made/work"), "a\nb\nc\nmine\na\nnew");
    project.undo(&["--list"]).run().succeeds().says("partly undone");
    project.undo(&["--force"]).run().succeeds();
    assert_eq!(snapshot(&project), before);
}

#[test]
fn a_file_that_was_made_private_and_then_written_stays_private() {
    let project = filled("echo a >written; echo a >idle");
    record(&project, "- {file: {path: 'w/{{ item }}', mode: '600'}, loop: [written, idle]}").succeeds();
    project.shell("echo secret >>w/written; touch -d tomorrow w/written");
    project.undo(&[]).run().fails().says_times(1, "Left alone:");
    assert_eq!(project.shell("stat -c %a w/written w/idle"), "600\n644");
    project.undo(&["--force"]).run().succeeds();
    assert_eq!(project.shell("stat -c %a w/written"), "644");
}

#[test]
fn a_link_that_was_swapped_in_is_never_followed() {
    let project = filled(
        "mkdir folder victim; echo old >folder/f; echo new >victim/f; echo x >mode; cp mode victim/m; chmod 600 victim/m",
    );
    record(&project, "- copy: {dest: w/folder/f, content: \"new\\n\"}\n- file: {path: w/mode, mode: '600'}").succeeds();
    project.shell("cd w; rm -r folder mode; ln -s victim folder; ln -s victim/m mode");
    let swapped = snapshot(&project);
    project.undo(&[]).run().fails().says_times(2, "Left alone:");
    project.undo(&["--force"]).run().fails().says("has become a link");
    assert_eq!(snapshot(&project), swapped);
}

#[test]
fn the_last_run_is_the_last_that_changed_something() {
    let project = filled("");
    let tasks =
        |name: &str| format!("- copy: {{dest: w/{name}, content: x}}\n- {{command: 'true', changed_when: 1 > 2}}");
    project.undo(&[]).run().succeeds().says("No run is recorded");
    project.tasks(&tasks("plain")).run().succeeds();
    project.tasks(&tasks("a")).args(&["--undoable", "--check"]).run().succeeds();
    assert!(!project.path(".errand-undo").exists());
    record(&project, &tasks("a")).succeeds();
    project.tasks(&tasks("b")).var("errand_undoable", "true").run().succeeds();
    record(&project, &tasks("b")).succeeds().counts("here", "changed=0");
    let ids = run_ids(&project);
    assert_eq!(ids.len(), 2);
    for _ in 0..2 {
        project.undo(&[]).run().succeeds().says(&ids[1]);
        assert_eq!(project.shell("ls w"), "a\nplain");
    }
    project.undo(&["--run", "../nonsense"]).run().exits(1).says("has a record of the run");
    project.undo(&["--run", &ids[0]]).run().succeeds();
    assert_eq!(project.shell("ls w"), "plain");
    project.undo(&["--forget", "--run", &ids[0]]).run().succeeds();
    project.undo(&["--forget", "--check"]).run().succeeds().counts("here", "changed=1");
    assert_eq!(run_ids(&project), ids[1..]);
    project.undo(&["--forget"]).run().succeeds();
    assert!(!project.path(".errand-undo").exists());
}

#[test]
fn tasks_that_cannot_be_reversed_are_named_first() {
    let project = filled("");
    project.write_script("library/own", r#"echo '{"changed": true}' # WANT_JSON"#);
    project.write_script("tool", "true");
    let tasks = "- {name: Migrate, command: 'true'}
- {name: Not needed, command: 'true', args: {creates: /}}
- {name: Bare, raw: 'true'}
- {name: Scripted, script: tool}
- {name: Foreign, own: {}}
- {name: Later, shell: 'true', async: 20, poll: 1}
- copy: {dest: w/f, content: x}";
    record(&project, tasks).succeeds();
    for flags in [&["--check"][..], &[]] {
        let report = project.undo(flags).run().succeeds();
        let named = report.output.find("cannot be reversed:\n  Migrate\n  Bare\n  Scripted\n  Foreign\n  Later\n");
        assert!(named.is_some() && named < report.output.find("item=remove"), "{}", report.output);
    }
}

#[test]
fn a_preview_shows_no_old_secret() {
    let project = filled(
        "for f in open quiet undiffed private vaulted gone hunter2; do echo old-$f >$f; done; chmod 600 private",
    );
    let tasks = "- copy: {dest: w/open, content: new}
- {copy: {dest: w/quiet, content: new}, no_log: true}
- lineinfile: {path: w/quiet, line: more}
- {name: Hush, file: {path: w/hunter2, state: absent}, no_log: true}
- {copy: {dest: w/undiffed, content: new}, diff: false}
- copy: {dest: w/private, content: new, mode: '644'}
- file: {path: w/gone, state: absent}";
    record(&project, tasks).succeeds();
    let preview = project.undo(&["--check", "--diff", "-vvv"]).run().succeeds();
    preview.says("+old-open").says_times(2, "old-").says("for the task 'Hush'").never_says("hunter2");

    project.write("password", "word");
    project.write("secret.yml", "token: swordfish");
    project.errand(&["vault", "encrypt", "--vault-password-file=password", "secret.yml"]).run().succeeds();
    let flags = ["--undoable", "--vault-password-file=password", "-e@secret.yml"];
    project.tasks("- copy: {dest: w/vaulted, content: '{{ token }}'}").args(&flags).run().succeeds();
    project
        .undo(&["--check", "--diff"])
        .run()
        .succeeds()
        .says("may be secret")
        .never_says("old-")
        .never_says("swordfish");
}

#[test]
fn a_change_that_cannot_be_recorded_is_not_made() {
    let project = filled("mkdir tree; head -c 700000 /dev/zero | tee tree/a tree/b >one; cat one one >two");
    let before = snapshot(&project);
    for task in ["- file: {path: w/tree, state: absent}", "- copy: {dest: w/two, content: x}"] {
        project.tasks(task).args(&["--undoable"]).var("errand_undo_limit", "1").run().fails().says("errand_undo_limit");
    }
    for task in ["- file: {path: w/one, state: absent}", "- command: rm w/one"] {
        project.tasks(task).args(&["--undoable"]).mode("shell").run().fails().says("could not be recorded");
    }
    assert_eq!(snapshot(&project), before);
}

#[test]
fn records_expire_and_are_limited_in_number() {
    let project = filled("");
    for _ in 0..13 {
        record(&project, "- tempfile: {path: w}").succeeds();
    }
    let ids = run_ids(&project);
    assert_eq!(ids.len(), 11);
    project.shell(&format!("touch -d '31 days ago' .errand-undo/{}/log", ids[0]));
    project.undo(&["--list"]).run().succeeds().never_says(&ids[0]).says(&ids[1]);
    assert_eq!(run_ids(&project), ids[1..]);
}

#[test]
fn a_record_that_was_cut_short_works_and_a_damaged_one_is_refused() {
    let project = filled("echo old >f");
    let before = snapshot(&project);
    record(&project, "- copy: {dest: w/f, content: new}\n- file: {path: w/d, state: directory, mode: '700'}")
        .succeeds();
    project.shell("cd .errand-undo/*; cp log ../../log; sed -i 's/\"version\":1/\"version\":9/' log");
    project.undo(&[]).run().fails().says("needs a newer errand");
    project.shell("cd .errand-undo/*; sed 's/\"Step\"/Step/' ../../log >log");
    project.undo(&[]).run().fails().says("is damaged");
    project.shell("cd .errand-undo/*; head -c -20 ../../log >log");
    project.undo(&[]).run().succeeds();
    assert_eq!(snapshot(&project), before);
}

#[test]
fn names_for_one_machine_share_a_record() {
    let project = filled("echo start >f");
    project.append("hosts.ini", "second ansible_connection=local\nthird ansible_connection=local\n");
    let before = snapshot(&project);
    record(&project, "- {lineinfile: {path: w/f, line: '{{ inventory_hostname }}{{ item }}'}, loop: [1, 2, 3]}")
        .succeeds();
    project.undo(&[]).run().succeeds();
    assert_eq!(snapshot(&project), before);
}

#[test]
fn an_older_run_does_not_go_back_while_a_host_that_may_have_a_newer_one_cannot_be_asked() {
    let project = filled("true");
    record(&project, "- copy: {content: x, dest: w/first}").succeeds();
    record(&project, "- copy: {content: x, dest: w/second}").succeeds();
    project.append("hosts.ini", "gone ansible_host=127.0.0.1 ansible_port=1\n");
    project.undo(&[]).run().is_unreachable();
    assert_eq!(project.shell("ls w"), "first");
    project.shell(&format!("rm -r .errand-undo/{}", run_ids(&project)[1]));
    project.undo(&[]).run().exits(1).says("may have a newer run");
    assert_eq!(project.shell("ls w"), "first");
}
