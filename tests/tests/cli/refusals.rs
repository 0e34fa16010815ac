//! Mistakes that Ansible passes over, and that would give a wrong result.

use crate::project;

#[test]
fn part_of_an_inventory_does_not_pass_for_the_whole() {
    let project = project();
    project.write("more/good.ini", "there ansible_connection=local");
    project.write("more/bad.ini", "[db\n[db:children]\nabsent");
    project.write_script("cloud", "exit 1");
    for source in ["absent.ini", "more", "cloud"] {
        let run = || project.ping().args(&["-i", source]);
        run().run().exits(1).says("any_unparsed_is_failed = false").never_says("TASK");
        run().env("ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED", "false").run().says("WARNING").says("ok: [here]");
    }
}

#[test]
fn a_switch_that_guards_something_must_be_true_or_false() {
    let project = project();
    for (section, key, variable) in [
        ("defaults", "host_key_checking", "ANSIBLE_HOST_KEY_CHECKING"),
        ("ssh_connection", "host_key_checking", "ANSIBLE_SSH_HOST_KEY_CHECKING"),
        ("defaults", "no_log", "ANSIBLE_NO_LOG"),
        ("defaults", "any_errors_fatal", "ANSIBLE_ANY_ERRORS_FATAL"),
        ("privilege_escalation", "become", "ANSIBLE_BECOME"),
        ("galaxy", "ignore_certs", "ANSIBLE_GALAXY_IGNORE"),
    ] {
        for value in ["Ture", "", "''"] {
            project.write("ansible.cfg", format!("[{section}]\n{key} = {value}\n"));
            project.ping().run().exits(5).says("must be true or false").says("ansible.cfg:2").never_says("TASK");
            project.write("ansible.cfg", "");
            project.ping().env(variable, value).run().exits(5).says(variable).never_says("TASK");
        }
    }
    project.write("ansible.cfg", "[defaults]\nno_log = True # always\n");
    project.ping().run().exits(5).says("starts a comment only on a line of its own");
}

#[test]
fn a_folder_without_variables_hides_no_file() {
    let project = project();
    project.shell("mkdir -p group_vars/near host_vars/here/empty; touch host_vars/here/.gitkeep");
    project.write("group_vars/near.yml", "a: 1");
    project.write("host_vars/here.yaml", "b: 2");
    project.tasks("- debug: msg=<{{ a }}{{ b }}>").run().succeeds().says("<12>");
}

#[test]
fn a_limit_without_a_name_matches_no_host() {
    for limit in [",", " ", ":", ", ,"] {
        project().ping().args(&["--limit", limit]).run().exits(1).says("no hosts to target");
    }
}

#[test]
fn no_part_of_an_extra_variable_or_an_environment_is_lost() {
    let project = project();
    for extra in ["motd=two words", "production.yml"] {
        project.ping().args(&["-e", extra]).run().exits(5).says("is not key=value").never_says("TASK");
    }
    project.tasks("- {command: touch ran, environment: [STAGE=test]}").run().fails().says("must be a mapping");
    assert!(!project.path("ran").exists());
}

#[test]
fn a_label_that_fails_does_not_show_the_item() {
    let task = "- {ping: , loop: [{name: a, key: '{{ word }}'}], loop_control: {label: '{{ item.nmae }}'}}";
    project().tasks(task).var("word", "CANARY").run().succeeds().says("(item={{ item.nmae }})").never_says("CANARY");
}

#[test]
fn a_template_that_uses_an_absent_extension_fails() {
    let project = project();
    let run = project
        .tasks("- debug: msg='{% trans %}a{% endtrans %}'")
        .env("ANSIBLE_JINJA2_EXTENSIONS", "jinja2.ext.i18n")
        .run();
    run.fails().says("jinja2.ext.i18n").says("trans");
}

#[test]
fn a_list_is_not_taken_for_a_name_or_a_pattern() {
    for task in ["group_by: {key: [x, y]}", "include_vars: {dir: ., files_matching: [b.json]}"] {
        crate::project()
            .tasks(&format!("- {task}"))
            .run()
            .fails()
            .says("is of type list and we were unable to convert");
    }
}
