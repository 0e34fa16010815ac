//! What one more converged task costs over loopback SSH, beside one command over a shared OpenSSH connection.
//!
//! That command is the least that a tool can spend on a task if it starts `ssh` for each one.

use std::process::{Command, Stdio};
use std::time::Instant;

use errand_tests::hosts::{Controller, Machine, has_prerequisites, output_of};

const ROUNDS: usize = 7;
const MANY: usize = 2000;
const FEW: usize = 20;
const PEER_COMMANDS: usize = 100;

/// `N` is the task's number, so that every task has a file of its own.
const TASKS: [(&str, &str); 4] = [
    ("file", "file: {path: /tmp/folder-N, state: directory, mode: '0755'}"),
    ("copy", "copy: {src: page.html, dest: /tmp/copy-N, mode: '0644'}"),
    ("template", "template: {src: settings.j2, dest: /tmp/template-N, mode: '0644'}"),
    ("lineinfile", "lineinfile: {path: /tmp/lines-N, regexp: ^port=, line: 'port={{ 8000 + N }}', create: true}"),
];

fn main() {
    if !has_prerequisites(&[]) {
        std::process::exit(1);
    }
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.write("page.html", "<p>A page of about a kilobyte.</p>\n".repeat(30));
    controller.write("settings.j2", "{% for n in range(20) %}\nkey{{ n }} = {{ inventory_hostname }}\n{% endfor %}\n");
    let peer = openssh_command(&controller, &machine);
    println!("Milliseconds for one more converged task, median of {ROUNDS} rounds\n");
    println!("{:<28}{:>8}{:>24}", "", "ms", "times less than OpenSSH");
    println!("{:<28}{peer:>8.3}", "OpenSSH, shared, `true`");
    for (module, task) in TASKS {
        let cost = cost_per_task(&controller, task);
        println!("{:<28}{cost:>8.3}{:>24.1}", format!("errand, {module}"), peer / cost);
    }
    let cost = cost_of_facts();
    println!("{:<28}{cost:>8.3}{:>24.1}", "errand, all facts", peer / cost);
}

/// On a host with this machine's programs, since gathering runs some of them.
fn cost_of_facts() -> f64 {
    const REPEATS: usize = 20;
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    let gather = |count: usize| {
        let invocation = controller.tasks(&"- setup:\n".repeat(count));
        milliseconds(|| _ = invocation.run().succeeds())
    };
    median(|| (gather(REPEATS + 1) - gather(1)) / REPEATS as f64)
}

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1000.0
}

fn median(measure: impl Fn() -> f64) -> f64 {
    let mut samples: Vec<f64> = (0..ROUNDS).map(|_| measure()).collect();
    samples.sort_by(f64::total_cmp);
    samples[ROUNDS / 2]
}

/// The difference between a long play and a short one, which leaves out connecting and the upload.
fn cost_per_task(controller: &Controller, task: &str) -> f64 {
    let play = |count: usize| {
        controller.tasks(&(0..count).map(|n| format!("- {}\n", task.replace('N', &n.to_string()))).collect::<String>())
    };
    play(MANY).run().succeeds();
    let converged = |count| {
        let invocation = play(count);
        milliseconds(|| _ = invocation.run().counts("web", &format!("ok={count} changed=0 failed=0")))
    };
    median(|| (converged(MANY) - converged(FEW)) / (MANY - FEW) as f64)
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
    let cost = median(|| milliseconds(run_all) / PEER_COMMANDS as f64);
    output_of(&mut ssh(&["-O", "exit"]));
    cost
}
