//! Action plugins, where errand differs from Ansible or a case cannot show it.

use errand_tests::hosts::{Machine, PASSWORD};
use errand_tests::require;

use crate::Project;

/// Adds an action that is a built-in one under the name `my_NAME`.
fn extend(project: &Project, name: &str) {
    let source =
        format!("from ansible.plugins.action.{name} import ActionModule as Base\nclass ActionModule(Base): pass\n");
    project.files.write(&format!("action_plugins/my_{name}.py"), source);
}

/// Line 6 does what the task's `code` says.
pub const DOES: &str = "import os, time
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        result = {}
        exec(self._task.args['code'])
        return result
";

const MOVES_FILES: &str = "\
- {my_template: {src: motd.j2, dest: /tmp/motd}, register: first}
- {my_template: {src: motd.j2, dest: /tmp/motd}, register: second}
- {my_fetch: {src: /tmp/motd, dest: back, flat: true}}
- {my_command: {cmd: id -un}, async: 20, poll: 1, register: who}
- {does: {code: \"result.update(self._low_level_execute_command('id -un; cat', in_data=b'x\\\\ny'))\"}, register: raw}
- file: {path: /tmp/motd, state: absent}
- assert:
    that:
      - first is changed and second is not changed and first.owner == expected and who.stdout == expected
      - raw.stdout_lines == [expected, 'x', 'y'] and lookup('file', 'back') == 'on web'";

fn moves_files(machine: &Machine, variables: &str) {
    let Some(project) = Project::new() else { return };
    ["template", "fetch", "command"].into_iter().for_each(|name| extend(&project, name));
    project.files.write("action_plugins/does.py", DOES);
    project.files.write("motd.j2", "on {{ inventory_hostname }}\n");
    project.files.write("hosts.ini", "");
    project.files.add("web", machine, variables);
    project.tasks(MOVES_FILES).var("expected", "root").var("ansible_become_password", PASSWORD).run().succeeds();
    assert_eq!(machine.run("find /root/.ansible/tmp /home/*/.ansible/tmp -mindepth 1 2>/dev/null; true"), "");
}

#[test]
fn built_in_actions_work_over_ssh_without_python_on_the_host() {
    require!("sshd");
    moves_files(&Machine::busybox(), "");
}

#[test]
fn built_in_actions_work_through_sudo() {
    require!("sudo");
    let machine = Machine::full();
    machine.write("/etc/sudoers.test", "admin ALL=(ALL) ALL\n");
    moves_files(&machine, "ansible_user=admin ansible_become=true");
}

#[test]
fn an_action_that_goes_wrong_fails_its_host_and_leaves_no_files() {
    let Some(project) = Project::new() else { return };
    project.files.write("action_plugins/does.py", DOES);
    let faults =
        [("1 / 0", "division by zero"), ("os._exit(0)", "process ended"), ("time.sleep(600)", "Timed out after 2")];
    let task = |(code, _): &(&str, &str)| {
        let code = format!("self._make_tmp_path(); task_vars['inventory_hostname'] == 'one' and {code}");
        format!("- {{does: {{code: \"{code}\"}}, timeout: 2, ignore_errors: true}}\n")
    };
    let report = project.tasks(&faults.iter().map(task).collect::<String>()).run().succeeds();
    let report = report.counts("one", "ok=3 ignored=3").counts("two", "ok=3 ignored=0");
    for ((_, said), task) in faults.iter().zip(report.output.split("TASK [").skip(1)) {
        assert!(task.contains(said) && task.contains("action_plugins/does.py, line 6"), "{task}");
    }
    assert_eq!(project.files.shell("find .ansible/tmp -mindepth 1"), "");
}

#[test]
fn a_lost_host_is_unreachable_and_an_action_may_catch_that() {
    let Some(project) = Project::new() else { return };
    project.files.write("action_plugins/does.py", DOES);
    project.files.write("hosts.ini", "gone ansible_connection=podman ansible_podman_executable=/bin/false\n");
    let tasks = "- {does: {code: \"try: self._execute_module('ping', {})\\nexcept Exception as e: result['caught'] = type(e).__name__\"}, register: tried}\n\
        - assert: {that: tried.caught == 'AnsibleConnectionFailure'}\n\
        - does: {code: \"self._execute_module('ping', {})\"}";
    project.tasks(tasks).run().is_unreachable().counts("gone", "ok=2 unreachable=1");
}

#[test]
fn secrets_stay_hidden_on_their_way_through_an_action() {
    let Some(project) = Project::new() else { return };
    extend(&project, "template");
    project.files.write("action_plugins/does.py", DOES);
    project.files.write("password", "sesame\n");
    project.files.write("secret.yml", "token: 'plum-Tree-4711'\n");
    project.files.errand(&["vault", "encrypt", "--vault-password-file", "password", "secret.yml"]).run().succeeds();
    project.files.write("conf.j2", "{{ token }}\n{{ token | reverse }}\n");
    let tasks = "- my_template: {src: conf.j2, dest: 'conf-{{ inventory_hostname }}'}\n\
        - does: {code: \"print(task_vars['token']); self._display.display(task_vars['token'])\"}\n\
        - does: {code: \"self._task.no_log = True; result['msg'] = 'pear' * 2; result['failed'] = True\"}\n  ignore_errors: true";
    let run = project.tasks(tasks).args(&["--diff", "-e", "@secret.yml", "--vault-password-file", "password"]).run();
    run.succeeds().says("+++ after").never_says("plum-Tree").never_says("eerT").never_says("pearpear");
    assert_eq!(project.files.shell("cat conf-one"), "plum-Tree-4711\n1174-eerT-mulp");
}
