//! What holds for the workers, whatever kind of plugin they run.

use std::path::Path;

use errand_tests::hosts::eventually;

use crate::Project;
use crate::actions::DOES;

/// On the host `one`, line 6 does what the filter is given.
const MISBEHAVES: &str = "import ctypes, os, signal, subprocess, sys, time
class FilterModule:
    def filters(self):
        def misbehave(code, host):
            if host == 'one':
                exec(code)
            return 'fine'
        return {'misbehave': misbehave}
";

fn misbehaving(code: &str) -> String {
    format!(
        "- {{debug: {{msg: \"{{{{ code | misbehave(inventory_hostname) }}}}\"}}, timeout: 3, vars: {{code: \"{code}\"}}}}"
    )
}

#[test]
fn a_plugin_that_goes_wrong_fails_its_own_task_at_its_line() {
    let Some(project) = Project::new() else { return };
    project.files.write("filter_plugins/bad.py", MISBEHAVES);
    let faults = [
        ("1 / 0", "division by zero"),
        ("sys.exit(3)", "called exit(3)"),
        ("os._exit(3)", "process ended"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "process ended"),
        ("ctypes.string_at(0)", "Segmentation fault"),
        ("time.sleep(600)", "time limit passed"),
    ];
    let ignored =
        |(code, _): &(&str, &str)| format!("- {{block: [{}], ignore_errors: true}}\n", &misbehaving(code)[2..]);
    let report = project.tasks(&faults.iter().map(ignored).collect::<String>()).run().succeeds();
    let report = report.counts("one", "ok=6 ignored=6").counts("two", "ok=6 ignored=0");
    for ((_, said), task) in faults.iter().zip(report.output.split("TASK [").skip(1)) {
        assert!(task.contains(said) && task.contains("filter_plugins/bad.py, line 6"), "{task}");
    }
}

#[test]
fn what_a_plugin_prints_is_shown_unless_no_log_holds() {
    let Some(project) = Project::new() else { return };
    project.files.write("filter_plugins/bad.py", MISBEHAVES);
    let prints = misbehaving("print('{' + 'loud'); os.write(1, b'x' * 2)");
    project.tasks(&prints).run().succeeds().says("{loud").says("xx");
    project.tasks(&prints.replace("timeout: 3", "no_log: true")).run().succeeds().never_says("{loud");
}

#[test]
fn a_hung_worker_and_its_programs_end_when_errand_is_killed() {
    let Some(project) = Project::new() else { return };
    project.files.write("filter_plugins/bad.py", MISBEHAVES);
    let code = "child = subprocess.Popen(['sleep', '600']); \
        print(os.getppid(), os.getpid(), child.pid, file=open('new', 'w'), flush=True); os.rename('new', 'pids'); child.wait()";
    let running = project.tasks(&misbehaving(code).replace("timeout: 3", "timeout: 0")).start();
    assert!(eventually(|| project.files.path("pids").exists()));
    running.signal(libc::SIGKILL);
    let is_running = |process: &str| Path::new("/proc").join(process).join("exe").exists();
    let processes = project.files.shell("cat pids");
    assert!(eventually(|| !processes.split_whitespace().any(is_running)), "{processes}");
}

#[test]
fn another_release_of_ansible_core_is_refused_by_name() {
    let Some(project) = Project::new() else { return };
    project.files.write("old/ansible/module_utils/basic.py", "");
    project.files.write("old/ansible/release.py", "__version__ = '2.18.3'\n");
    project.files.write(
        "filter_plugins/deep.py",
        "import ansible.parsing.vault\nclass FilterModule:\n    filters = lambda _: {'deep': str}\n",
    );
    let run = project.tasks("- debug: {msg: '{{ 1 | deep }}'}").env("PYTHONPATH", project.files.path("old")).run();
    run.fails().says("needs ansible-core 2.19 to 2.21").says("has 2.18.3").says("pip install 'ansible-core==2.21.*'");
}

#[test]
fn ansible_core_reads_an_ansible_cfg_as_windows_saves_it() {
    let Some(project) = Project::new() else { return };
    let source = "from ansible import constants\nclass FilterModule:\n def filters(self): return {'forks': lambda _: constants.DEFAULT_FORKS}\n";
    project.files.write("filter_plugins/own.py", source);
    let text = "\u{feff}[defaults]\r\nforks = 17\r\n";
    let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [text.into(), text.replace('\n', "").into(), utf16] {
        project.files.write("saved.cfg", content);
        project.tasks("- assert: {that: 0 | forks == 17}").env("ANSIBLE_CONFIG", "saved.cfg").run().succeeds();
    }
}

#[test]
fn only_a_harmless_plugin_gets_a_used_worker() {
    let Some(project) = Project::new() else { return };
    let action = |imports: &str| {
        format!(
            "import json, os.path{imports}\nfrom ansible.plugins.action import ActionBase\nclass ActionModule(ActionBase):\n \
             def run(self, tmp=None, task_vars=None):\n  result = super().run(tmp, task_vars)\n  \
             result.update(self._execute_module('ping', task_vars=task_vars), name=self._templar.template(task_vars['name']))\n  \
             return {{**result, 'process': os.path.realpath('/proc/self')}}\n"
        )
    };
    project.files.write("action_plugins/harmless.py", action(""));
    project.files.write("action_plugins/other.py", action(", socket"));
    let tasks = "- {harmless: , register: a}\n- {harmless: , register: b}\n- {other: , register: c}\n- {other: , register: d}\n\
        - assert: {that: a.process == b.process and c.process != d.process}";
    project.tasks(tasks).var("name", "{{ 'a' | upper }}").args(&["--limit", "one"]).run().succeeds();
}

#[test]
fn a_process_that_a_plugin_forks_has_no_say() {
    let Some(project) = Project::new() else { return };
    project.files.write("action_plugins/does.py", DOES);
    let children = [
        ("raise SystemExit(3)", 3),
        ("os.execvp('no-such-helper', ['helper'])", 1),
        ("result['failed'] = True; self._display.warning('of the child')", 0),
        ("task_vars['playbook_dir'], task_vars['group_names']", 1),
    ];
    let tasks = children.map(|(child, code)| {
        let parent = "result['code'] = os.waitstatus_to_exitcode(os.wait()[1])";
        format!(
            "- {{does: {{code: \"if os.fork() == 0: {child}\\nelse: {parent}\"}}, register: forked}}\n\
             - assert: {{that: forked.code == {code}}}\n"
        )
    });
    project.tasks(&tasks.concat()).run().succeeds().says("of the child").says("cannot reach errand");
}

#[test]
fn a_new_fork_server_takes_over_from_one_that_is_killed() {
    let Some(project) = Project::new() else { return };
    project.files.write("action_plugins/does.py", DOES);
    let kill =
        "- {does: {code: 'os.kill(os.getppid(), 9)'}, run_once: true}\n- does: {code: pass}\n- does: {code: pass}";
    project.tasks(kill).run().succeeds().counts("one", "ok=3").counts("two", "ok=2");
}

#[test]
fn the_time_limit_also_holds_while_a_plugin_is_imported() {
    let Some(project) = Project::new() else { return };
    for folder in ["action_plugins", "filter_plugins", "lookup_plugins"] {
        project.files.write(&format!("{folder}/hangs.py"), "import time\ntime.sleep(600)\nNAME = 'hangs'\n");
    }
    let tasks = ["hangs: ", "debug: {msg: '{{ 1 | hangs }}'}", "debug: {msg: '{{ lookup(\"hangs\") }}'}"];
    let tasks = tasks.map(|task| format!("- {{{task}, timeout: 1, ignore_errors: true}}\n"));
    let report = project.tasks(&tasks.concat()).args(&["--limit", "one"]).run().succeeds().counts("one", "ignored=3");
    for task in report.output.split("TASK [").skip(1) {
        assert!(task.contains("time limit passed") && task.contains("hangs.py, line 2"), "{task}");
    }
}

#[test]
fn a_lazy_container_goes_by_the_name_of_a_plain_one() {
    let Some(project) = Project::new() else { return };
    let task = "- debug: {msg: '{{ data | community.general.reveal_ansible_type }}'}\n  \
        vars: {data: {a: {b: '{{ 1 }}'}, c: ['{{ 2 }}'], d: '{{ 3 }}'}}";
    project.tasks(task).run().succeeds().says("dict[str, dict|int|list]");
}

#[test]
fn nothing_is_imported_from_the_working_folder() {
    let Some(project) = Project::new() else { return };
    project.files.write("filter_plugins/bad.py", MISBEHAVES);
    for name in ["json.py", "socket.py"] {
        project.files.write(name, "raise SystemExit('from the working folder')");
    }
    project.tasks(&misbehaving("pass")).run().succeeds().says("fine");
}
