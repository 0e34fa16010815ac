//! Cuts a recorded run and then its undo off at random points. The undo that is repeated must restore the starting state.

use std::collections::BTreeMap;

use errand_tests::hosts::{Controller, Machine, Proxy, Report, eventually};
use errand_tests::soak::{self, FAULTS, Span};

const START: &str = "rm -rf /srv/*; cd /srv; umask 022; mkdir -p tree/sub kept; ln -s conf link; echo a >conf
    for i in $(seq 150); do seq $((i * 30)) >tree/sub/$i; echo $i >kept/$i; done; ln tree/sub/1 tree/twin; chown -R 5:6 tree/sub";

const TASKS: &str = "- {lineinfile: {path: /srv/conf, line: 'line {{ item }}', backup: true}, loop: [1, 2, 3]}
- {copy: {dest: '/srv/kept/{{ item }}', content: new, mode: '600'}, loop: [1, 2, 3, 500, 501]}
- file: {path: /srv/tree, state: absent}
- file: {path: /srv/kept, owner: '7', mode: 'go=', recurse: true}
- file: {path: /srv/tree/new/deep, state: directory}
- file: {path: /srv/link, src: kept, state: link}
- file: {path: /srv/conf, src: /srv/kept/1, state: hard, force: true}";

/// The host goes on to the end of a turn after any other fault. This strikes once the marks have grown by so many bytes.
fn kill_pack_midway(controller: &Controller, machine: &Machine, growth: u64) -> Report {
    let records = || std::fs::read_dir(machine.path("/root/.errand-undo")).into_iter().flatten().flatten();
    let marked = || records().filter_map(|it| Some(it.path().join("marks").metadata().ok()?.len())).sum::<u64>();
    let (due, mut running) = (marked() + growth, controller.undo(&[]).start());
    assert!(eventually(|| marked() >= due || running.has_ended()));
    let packs = machine.processes().into_iter().filter(|(_, line)| line.ends_with(" undo "));
    machine.run(&format!("kill -9 {} 2>&-; :", String::from_iter(packs.map(|(pid, _)| format!("{pid} ")))));
    running.finish()
}

fn main() {
    let (runs, mut random) = soak::begin(50);
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &proxy.variables());
    let play = || controller.tasks(TASKS).args(&["--undoable"]).env("ERRAND_JOURNAL", "0");
    machine.run(START);
    let before = machine.snapshot("/srv");
    let run_span = Span::of(&proxy, || _ = play().run().succeeds());
    let undo_span = Span::of(&proxy, || _ = controller.undo(&[]).run().succeeds());

    let mut tally: BTreeMap<String, [u32; 3]> = BTreeMap::new();
    for run in 0..runs {
        controller.undo(&["--forget"]).run().succeeds();
        machine.assert_nothing_stays();
        let fault = random.choice(FAULTS).filter(|_| random.u8(..3) == 0);
        let report = match fault {
            Some(fault) => fault.cut(play(), run_span, &machine, &proxy, &mut random),
            None => play().run().succeeds(),
        };
        let mut story = format!("run {run}, {fault:?}\n{}", report.output);
        let settled = || {
            // The proxy may keep the server's end of a dead link open.
            proxy.cut();
            assert!(eventually(|| machine.processes().is_empty()));
            machine.snapshot("/srv")
        };
        let changed = settled();
        for _ in 0..random.usize(1..=3) {
            let (fault, report) = match random.choice(FAULTS).filter(|_| random.bool()) {
                Some(it) => (format!("{it:?}"), it.cut(controller.undo(&[]), undo_span, &machine, &proxy, &mut random)),
                None => ("PackKilled".into(), kill_pack_midway(&controller, &machine, random.u64(1..10_000))),
            };
            story += &format!("\n--- undo, {fault}, exit code {:?}\n{}", report.code, report.output);
            let now = settled();
            assert!(report.code != Some(0) || now == before, "success was reported too early in {story}");
            tally.entry(fault).or_default()[if now == before { 2 } else { usize::from(now != changed) }] += 1;
        }
        let last = controller.undo(&[]).run();
        assert!(last.code == Some(0), "the last undo failed in {story}\n--- last\n{}", last.output);
        let after = settled();
        assert!(after == before, "{story}\n{}", similar::TextDiff::from_lines(&before, &after).unified_diff());
    }
    for (fault, [none, some, all]) in tally {
        println!("{fault}: {none} undos before their first change, {some} among the changes, {all} after the last");
    }
    println!("soak: every undo that was repeated restored the starting state");
}
