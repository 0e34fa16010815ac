//! What the journal for `--resume` adds to whole runs.

use errand_tests::hosts::{Controller, Machine};

use crate::stage::{self, TASKS, timed};

pub fn beside_none() {
    let machine = Machine::full();
    stage::table(&["The journal", "Without", "With", "Adds"]);
    let command = [("command", "command: /bin/true")];
    for (label, hosts, kinds, count, is_first_run, rounds) in [
        ("100 tasks, converged", 1, &TASKS[..], 100, false, 31),
        ("100 tasks, first run", 1, &TASKS[..], 100, true, 31),
        ("2,000 tasks, converged", 1, &TASKS[..], 2000, false, 15),
        ("200 commands", 1, &command[..], 200, false, 15),
        ("40 tasks on 20 hosts, converged", 20, &TASKS[..], 40, false, 31),
    ] {
        let names = stage::names(hosts);
        let controller = stage::controller(&machine, &names, "");
        timed(controller.tasks(&stage::tasks(kinds, count)));
        compare(label, &controller, rounds, || {
            if is_first_run {
                stage::empty(&machine, &names)
            }
        });
    }
    let controller = Controller::default();
    controller.write("hosts.ini", "web ansible_connection=local\n");
    for (label, kind, count, rounds) in
        [("One `ping`, locally", "ping:", 1, 201), ("2,000 times `set_fact`", "set_fact: {vN: 'N'}", 2000, 31)]
    {
        controller.tasks(&stage::tasks(&[("", kind)], count));
        compare(label, &controller, rounds, || ());
    }
}

/// The runs come in pairs, in changing order, so that the machine's drift falls on both sides alike.
fn compare(label: &str, controller: &Controller, rounds: usize, prepare: impl Fn()) {
    let run = |keeps_journal: bool| {
        prepare();
        let site = controller.errand(&["playbook", "-i", "hosts.ini", "site.yml"]);
        timed(site.env("ERRAND_JOURNAL", keeps_journal.to_string())).0
    };
    let pair = |round| {
        let (first, second) = (run(round % 2 == 1), run(round % 2 == 0));
        if round % 2 == 0 { (first, second) } else { (second, first) }
    };
    let pairs = Vec::from_iter((0..rounds).map(pair));
    let middle = |of: fn((f64, f64)) -> f64| stage::middle(pairs.iter().copied().map(of).collect());
    let (without, with) = (middle(|(without, _)| without) * 1000.0, middle(|(_, with)| with) * 1000.0);
    let added = middle(|(without, with)| with / without - 1.0) * 100.0;
    println!("| {label} | {without:.1} ms | {with:.1} ms | {added:.1}% |");
}
