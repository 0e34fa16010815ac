//! What a plugin computes from a secret is hidden, and the rest of what it says is not.

use errand_tests::hosts::Invocation;

use crate::Project;

/// `code` is the password in base64, with the task's `salt` in front.
const COMPUTES: &str = "import base64
from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        args, result = self._task.args, {}
        code = base64.b64encode((args['salt'] + (args.get('password') or task_vars['token'])).encode()).decode()
        exec(args['then'])
        return result
";

const FILTERS: &str = "from ansible.utils.display import Display
class FilterModule:
    def filters(self):
        return {'warns': lambda text: Display().warning('about ' + text[::-1]), 'keyed': lambda text: {text.encode().hex(): 1}}
";

fn with_secret(project: &Project, tasks: &str) -> Invocation {
    project.files.write("action_plugins/computes.py", COMPUTES);
    project.files.write("filter_plugins/own.py", FILTERS);
    project.files.write("password", "sesame\n");
    project.files.write("secret.yml", "token: 'plum-Tree-4711'\n");
    project.files.errand(&["vault", "encrypt", "--vault-password-file", "password", "secret.yml"]).run().succeeds();
    project.tasks(tasks).args(&[
        "-v",
        "--diff",
        "--limit=one",
        "-e",
        "@secret.yml",
        "--vault-password-file",
        "password",
    ])
}

#[test]
fn what_an_action_computes_from_a_secret_is_hidden_on_every_way_out() {
    let Some(project) = Project::new() else { return };
    let ways = [
        "result.update(failed=True, msg='Could not reach eth0 with ' + code)",
        "self._display.warning('Sent header ' + code)",
        "print(code); self._display.display(code)",
        "raise ValueError(code)",
        "result.update(self._execute_module('command', {'argv': ['echo', code]}))",
        "result.update(self._low_level_execute_command('echo ' + code))",
        "result.update(changed=True, diff={'before': '', 'after': 'port = 8080\\nauth = ' + code})",
        "self._transfer_data('sent', code)",
        "result['ansible_facts'] = {'kept': code}",
    ];
    // Each has a code of its own, so that none is hidden thanks to an earlier one.
    let task = |(index, then): (usize, &&str)| {
        let password = if index % 2 == 0 { "{{ token }}" } else { "" };
        format!(
            "- computes:\n    salt: {index}th\n    password: '{password}'\n    then: |\n      {then}\n  ignore_errors: true\n"
        )
    };
    let tasks =
        ways.iter().enumerate().map(task).collect::<String>() + "- command: echo {{ kept }}\n- command: cat sent";
    let report = with_secret(&project, &tasks).run().succeeds().counts("one", "ok=11 ignored=2");
    let report = report.says("Could not reach eth0 with ********").says("Sent header ********");
    report.says("+port = 8080").says("+auth = ********").never_says("cGx1bS1UcmVl");
    assert_eq!(project.files.shell("cat sent"), "N3RocGx1bS1UcmVlLTQ3MTE=");
}

#[test]
fn a_filter_reveals_nothing_through_a_warning_or_a_key() {
    let Some(project) = Project::new() else { return };
    let run = with_secret(&project, "- command: echo {{ token | warns }} {{ token | keyed }}").run();
    run.succeeds().says("about ********").never_says("eerT").never_says("706c756d");
}
