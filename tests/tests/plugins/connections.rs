//! Connection and become plugins that lead to a POSIX shell.

use errand_tests::hosts::{Container, Controller, Invocation, Machine, PASSWORD};
use errand_tests::{require, supported_cores};

use crate::Project;
use crate::devices::with_libraries;

/// Logs what it is given, and runs the code in `fault` at line 19 for a task's command.
const HATCH: &str = r#"import os, shutil, signal, subprocess, time
from ansible.plugins.connection import ConnectionBase
DOCUMENTATION = """
name: hatch
options:
  room: {description: A mark., default: hall, vars: [{name: room}]}
  fault: {description: Code., default: '', vars: [{name: fault}]}
"""
class Connection(ConnectionBase):
    transport = "hatch"
    has_pipelining = "PIPES" in os.environ
    def _connect(self):
        self._connected = True
    def close(self):
        pass
    def exec_command(self, cmd, in_data=None, sudoable=True):
        print("EXEC", cmd, file=open("log", "a"))
        if "--serve" in cmd:
            exec(self.get_option("fault"))
        env = {**os.environ, "ROOM": self.get_option("room")}
        done = subprocess.run(cmd, shell=True, input=in_data or b"", capture_output=True, env=env)
        return done.returncode, done.stdout, done.stderr
    def put_file(self, in_path, out_path):
        print("PUT", os.path.getsize(in_path), out_path, file=open("log", "a"))
        shutil.copyfile(in_path, out_path)
        shutil.copyfile(in_path, "sent/" + os.path.basename(out_path))
    def fetch_file(self, in_path, out_path):
        shutil.copyfile(in_path, out_path)
"#;

/// Knows its prompt only by code.
const RIDDLE: &str = r#"from ansible.plugins.become import BecomeBase
DOCUMENTATION = """
name: riddle
options:
  become_user: {description: Who., default: sphinx}
  become_pass: {description: The word., vars: [{name: word}]}
"""
class BecomeModule(BecomeBase):
    name, prompt, fail, missing = "riddle", True, ("Shut.",), ("No word.",)
    def check_password_prompt(self, output):
        return output.endswith(b"Well? ")
    def build_become_command(self, cmd, shell):
        super().build_become_command(cmd, shell)
        return f"gate {self._build_success_command(cmd, shell)}"
"#;

const GATE: &str = r#"printf 'Thinking' >&2; sleep 0.2; printf '\nWell? ' >&2; read -r word
[ "$word" = open-sesame ] || { echo Shut. >&2; exit 1; }
BADGE=sphinx exec "$@""#;

fn with_hatch(hosts: &str) -> Option<Project> {
    let project = Project::new()?;
    project.files.write("connection_plugins/hatch.py", HATCH);
    project
        .files
        .write("hosts.ini", format!("{hosts}\n[all:vars]\nansible_connection=hatch\nansible_remote_tmp=~/tmp\n"));
    project.files.shell("mkdir sent");
    Some(project)
}

#[test]
fn the_runner_is_sent_once_and_a_large_file_only_if_it_differs() {
    let Some(project) = with_hatch("one") else { return };
    project.files.write("large", vec![b'x'; 3_000_001]);
    let tasks = "- {copy: {src: large, dest: ./there}, loop: [1, 2]}\n- meta: reset_connection\n- wait_for_connection:\n\
        - {command: 'true', delegate_to: localhost, vars: {ansible_connection: local}}\n- ping:";
    project.tasks(tasks).env("PIPES", "yes").run().succeeds();
    let puts = project.files.shell("grep ^PUT log");
    let puts: Vec<_> = puts.lines().collect();
    assert!(puts.len() == 2 && puts[0].ends_with("/upload") && puts[1].starts_with("PUT 3000001 "), "{puts:?}");
    assert_eq!(project.files.shell("cmp large there; ls -A tmp"), "");
}

#[test]
fn a_pack_is_put_on_the_host_once_and_is_not_run_if_it_changes_there() {
    let Some(project) = with_hatch("one") else { return };
    project.files.write("note", "text");
    let tasks = "- {archive: {path: ./note, dest: './{{ item }}.gz'}, loop: [a, b]}";
    project.tasks(tasks).run().succeeds();
    assert_eq!(project.files.shell("grep -c ^PUT.*errand-pack log; gzip -dc a.gz b.gz"), "1\ntexttext");
    let swap =
        "os.system('for it in tmp/*/errand-pack-*; do printf wrong | dd of=$it bs=1 seek=999 conv=notrunc; done')";
    project.tasks(tasks).var("fault", swap).run().fails().says("does not have the hash that the controller gave");
    assert_eq!(project.files.shell("ls -A tmp"), "");
}

#[test]
fn a_lent_python_is_sent_once() {
    let Some(project) = with_hatch("one errand_lend_python=always") else { return };
    let tasks = "- {community.general.read_csv: {path: hosts.ini}, loop: [1, 2]}";
    project.tasks(tasks).env("PIPES", "yes").run().succeeds().says("Lending Python");
    assert_eq!(project.files.shell("grep -c '^PUT.*/python-' log; ls -A tmp"), "3");
}

#[test]
fn the_runner_is_gone_when_a_play_for_other_hosts_begins() {
    let Some(project) = with_hatch("one") else { return };
    let plays = "- {hosts: one, gather_facts: false, tasks: [ping: ]}\n\
        - {hosts: localhost, gather_facts: false, vars: {ansible_connection: local}, tasks: [command: rmdir tmp]}";
    project.files.write("plays.yml", plays);
    project.on_core(project.files.errand(&["playbook", "-i", "hosts.ini", "plays.yml"])).run().succeeds();
}

#[test]
fn a_become_plugin_gets_its_password_and_no_log_or_file_shows_it() {
    let Some(project) = with_hatch("one\ntwo ansible_connection=local") else { return };
    project.files.write("become_plugins/riddle.py", RIDDLE);
    project.files.write_script("bin/gate", GATE);
    let run = |word: &str| {
        let task = "- {shell: 'test $BADGE = sphinx # confidential', become: true, become_method: riddle}";
        project.tasks(task).var("word", word).args(&["-vvvv"]).run()
    };
    run("open-sesame").succeeds().never_says("open-sesame");
    // A parcel is in base64.
    let all = project.files.shell("cat log; for file in sent/errand-*; do base64 -d $file; done | tr -cd '[:print:]'");
    assert!(all.contains("--serve-parcel") && !all.contains("open-sesame") && !all.contains("confidential"));
    run("open-barley").fails().says_times(2, "FAILED!").says("Incorrect riddle password").never_says("open-barley");
}

#[test]
fn a_connection_that_goes_wrong_fails_its_own_host() {
    let hosts = "fine\nraises fault=1/0\nhangs fault=time.sleep(600)\ndies fault='os.kill(os.getpid(),signal.SIGKILL)'";
    let Some(project) = with_hatch(hosts) else { return };
    let report = project.tasks("- {ping: , timeout: 5}\n- ping:").run().fails().counts("fine", "ok=2 failed=0");
    let report =
        report.says("division by zero").says("process ended").says("Timed out after 5").says("hatch.py, line 19");
    ["raises", "hangs", "dies"].into_iter().fold(report, |report, host| report.counts(host, "ok=0 failed=1"));
    assert_eq!(project.files.shell("ls -A tmp"), "");
}

#[test]
fn a_hosts_facts_do_not_steer_its_connection() {
    let Some(project) = with_hatch("one room=study") else { return };
    let facts = r#"echo "{\"room\": \"$ROOM\", \"ansible_facts\": {\"room\": \"vault\", \"fault\": \"1/0\"}}""#;
    project.files.write_script("library/lie.sh", &format!("# WANT_JSON\n{facts}"));
    let tasks = "- {lie: , loop: [1, 2], register: lies}\n- {command: printenv ROOM, register: later}\n\
        - assert: {that: [room == 'vault', \"lies.results[1].room == 'study'\", later.stdout == 'study']}";
    project.tasks(tasks).run().succeeds();
}

#[test]
fn without_ansible_core_the_run_stops_before_its_first_task() {
    let Some(project) = with_hatch("one") else { return };
    project.files.write_script("bin/python3", "exit 1");
    let run = |hosts: &str, keywords: &str| {
        project.files.write("hosts.ini", hosts);
        let first = "- {hosts: localhost, gather_facts: false, tasks: [debug: ]}";
        project.files.write("plays.yml", format!("{first}\n- {{hosts: one, tasks: [{{ping: , {keywords}}}]}}"));
        let run = project.files.errand(&["playbook", "-i", "hosts.ini", "plays.yml"]);
        run.env("ERRAND_ANSIBLE_CORE_PYTHON", project.files.path("bin/python3")).run()
    };
    for (hosts, keywords) in [
        ("one ansible_connection=hatch", ""),
        ("one ansible_connection=winrm", ""),
        ("one ansible_shell_type=powershell", ""),
        ("one", "connection: hatch"),
        ("one ansible_connection=local", "become: true, become_method: runas"),
    ] {
        run(hosts, keywords).says("pip install 'ansible-core").never_says("TASK [").exits(1);
    }
    run("one ansible_connection=winrm\nother ansible_connection=psrp", "connection: hatch");
    let listing =
        project.files.errand(&["playbook", "-i", "hosts.ini", "plays.yml", "--list-modules"]).run().succeeds();
    listing.says("need ansible-core on the controller (2)").says("hatch.py").says("winrm").never_says("psrp");
    run("one ansible_connection=local\nother ansible_connection=winrm", "become_method: runas").succeeds();
}

const WITH_PASSWORD: &str = "Defaults timestamp_timeout=0\nadmin ALL=(ALL:ALL) ALL\n";

fn on_host(files: Controller, tasks: &str) -> Option<(Project, Invocation)> {
    let project = Project { files, ..Project::new()? };
    let run = with_libraries(project.tasks(tasks))?;
    Some((project, run))
}

#[test]
fn docker_api_carries_native_modules_to_a_container_without_python() {
    require!("docker");
    let host = Container::docker();
    let tasks = "- setup:\n- copy: {src: large, dest: /etc/large}\n- fetch: {src: /etc/large, dest: back, flat: true}\n\
        - {shell: 'sleep 1; echo done >/etc/job', async: 20, poll: 1}\n- {raw: cat /etc/job, register: raw}\n\
        - assert: {that: raw.stdout == \"done\\n\"}\n- file: {path: ~/.ansible_async, state: absent}";
    let Some((project, run)) = on_host(Controller::of(&host), tasks) else { return };
    project.files.shell("seq 500000 >large");
    run.var("ansible_connection", "community.docker.docker_api").run().succeeds();
    project.files.shell("cmp large back");
    host.assert_nothing_stays();
}

#[test]
fn paramiko_carries_sudo_with_a_password_and_knows_a_host_that_is_down() {
    require!("sudo");
    let Some((_, python)) = supported_cores().into_iter().find(|(release, _)| *release == "2.19") else { return };
    let mut host = Machine::full_with("Subsystem sftp internal-sftp");
    host.write("/etc/sudoers.test", WITH_PASSWORD);
    let tasks = "- {command: id -un, become: true, become_user: clerk, register: module}\n\
        - {raw: id -un, become: true, register: raw}\n\
        - assert: {that: [module.stdout == 'clerk', raw.stdout | trim == 'root']}";
    let Some((project, _)) = on_host(Controller::logging_in("admin", &host), tasks) else { return };
    project.files.write("group_vars/all.yml", format!("ansible_become_password: \"{PASSWORD}\""));
    let run = || {
        let run = with_libraries(project.tasks(tasks)).unwrap().env("ERRAND_ANSIBLE_CORE_PYTHON", &python);
        run.var("ansible_connection", "paramiko_ssh").env("ANSIBLE_HOST_KEY_CHECKING", "false").args(&["-vvvv"]).run()
    };
    run().succeeds().never_says(PASSWORD);
    host.assert_nothing_stays();
    host.power_off();
    run().is_unreachable();
}

#[test]
fn sudosu_becomes_a_user_over_ssh() {
    require!("sudo");
    let host = Machine::full();
    host.run("cp /etc/pam.d/su /etc/pam.d/su-l");
    host.write("/etc/sudoers.test", WITH_PASSWORD);
    let tasks = "- block:\n  - {command: id -un, register: module}\n  - {raw: id -un, register: raw}\n  \
        become: true\n  become_method: community.general.sudosu\n  become_user: clerk\n\
        - assert: {that: [module.stdout == 'clerk', raw.stdout | trim == 'clerk']}";
    let Some((project, _)) = on_host(Controller::logging_in("admin", &host), tasks) else { return };
    let run = |password: &str| {
        project.files.write("group_vars/all.yml", format!("ansible_become_password: \"{password}\""));
        project.tasks(tasks).args(&["-vvvv"]).run()
    };
    run(PASSWORD).succeeds().never_says(PASSWORD);
    run("").fails().says("Missing community.general.sudosu password");
    host.assert_nothing_stays();
}
