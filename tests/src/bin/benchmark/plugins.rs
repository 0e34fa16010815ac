//! What Python plugins cost, beside the same plugins under ansible-core, over loopback SSH.

use std::path::{Path, PathBuf};
use std::process::Command;

use errand_tests::ansible_tools;
use errand_tests::hosts::{Controller, Invocation, Machine, output_of};

use crate::stage::{self, TASKS, Tool, median, one_host, timed};

const TOOLS: [Tool; 2] = [Tool::Errand, Tool::Pipelining];
const ROUNDS: usize = 3;
const FEW: usize = 4;
const RECORDED_TASKS: usize = 40;

const ACTION: &str = "from ansible.plugins.action import ActionBase
class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        result = super().run(tmp, task_vars)
        return {**result, **WORK}
";

pub fn actions_and_ara() {
    let Some(tools) = ansible_tools() else { return };
    let machine = Machine::full();
    let controller = stage::controller(&machine, &one_host(), "");
    stage::table(&["Python plugins", "errand", "Ansible with pipelining", "errand's share"]);
    let row = |label: &str, [errand, ansible]: [f64; 2]| {
        println!("| {label} | {:.1} ms | {:.1} ms | {:.2} |", errand * 1000.0, ansible * 1000.0, errand / ansible);
    };
    for (label, name, work) in [
        (
            "stays on the controller",
            "greet",
            "{'msg': f\"{task_vars['inventory_hostname']} {self._task.args['path']}\"}",
        ),
        ("calls `stat`", "look", "self._execute_module('ansible.builtin.stat', task_vars=task_vars)"),
    ] {
        controller.write(&format!("action_plugins/{name}.py"), ACTION.replace("WORK", work));
        let task = format!("{name}: {{path: 'ROOT/file-N'}}");
        let cost = |tool| {
            let many = if tool == Tool::Errand { 204 } else { 44 };
            let time = |count| checked(play(tool, &controller, &tools, &stage::tasks(&[(name, &task)], count)), count);
            median(ROUNDS, || (time(many) - time(FEW)) / (many - FEW) as f64)
        };
        row(&format!("One more task of an action that {label}"), TOOLS.map(cost));
    }
    row(
        &format!("What ARA adds to {RECORDED_TASKS} converged tasks"),
        TOOLS.map(|tool| added_by_ara(tool, &controller, &tools)),
    );
}

/// Both tools find ARA, and run on the same ansible-core.
fn play(tool: Tool, controller: &Controller, tools: &Path, tasks: &str) -> Invocation {
    let play = tool.play(controller, tasks).env("ERRAND_ANSIBLE_CORE_PYTHON", tools.join("bin/python"));
    if tool == Tool::Errand { play } else { play.env("PYTHONPATH", packages(tools)) }
}

fn packages(tools: &Path) -> PathBuf {
    let code = "import sysconfig; print(sysconfig.get_path('purelib'))";
    output_of(Command::new(tools.join("bin/python")).args(["-c", code])).trim().into()
}

fn checked(invocation: Invocation, tasks: usize) -> f64 {
    let (time, report) = timed(invocation);
    report.counts("web", &format!("ok={tasks} changed=0")).never_says("allback");
    time
}

/// With its default client, which keeps a database on the controller.
fn added_by_ara(tool: Tool, controller: &Controller, tools: &Path) -> f64 {
    let tasks = stage::tasks(&TASKS, RECORDED_TASKS);
    let plain = || play(tool, controller, tools, &tasks);
    let recorded = || plain().env("ANSIBLE_CALLBACK_PLUGINS", packages(tools).join("ara/plugins/callback"));
    // The first run makes the files and the database.
    timed(recorded());
    let added = median(ROUNDS, || checked(recorded(), RECORDED_TASKS) - checked(plain(), RECORDED_TASKS));
    let latest = ["playbook", "list", "--limit=1", "--format=value", "-c", "status", "-c", "results"];
    controller
        .program(&tools.join("bin/ara"))
        .args(&latest)
        .run()
        .succeeds()
        .says(&format!("completed {RECORDED_TASKS}"));
    added
}
