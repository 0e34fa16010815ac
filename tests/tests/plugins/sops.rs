//! The vars plugin `community.sops.sops`, with the real sops and age.

use errand_tests::cache_folder;
use errand_tests::hosts::{Invocation, skip};

use crate::Project;

const SECRET: &str = "Hidden-Word-7";

/// With an encrypted file for all hosts, and one for `two` under a key that the project lacks.
fn project() -> Option<Project> {
    let tools = cache_folder().join("sops/bin");
    if !tools.join("sops").exists() {
        skip("sops is not installed");
        return None;
    }
    let project = Project::new()?;
    project.files.write("ansible.cfg", "[defaults]\nvars_plugins_enabled = host_group_vars, community.sops.sops\n");
    project.files.write("group_vars/all.yml", "word: placeholder\nuser: deploy\n");
    let secrets = format!("word: {SECRET}\npin: 480213\nlogin: {{url: '{{{{ user }}}}:{{{{ word }}}}'}}\n");
    project.files.write("group_vars/all.sops.yml", secrets);
    project.files.write("host_vars/two.sops.yml", "word: another\n");
    project.files.shell(&format!(
        "mkdir bin; ln -s {tools}/sops {tools}/age-keygen bin; bin/age-keygen -o key 2>&1; bin/age-keygen -o other 2>&1
         bin/sops encrypt --in-place --age $(bin/age-keygen -y key) group_vars/all.sops.yml
         bin/sops encrypt --in-place --age $(bin/age-keygen -y other) host_vars/two.sops.yml",
        tools = tools.display()
    ));
    Some(project)
}

fn with_key(command: Invocation) -> Invocation {
    command.env("SOPS_AGE_KEY_FILE", "key").env("SOPS_DISABLE_VERSION_CHECK", "1")
}

#[test]
fn what_sops_decrypts_is_used_and_hidden_like_vault_text() {
    let Some(project) = project() else { return };
    let tasks = "- copy: {content: '{{ login.url }} {{ pin + 1 }}', dest: ./written, mode: '0600'}\n\
                 - command: echo {{ word }} {{ pin }}\n\
                 - name: As {{ word }}\n  fail: {msg: '{{ word | upper }} {{ item }}'}\n  loop: ['{{ login }}']";
    let run = with_key(project.tasks(tasks)).args(&["-l", "one", "-v", "--diff", "--explain", "pin"]);
    run.run().fails().says("********").never_says(SECRET).never_says(&SECRET.to_uppercase()).never_says("480213");
    assert_eq!(project.files.shell("cat written"), format!("deploy:{SECRET} 480214"));
    let listing = project.on_core(project.files.errand(&["inventory", "-i", "hosts.ini", "--host", "one"]));
    with_key(listing).run().succeeds().says(SECRET);
}

#[test]
fn a_file_that_sops_cannot_decrypt_stops_every_host() {
    let Some(project) = project() else { return };
    let report = with_key(project.tasks("- debug:")).run().exits(1);
    report.says("vars plugin 'community.sops.sops' failed").says("two.sops.yml").never_says("TASK");
}
