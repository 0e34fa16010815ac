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
fn what_its_lookup_and_its_filter_decrypt_is_hidden_too() {
    let Some(project) = project() else { return };
    project.files.write("ansible.cfg", "");
    let file = "'group_vars/all.sops.yml'";
    for text in
        [format!("lookup('community.sops.sops', {file})"), format!("lookup('file', {file}) | community.sops.decrypt")]
    {
        let tasks = format!("- shell: echo {{{{ ({text} | from_yaml).word }}}} | tee written");
        with_key(project.tasks(&tasks)).args(&["-l", "one", "-v"]).run().succeeds().says("********").never_says(SECRET);
        assert_eq!(project.files.shell("cat written; rm written"), SECRET);
    }
}

#[test]
fn what_its_action_loads_is_hidden_too() {
    let Some(project) = project() else { return };
    project.files.write("ansible.cfg", "");
    let tasks =
        "- community.sops.load_vars: {file: group_vars/all.sops.yml}\n- shell: echo {{ word }} {{ pin }} | tee written";
    with_key(project.tasks(tasks)).args(&["-l", "one", "-v"]).run().succeeds().never_says("480213").never_says(SECRET);
    assert_eq!(project.files.shell("cat written"), format!("{SECRET} 480213"));
}

#[test]
fn a_file_that_a_task_encrypts_counts_for_the_next() {
    let Some(project) = project() else { return };
    project.files.shell("mv host_vars unused");
    let tasks = "- assert: {that: \"word != 'newer'\"}\n\
                 - shell: 'mkdir host_vars; echo word: newer >host_vars/one.sops.yml; \
                   sops encrypt --in-place --age $(age-keygen -y key) host_vars/one.sops.yml'\n\
                 - assert: {that: \"word == 'newer'\"}";
    with_key(project.tasks(tasks)).args(&["-l", "one"]).run().succeeds().counts("one", "ok=3");
}

#[test]
fn a_file_that_sops_cannot_decrypt_stops_every_host() {
    let Some(project) = project() else { return };
    let report = with_key(project.tasks("- debug:")).run().exits(1);
    report.says("vars plugin 'community.sops.sops' failed").says("two.sops.yml").never_says("TASK");
}
