//! `--explain`.

use crate::project;

#[test]
fn a_host_shows_each_winner_and_what_it_overrides() {
    let project = project();
    project.append("hosts.ini", "[near:vars]\nport=1\n");
    project.write("group_vars/all.yml", "url: http://x:{{ port }}\nport: 2\n");
    project.write("host_vars/here.yml", "\n\nport: 3\n");
    let report = project.errand(&["inventory", "-i", "hosts.ini", "--host", "here", "--explain"]).run().succeeds();
    let text = report.output.replace(&format!("{}/", project.path("x").parent().unwrap().display()), "");
    let expected = "\
port = 3
  from      host_vars 'here' at host_vars/here.yml:3
  overrides group_vars 'all' at group_vars/all.yml:2: 2
  overrides inventory group 'near' at hosts.ini:4: 1
url = \"http://x:3\"
  from      group_vars 'all' at group_vars/all.yml:1: \"http://x:{{ port }}\"
";
    assert!(text.ends_with(expected), "{text}");
}

#[test]
fn a_playbook_explains_a_variable_only_where_its_origin_changes() {
    let project = project();
    project.write("roles/web/defaults/main.yml", "port: 80\n");
    project.write("roles/web/tasks/main.yml", "- ping:\n- ping:\n");
    let tasks = "- import_role: {name: web}\n- set_fact: {port: 81}\n- ping:\n- ping:";
    let report = project.tasks(tasks).args(&["--explain", "port"]).run().succeeds().says_times(2, "explain: [here]");
    report
        .says("port = 80\n  from      role defaults 'web' at ")
        .says("port = 81\n  from      set_fact or register at ");
    let report = project.tasks(tasks).args(&["--explain", "port", "-e", "port=82"]).run().succeeds();
    report.says_times(1, "explain: [here]").says("from      extra vars");
}

#[test]
fn nothing_from_the_vault_is_shown() {
    let project = project();
    let seal = |name: &str, plain: &str| {
        let task = format!("- copy: {{content: \"{{{{ '{plain}' | vault('jam') }}}}\", dest: ./{name}}}");
        project.tasks(&task).run().succeeds();
        std::fs::read_to_string(project.path(name)).unwrap()
    };
    let (file, inline) = (seal("file", "{word: CANARY, pin: 48213, both: [48213]}"), seal("inline", "CANARY"));
    project.write("group_vars/all.yml", file);
    let derived = "shout: '{{ word | upper }}!'\nnext: '{{ pin + 0 }}'\npin: 1\n";
    project.write("group_vars/near.yml", derived.replace("pin: 1\n", ""));
    project.write("host_vars/here.yml", format!("word: plain\ntoken: !vault |\n  {}", inline.replace('\n', "\n  ")));
    project.write("pass", "jam");
    let arguments = ["inventory", "-i", "hosts.ini", "--host", "here", "--explain", "--vault-password-file", "pass"];
    let report = project.errand(&arguments).run().succeeds().says("pin = <vaulted>").says("token = <vaulted>");
    report.never_says("CANARY").never_says("48213").never_says("ANSIBLE_VAULT");
}

#[test]
fn what_a_task_learns_from_a_secret_stays_hidden() {
    let project = project();
    project.tasks("- copy: {content: \"{{ '{pin: 48213}' | vault('jam') }}\", dest: ./sealed.yml}").run().succeeds();
    project.write("pass", "jam");
    let tasks = "\
- set_fact: {number: '{{ pin }}'}
- {command: 'echo {{ number }}', register: said}
- {set_fact: {quiet: \"{{ 'CAN' ~ 'ARY' }}\"}, no_log: true}
- ping:";
    let secrets = ["-e", "@sealed.yml", "--vault-password-file", "pass"];
    let names = ["--explain", "number", "--explain", "said", "--explain", "quiet"];
    let report = project.tasks(tasks).args(&secrets).args(&names).run().succeeds().says_times(3, "= <vaulted>");
    report.never_says("48213").never_says("CANARY");
}
