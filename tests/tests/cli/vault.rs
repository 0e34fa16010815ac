//! `errand vault` beside the real ansible-vault, on a terminal, and when things go wrong.

use errand_tests::hosts::{Controller, Invocation, eventually, has_prerequisites};

/// With the passwords `old` and `new`, and the vaults `a.yml` and `b.yml` under the first.
fn project() -> Controller {
    let project = crate::project();
    project.shell("echo rhubarb > old; echo custard > new; echo 'a: CANARY' > a.yml; echo 'b: CANARY' > b.yml");
    vault(&project, "encrypt --vault-password-file old a.yml b.yml").run().succeeds();
    project.shell("cp a.yml a.before");
    project
}

fn vault(project: &Controller, words: &str) -> Invocation {
    project.errand(&["vault"]).args(&Vec::from_iter(words.split(' ')))
}

/// The editor is `script`, which notes the file that it is given.
fn edit(project: &Controller, script: &str) -> Invocation {
    project.write_script("editor", &format!("echo \"$1\" > edited\n{script}"));
    vault(project, "edit --vault-password-file old a.yml").env("EDITOR", "./editor")
}

#[track_caller]
fn assert_nothing_lost_or_left(project: &Controller) {
    let edited = std::fs::read_to_string(project.path("edited")).ok();
    let folder = edited.as_deref().and_then(|file| std::path::Path::new(file).parent());
    assert!(eventually(|| folder.is_none_or(|folder| !folder.exists())), "{folder:?} stays");
    assert_eq!(project.shell("cmp a.yml a.before; find . -name '.errand-*'; ! grep -rl CANARY ."), "");
}

#[test]
fn ansible_vault_reads_ours_and_we_read_its() {
    let Some(python) = errand_tests::ansible_python() else { return };
    let project = project();
    let (ours, theirs) =
        (format!("{} vault", errand_tests::errand_binary().display()), python.with_file_name("ansible-vault"));
    let theirs = theirs.display().to_string();
    project.write("bytes", Vec::from_iter((0..=255).cycle().take(4096)));
    for (writer, reader) in [(&ours, &theirs), (&theirs, &ours)] {
        project.shell(&format!(
            "export LANG=C.UTF-8; cp bytes one; cp bytes two; : > empty
             {writer} encrypt --vault-password-file old one empty; {writer} encrypt --vault-id live@new two
             head -n 1 two | grep -q '1.2;AES256;live$'
             {reader} decrypt --vault-id old --vault-id live@new one two empty
             cmp one bytes; cmp two bytes; test ! -s empty"
        ));
    }
}

#[test]
fn an_editor_that_fails_or_dies_changes_nothing() {
    let project = project();
    for (script, report) in [
        ("echo x >> \"$1\"; cp \"$1\" \"$1~\"; exit 3", "exit status: 3"),
        ("kill -9 $$", "SIGKILL"),
        ("rm \"$1\"", "nothing was saved"),
    ] {
        edit(&project, script).run().exits(1).says(report);
        assert_nothing_lost_or_left(&project);
    }
    edit(&project, "").env("EDITOR", "no-such-editor").run().exits(1).says("Unable to start the editor");
    edit(&project, "stat -c %a \"$1\" \"${1%/*}\"").run().succeeds().says("600\n700\n");
    assert_nothing_lost_or_left(&project);
}

#[test]
fn a_signal_during_an_edit_leaves_no_plain_text() {
    let project = project();
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGKILL] {
        let run = edit(&project, "echo x >> \"$1\"; echo editing; exec sleep 60").start();
        run.await_output("editing");
        run.signal(signal);
        assert_ne!(run.finish().code, Some(0));
        assert_nothing_lost_or_left(&project);
    }
}

#[test]
fn an_edit_that_cannot_be_saved_is_kept_encrypted() {
    let project = project();
    let report = edit(&project, "echo mine >> \"$1\"; cp b.yml a.yml").env("ANSIBLE_LOCAL_TEMP", "tmp").run();
    report.exits(1).says("changed while you edited it").says("tmp/errand-edit-");
    let kept = project.shell("cmp a.yml b.yml; find tmp -mindepth 1");
    vault(&project, &format!("view --vault-password-file old {}", kept.trim()))
        .run()
        .succeeds()
        .says("a: CANARY\nmine");
}

#[test]
fn several_files_change_all_or_none() {
    let project = project();
    vault(&project, "rekey --vault-password-file old --new-vault-password-file new b.yml").run().succeeds();
    for action in ["decrypt", "rekey --new-vault-password-file new"] {
        let report = vault(&project, &format!("{action} --vault-password-file old a.yml b.yml")).run();
        report.exits(1).says("'b.yml'").says("No file was changed");
        assert_nothing_lost_or_left(&project);
    }
    vault(&project, "encrypt --vault-id a@absent --vault-id bold new").run().exits(5).says("--encrypt-vault-id");
    vault(&project, "encrypt --vault-id a;b@old new").run().exits(1).says("cannot hold the label");
    assert_eq!(project.shell("cat new").trim(), "custard");
}

#[test]
fn owners_and_links_stay_and_a_full_disk_loses_nothing() {
    if !has_prerequisites(&["unshare"]) {
        return;
    }
    let project = project();
    let rekey =
        format!("{} vault rekey --vault-id old --new-vault-id new link.yml", errand_tests::errand_binary().display());
    project.write_script(
        "full",
        &format!(
            "set -e; mkdir small; mount -t tmpfs -o size=16k small small; cp a.yml small; ln -s small/a.yml link.yml
             chown 123:456 link.yml; chmod 640 link.yml; cat /dev/zero > small/filler || true
             {rekey} || cmp small/a.yml a.before; ls -A small; rm small/filler
             {rekey}; stat -c '%u:%g %a' small/a.yml; readlink link.yml"
        ),
    );
    let report = project.program("unshare".as_ref()).args(&["--mount", "./full"]).run().succeeds();
    report.says("no file was changed: No space left").says("a.yml\nfiller\nRekey successful\n123:456 640\nsmall/a.yml");
}

#[test]
fn encrypt_overwrites_the_plain_file_and_loses_nothing() {
    let project = project();
    project.shell("echo plain > one; ln one two");
    vault(&project, "encrypt --vault-id old one one").run().succeeds();
    vault(&project, "view --vault-id old one two").run().succeeds().says_times(2, "plain");
    assert!(!project.shell("cat one two").contains("plain"));

    project.shell("echo plain > source; ln source twin");
    vault(&project, "encrypt --vault-id old source --output sealed").run().succeeds();
    vault(&project, "encrypt --vault-id old source a.yml").run().exits(1).says("already encrypted");
    assert_eq!(project.shell("cat source twin").trim(), "plain\nplain");
    vault(&project, "encrypt --vault-id old source --output ./source").run().succeeds();
    assert!(project.shell("cat twin").starts_with("$ANSIBLE_VAULT"));
}

#[test]
fn view_shows_inline_values_and_keeps_them_out_of_the_log() {
    let project = project();
    let seal = |words: &str| vault(&project, &format!("encrypt_string {words}")).run().succeeds().output;
    let text = format!(
        "# note\n{}face: 1\nlist:\n  - {}",
        seal("--vault-id old -n pin 00\"42"),
        seal("--vault-id x@new two\nlines")
    );
    for ending in ["\n", "\r\n"] {
        project.write("vars.yml", text.replace('\n', ending));
        let report =
            vault(&project, "view --vault-id old --vault-id new vars.yml").env("ANSIBLE_LOG_PATH", "log").run();
        let expected = "# note\npin: \"00\\\"42\"\nface: 1\nlist:\n  - \"two\\nlines\"\n";
        assert_eq!(report.succeeds().output, expected.replace('\n', ending));
    }
    assert_eq!(project.shell("cat log"), "");
    vault(&project, "view --vault-id old vars.yml")
        .run()
        .exits(1)
        .says("pin: \"00")
        .says("- !vault |")
        .says("vars.yml:11");
}

#[test]
fn a_terminal_gets_prompts_and_a_pager() {
    let project = project();
    for (again, code) in [("plum!", 1), ("plum", 0)] {
        let mut run = vault(&project, "rekey a.yml").start_on_terminal();
        run.answer("Vault password: ", "rhubarb", true);
        run.answer("New Vault password: ", "plum", true);
        run.answer("Confirm New Vault password: ", again, true);
        run.finish().exits(code).never_says("plum");
    }
    let mut run =
        vault(&project, "view --vault-id x@prompt a.yml").env("PAGER", "sed 's/^/paged /'").start_on_terminal();
    run.answer("Vault password (x): ", "plum", true);
    run.finish().succeeds().says("paged a: CANARY");
    let without_pager = vault(&project, "view --vault-id old b.yml").env("PAGER", "no-such-pager");
    without_pager.start_on_terminal().finish().succeeds().says("b: CANARY");

    let mut run = vault(&project, "encrypt_string --vault-id old --prompt --output typed.yml").start_on_terminal();
    run.answer("Variable name", "pin", false);
    run.answer("(hidden):", "1234", true);
    run.finish().succeeds().says("Encryption successful").never_says("1234");
    vault(&project, "view --vault-id old typed.yml").run().says("pin: \"1234\"");
}

#[test]
fn a_value_may_start_with_a_dash_and_no_usage_error_shows_it() {
    let project = project();
    let encrypt = || vault(&project, "encrypt_string --vault-password-file old --output=~/values.yml");
    let values = ["-n", "key", "-----BEGIN KEY-----\nabc", "-n", "plain", "text", "-1.5", "--name", "number"];
    encrypt().args(&values).run().succeeds();
    let shown = project.tasks("- debug: msg={{ [key, plain, number, b] | join('+') }}");
    let shown = shown.args(&["-e", "@values.yml", "--vault-password-file", "old", "-e", "-a=0 b=1"]).run();
    shown.succeeds().says(r"-----BEGIN KEY-----\nabc+text+-1.5+1");
    for value in ["--CANARY", "-CANARY", "--prompt=CANARY", "-p CANARY"] {
        encrypt().args(&[value]).run().exits(2).says("put '--' before").never_says("CANARY").never_says("-C");
    }
    vault(&project, "decrypt --vault-password-file old --output=~/plain a.yml").run().succeeds();
    assert_eq!(project.shell("cat plain"), "a: CANARY");
}
