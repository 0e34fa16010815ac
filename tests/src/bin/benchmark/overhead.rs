//! What one more converged task costs over loopback SSH, and what it costs to start.

use std::process::{Command, Stdio};

use errand_tests::hosts::{Controller, Machine, output_of};

use crate::stage::{self, TASKS, Tool, median, one_host, seconds, timed};

const ROUNDS: usize = 7;
const PEER_COMMANDS: usize = 100;

pub fn per_task() {
    let machine = Machine::full();
    let controller = stage::controller(&machine, &one_host(), "");
    let mitogen = cost_per_task(Tool::Mitogen, &controller, &TASKS, 84);
    stage::table(&["One more converged task", "Time", "Mitogen takes this many times as long"]);
    let row = |label: &str, cost: f64| println!("| {label} | {:.2} ms | {:.0} |", cost * 1000.0, mitogen / cost);
    row("errand, the even mix", cost_per_task(Tool::Errand, &controller, &TASKS, 2004));
    for kind in TASKS {
        row(&format!("errand, `{}`", kind.0), cost_per_task(Tool::Errand, &controller, &[kind], 2004));
    }
    row("Ansible with Mitogen, the even mix", mitogen);
    row("`ssh host true` on a shared connection", openssh_command(&controller, &machine));
}

/// errand goes through sudo again after each command, as Ansible does. Mitogen keeps one login for the run.
pub fn under_become() {
    let machine = Machine::full();
    let command = [("command", "{command: /bin/true, changed_when: false}")];
    stage::table(&["One more task under become", "errand", "Mitogen", "Times errand"]);
    for (label, user, kinds) in [
        ("The converged mix as root", "root", &TASKS[..]),
        ("The converged mix as another user", "clerk", &TASKS[..]),
        ("`command` as root", "root", &command[..]),
        ("`command` as another user", "clerk", &command[..]),
    ] {
        let login = format!("ansible_user=deploy ansible_become=true ansible_become_user={user}");
        let controller = stage::controller(&machine, &one_host(), &login);
        machine.run(&format!("chown {user} /srv/web"));
        let [errand, mitogen] = [(Tool::Errand, 204), (Tool::Mitogen, 44)]
            .map(|(tool, many)| cost_per_task(tool, &controller, kinds, many));
        println!("| {label} | {:.2} ms | {:.0} ms | {:.0} |", errand * 1000.0, mitogen * 1000.0, mitogen / errand);
    }
}

/// On a host with this machine's programs, since gathering runs some of them.
pub fn facts() {
    let machine = Machine::full();
    let controller = stage::controller(&machine, &one_host(), "");
    stage::table(&["Gathering all facts once more", "Time"]);
    for (tool, many) in [(Tool::Errand, 104), (Tool::Mitogen, 14)] {
        let cost = cost_per_task(tool, &controller, &[("setup", "setup:")], many);
        println!("| {} | {:.0} ms |", tool.label(), cost * 1000.0);
    }
}

/// The difference between a long play and one of four tasks, which leaves out connecting and the upload.
fn cost_per_task(tool: Tool, controller: &Controller, kinds: &[(&str, &str)], many: usize) -> f64 {
    const FEW: usize = 4;
    timed(controller.tasks(&stage::tasks(kinds, many)));
    let converged = |count| {
        let (time, report) = timed(tool.play(controller, &stage::tasks(kinds, count)));
        report.counts("web", &format!("ok={count} changed=0"));
        time
    };
    median(if tool == Tool::Errand { ROUNDS } else { 1 }, || (converged(many) - converged(FEW)) / (many - FEW) as f64)
}

pub fn start_up() {
    let controller = Controller::default();
    controller.write("hosts.ini", "web ansible_connection=local\n");
    stage::table(&["A whole run of one `ping`, locally", "Time"]);
    for (tool, rounds) in [(Tool::Errand, 21), (Tool::Pipelining, 1)] {
        println!(
            "| {} | {:.0} ms |",
            tool.label(),
            1000.0 * median(rounds, || timed(tool.play(&controller, "- ping:")).0)
        );
    }
}

fn openssh_command(controller: &Controller, machine: &Machine) -> f64 {
    let ssh = |arguments: &[&str]| {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null", "-l", "root", "-p", &machine.address.port().to_string()]);
        command.arg("-i").arg(controller.path(".ssh/id_ed25519")).arg("-S").arg(controller.path("master"));
        command.arg("-o").arg(format!("UserKnownHostsFile={}", controller.path(".ssh/known_hosts").display()));
        command.arg(machine.address.ip().to_string()).args(arguments);
        command
    };
    let master = ssh(&["-M", "-N", "-f"]).stdout(Stdio::null()).stderr(Stdio::null()).status();
    assert!(master.is_ok_and(|status| status.success()), "OpenSSH could not connect");
    let run_all = || (0..PEER_COMMANDS).for_each(|_| _ = output_of(&mut ssh(&["true"])));
    let cost = median(ROUNDS, || seconds(run_all) / PEER_COMMANDS as f64);
    output_of(&mut ssh(&["-O", "exit"]));
    cost
}
