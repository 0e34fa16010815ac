//! Which ansible.cfg counts, what errand says of settings that it lacks, and `errand config`.

use serde_json::Value;

use crate::project;

#[test]
fn a_file_in_a_world_writable_folder_is_ignored_with_a_warning() {
    let project = project();
    project.write("ansible.cfg", "[defaults]\nforks = 3\n");
    project.shell("chmod o+w .");
    project.errand(&["config", "dump"]).run().succeeds().says("world writable").says("DEFAULT_FORKS(default) = 5");
    let named = project.errand(&["config", "dump"]).env("ANSIBLE_CONFIG", ".").run();
    named.succeeds().never_says("[WARNING]").says("ansible.cfg) = 3");
}

#[test]
fn the_file_in_etc_comes_last() {
    if !errand_tests::hosts::has_prerequisites(&["unshare"]) {
        return;
    }
    let project = project();
    let version = format!("{} --version | grep 'config file'", errand_tests::errand_binary().display());
    let script = format!(
        "mount -t tmpfs etc /etc; mkdir /etc/ansible; : > /etc/ansible/ansible.cfg; {version}; : > .ansible.cfg; {version}"
    );
    let report = project.program("unshare".as_ref()).args(&["--mount", "sh", "-ec", &script]).run();
    report.succeeds().says_times(1, "= /etc/ansible/ansible.cfg").says_times(1, "/.ansible.cfg");
}

#[test]
fn only_a_setting_that_could_change_a_run_gets_a_warning() {
    let project = project();
    let quiet =
        "[defaults]\nnocows = perhaps\nkeep_remote_files = no\n[ssh_connection]\nscp_executable = scp\n[mine]\na = 1\n";
    project.write("ansible.cfg", quiet);
    project
        .ping()
        .env("ANSIBLE_OF_MY_SCRIPT", "1")
        .env("ANSIBLE_DEBUG", "false")
        .run()
        .succeeds()
        .never_says("WARNING");
    project.write(
        "ansible.cfg",
        "[defaults]\nkeep_remote_files = yes\nforkz = 1\n[selinux]\nspecial_context_filesystems = nfs\n",
    );
    let report = project.ping().env("ANSIBLE_SSH_AGENT", "auto").run().succeeds();
    report
        .says_times(4, "does not have the setting")
        .says("ansible.cfg:2")
        .says("Did you mean 'forks'?")
        .says("ANSIBLE_SSH_AGENT");
    project.errand(&["config", "validate"]).run().exits(1).says("unknown key 'forkz'");
    project
        .errand(&["config", "validate", "-f", "env"])
        .env("ANSIBLE_FROKS", "1")
        .run()
        .exits(1)
        .says("'ANSIBLE_FORKS'?");
}

/// Each variable and `section.key` in what `config list` gives.
fn names(listed: &Value) -> Vec<String> {
    let items = |key: &str| listed[key].as_array().cloned().unwrap_or_default();
    let mut found: Vec<_> = items("env").iter().map(|variable| variable["name"].to_string()).collect();
    found.extend(items("ini").iter().map(|entry| format!("{}.{}", entry["section"], entry["key"])));
    found.extend(listed.as_object().into_iter().flatten().flat_map(|(_, inner)| names(inner)));
    found
}

#[test]
fn every_setting_of_ansible_is_accounted_for() {
    let Some(python) = errand_tests::ansible_python() else { return };
    let project = project();
    let list = |program: String| -> Value {
        serde_json::from_str(&project.shell(&format!("LANG=C.UTF-8 {program} list -t all -f json 2>/dev/null")))
            .unwrap()
    };
    let ours = names(&list(format!("{} config", errand_tests::errand_binary().display())));
    let mut theirs = list(python.with_file_name("ansible-config").display().to_string());
    for (kind, plugin) in [
        ("CONNECTION", "psrp"),
        ("CONNECTION", "winrm"),
        ("BECOME", "runas"),
        ("SHELL", "powershell"),
        ("SHELL", "cmd"),
    ] {
        theirs["PLUGINS"][kind][plugin].take();
    }
    let mut missing = names(&theirs);
    assert!(missing.len() > 400);
    missing.retain(|name| !ours.contains(name) && !name.starts_with("\"_") && name != "\"NO_COLOR\"");
    assert_eq!(missing, [""; 0]);
}

#[test]
fn what_init_prints_changes_no_setting() {
    let project = project();
    let values = || {
        let dump = project.errand(&["config", "dump", "-t", "all"]).env("ANSIBLE_DEPRECATION_WARNINGS", "false");
        let dump = dump.run().succeeds().never_says("WARNING]").output;
        let value = |line: &str| Some(format!("{} {}", line.split_once('(')?.0, line.split_once(") = ")?.1));
        Vec::from_iter(dump.lines().filter(|line| !line.starts_with("CONFIG_FILE")).filter_map(value))
    };
    let before = values();
    project.write(
        "ansible.cfg",
        project.errand(&["config", "init", "-t", "all"]).run().succeeds().says("\nforks=5\n").output,
    );
    assert_eq!(Vec::from_iter(values().into_iter().filter(|line| !before.contains(line))), [""; 0]);
    project.errand(&["config", "validate"]).run().succeeds();
    project.errand(&["config", "list"]).run().succeeds().says("description: The port to connect to.");
    project.errand(&["config", "dump", "-t", "errand"]).run().says("\nexec_mode(").never_says("FORKS");
    project.errand(&["config", "init", "-f", "env", "--disabled"]).run().says("\n#ANSIBLE_FORKS=5\n");
    project.errand(&["config", "init", "-f", "vars", "-t", "become", "su"]).run().says("\nansible_su_exe: \"su\"\n");
}

#[test]
fn a_dump_shows_no_password() {
    let project = project();
    project.write("ansible.cfg", "[galaxy]\nserver_list = own\n[galaxy_server.own]\ntoken = CANARY\n");
    let dump =
        project.errand(&["config", "dump", "-t", "all", "--only-changed"]).env("ANSIBLE_BECOME_PASS", "CANARY").run();
    dump.succeeds().says_times(2, "<hidden>").never_says("CANARY");
}

#[test]
fn the_file_is_read_by_ansible_s_rules() {
    let project = project();
    let text = b"[DEFAULT]\r\nforks = 9\ntimeout = 3\nbecome_user = bob\n# caf\xe9\n[defaults]\ntimeout = 4 ; \xe9\n\
        host_key_checking = True # lab\nroles_path = ~root/roles\n";
    project.write("ansible.cfg", text);
    let dump = project.errand(&["config", "dump"]).run().succeeds().says_times(2, "[WARNING]");
    let dump =
        dump.says("errand reads as true and Ansible as false").says("'become_user' in [DEFAULT] is a setting of no");
    let value = |name: &str| dump.output.lines().find(|line| line.starts_with(name))?.split_once(") = ");
    for (name, expected) in [
        ("DEFAULT_FORKS(", "9"),
        ("DEFAULT_TIMEOUT(", "4"),
        ("DEFAULT_BECOME_USER(", "root"),
        ("HOST_KEY_CHECKING(", "True"),
        ("DEFAULT_ROLES_PATH(", &project.shell("printf \"['%s']\" $(echo ~root/roles)")),
        ("CACHE_PLUGIN_PREFIX(", "ansible_facts"),
        ("DEFAULT_BECOME_FLAGS(", ""),
        ("DEFAULT_MANAGED_STR(", "Ansible managed"),
    ] {
        assert_eq!(value(name).unwrap().1, expected, "{name}");
    }
    project.write("ansible.cfg", "[DEFAULT]\r\nforks = 9\r\n[defaults]\r\n");
    project.errand(&["config", "validate"]).run().succeeds().never_says("WARNING");
    project.shell(&format!("{} config view > shown", errand_tests::errand_binary().display()));
    assert_eq!(project.shell("tr '\\r' R < shown | head -n 2"), "[DEFAULT]\nforks = 9");
}

#[test]
fn flags_for_scp_and_sftp_get_a_warning() {
    let report = project().ping().args(&["--scp-extra-args", "-l 100", "--sftp-extra-args=-q"]).run();
    report.succeeds().says_times(2, "errand uses neither scp nor sftp");
}
