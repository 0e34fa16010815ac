//! Callback plugins that misbehave, and what a curious one can find out. The recorded cases hold their events.

use errand_tests::hosts::Invocation;

use crate::Project;

/// Line 8 runs the variable `CODE` when the task `second` starts.
const MISBEHAVES: &str = "import atexit, ctypes, os, signal, sys, threading, time
from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    CALLBACK_NEEDS_ENABLED = True
    def v2_playbook_on_task_start(self, task, is_conditional):
        print('heard', task.name)
        if task.name == 'second':
            exec(os.environ['CODE'])
    def v2_playbook_on_stats(self, stats):
        print('heard the totals')
";
const WITNESS: &str = "from ansible.plugins.callback import CallbackBase
class CallbackModule(CallbackBase):
    def v2_playbook_on_stats(self, stats):
        print('witnessed', stats.ok['one'])
";
const THREE_TASKS: &str = "- {name: first, ping: }\n- {name: second, ping: }\n- {name: third, ping: }";

fn misbehaving(project: &Project, code: &str) -> Invocation {
    project.files.write("callback_plugins/bad.py", MISBEHAVES);
    project.tasks(THREE_TASKS).env("ANSIBLE_CALLBACKS_ENABLED", "bad").env("CODE", code)
}

#[test]
fn one_that_raises_crashes_or_hangs_is_named_and_the_run_goes_on() {
    let Some(project) = Project::new() else { return };
    project.files.write("callback_plugins/witness.py", WITNESS);
    for (code, said, goes_on) in [
        ("1 / 0", "Callback dispatch 'v2_playbook_on_task_start' failed for plugin 'bad': division by zero", true),
        ("ctypes.string_at(0)", "'bad' is lost", false),
        ("time.sleep(600)", "raise callback_timeout", false),
    ] {
        let report = misbehaving(&project, code).env("ERRAND_CALLBACK_TIMEOUT", "3").run().succeeds();
        let report = report.counts("one", "ok=3").says(said).says("bad.py, line 8").says("witnessed 3");
        assert_eq!(report.output.contains("heard third"), goes_on, "{}", report.output);
    }
}

#[test]
fn errands_own_report_takes_over_from_a_lost_one() {
    let Some(project) = Project::new() else { return };
    let report = misbehaving(&project, "os._exit(0)").env("ANSIBLE_STDOUT_CALLBACK", "bad").run().succeeds();
    report.says("heard first").never_says("TASK [first]").says("TASK [second]").counts("two", "ok=3");
}

#[test]
fn exit_stops_the_run_and_is_never_a_success() {
    let Some(project) = Project::new() else { return };
    for (code, status) in [("sys.exit(3)", 3), ("sys.exit()", 1)] {
        let report = misbehaving(&project, code).run().exits(status);
        report.says("'bad' ended the run").says("bad.py, line 8").counts("one", "ok=1").never_says("third");
    }
}

#[test]
fn errand_waits_for_its_threads_exit_functions_and_open_files() {
    let Some(project) = Project::new() else { return };
    let code = "self.log = open('log', 'w'); atexit.register(self.log.write, ' then exit'); \
        threading.Timer(1, self.log.write, ['thread']).start()";
    let report = misbehaving(&project, code).args(&["--json"]).run().succeeds().says("heard the totals");
    assert_eq!(project.files.shell("cat log"), "thread then exit", "{}", report.output);
}

#[test]
fn ctrl_c_reaches_its_handler_and_ends_one_that_hangs() {
    let Some(project) = Project::new() else { return };
    let interrupted = |code: &str, awaited: &str| {
        let run = misbehaving(&project, code);
        project
            .files
            .append("site.yml", "- {hosts: one, gather_facts: false, tasks: [{name: nap, pause: seconds=600}]}\n");
        let running = run.start();
        running.await_output(awaited);
        running.signal(libc::SIGINT);
        running.finish().exits(99).says("PLAY RECAP").never_says("heard the totals")
    };
    interrupted("signal.signal(signal.SIGINT, lambda *_: print('told of it'))", "Pausing").says("told of it");
    interrupted("time.sleep(600)", "heard second").says("bad.py, line 8").never_says("third");
}

#[test]
fn a_closed_output_stops_the_run_as_under_errands_own_report() {
    let Some(project) = Project::new() else { return };
    let report = misbehaving(&project, "pass").env("ANSIBLE_STDOUT_CALLBACK", "bad").run_with_closed_output();
    report.exits(141).says("standard output was closed").never_says("Callback dispatch");
}

/// It prints all that it can reach from each event's arguments.
const CURIOUS: &str = "from ansible.plugins.callback import CallbackBase
from ansible.template import Templar
def task(it):
    return [it.dump_attrs(), it.get_vars(), it._ds, it._parent.dump_attrs()['vars']]
class CallbackModule(CallbackBase):
    def v2_playbook_on_play_start(self, play):
        self.play = play
        print(play.vars, play._ds)
    def v2_playbook_on_task_start(self, it, is_conditional):
        print(task(it))
    def v2_playbook_on_include(self, included):
        print(included, task(included._task))
    def v2_runner_on_ok(self, result, **_):
        found = self.play.get_variable_manager().get_vars(play=self.play, host=result.host, task=result.task)
        templar = Templar(loader=self.play._loader, variables=found)
        print(result.result, result.exception, task(result.task), result.host.get_vars(), found)
        print(dict(found['hostvars']['one']), 'rendered:', templar.template(found['address']))
    def v2_playbook_on_stats(self, stats):
        print(stats.custom)
    v2_runner_on_failed = v2_runner_on_skipped = v2_runner_item_on_ok = v2_on_file_diff = v2_runner_on_ok
";

#[test]
fn it_finds_nothing_that_no_log_or_the_vault_hides() {
    let Some(project) = Project::new() else { return };
    let files = &project.files;
    files.write("callback_plugins/curious.py", CURIOUS);
    files.write("password", "open sesame");
    files.write("group_vars/all/secret.yml", "token: canary-file\npin: 48151623");
    let vault = |arguments: &[&str]| {
        files.errand(&["vault"]).args(arguments).args(&["--vault-id", "password"]).run().succeeds()
    };
    vault(&["encrypt", "group_vars/all/secret.yml"]);
    vault(&["encrypt_string", "canary-inline", "--name", "inline", "--output", "group_vars/all/inline.yml"]);
    files.write(
        "group_vars/all/plain.yml",
        "address: 'db:{{ token }}:{{ inline }}'\nansible_become_password: canary-become",
    );
    files.write("inner.yml", "- ping:");
    let tasks = "- command: echo canary-argument {{ own }} {{ item }}
  vars: {own: canary-variable}
  environment: {KEY: canary-environment}
  when: \"'canary-condition' != item\"
  loop: [canary-item]
  register: said
  no_log: true
- {set_fact: {kept: canary-fact, cacheable: true}, no_log: '{{ true }}'}
- {add_host: {name: one, added: canary-added}, no_log: true}
- {set_stats: {data: {counted: canary-stat}}, no_log: true}
- {set_stats: {data: {counted: more, open: shown-stat}}}
- {include_tasks: inner.yml, loop: [canary-include], no_log: true}
- block: [{fail: {msg: 'canary-failure {{ around }}'}}]
  rescue: [{ping: , no_log: false}]
  no_log: true
- block: [{fail: {msg: canary-rescued}, no_log: true}]
  rescue: [{ping: }]
- {command: 'echo {{ address }} {{ pin }} {{ token | b64encode }}', register: echoed}
- {copy: {content: '{{ inline }}', dest: ./out}, diff: true}
- {uri: {url: 'http://user:canary-url@127.0.0.1:1', url_password: canary-parameter}, when: false}";
    let run = |tasks: &str| project.tasks(tasks).args(&["--vault-id", "password", "--limit", "one"]);
    let report = run(tasks).run().succeeds().says("rendered: db:********:********").never_says("Callback dispatch");
    let report = report.says("'added': '********'").says("{'counted': '********', 'open': 'shown-stat'}");
    report.never_says("canary").never_says("48151623").never_says("Y2FuYXJ5");

    let asked = "- debug: {msg: '{{ token }}'}";
    run(asked).run().succeeds().says("'msg': 'canary-file'");
    run(asked).args(&["--mask-secrets"]).run().succeeds().never_says("canary");
}

#[test]
fn those_of_public_collections_run() {
    let Some(project) = Project::new() else { return };
    let run = project.tasks(THREE_TASKS).env("ANSIBLE_STDOUT_CALLBACK", "community.general.counter_enabled");
    let run = run.env("ANSIBLE_CALLBACKS_ENABLED", "profile_roles,community.general.log_plays");
    let report = run.env("ANSIBLE_LOG_FOLDER", "logs").run().succeeds().never_says("WARNING");
    report.says("TASK 3/3 [third]").says("ok: 2/2 [").says("ROLES RECAP");
    assert_eq!(project.files.shell("grep -c ' - ping - OK - ' logs/two").trim(), "3");
    let unknown = project.tasks(THREE_TASKS).env("ANSIBLE_STDOUT_CALLBACK", "absent").run();
    unknown.exits(1).says("Could not load 'absent' callback plugin").never_says("TASK");
}
