//! Cuts a play of 20 files off at random points, and checks that no file is damaged and that the next run converges.

use std::collections::BTreeMap;

use errand_tests::hosts::{Controller, Machine, Proxy};
use errand_tests::soak::{self, FAULTS, Fault, Span};

const FILES: usize = 20;

/// From a few bytes to several chunks. The last line tells the versions apart, and so does every other.
fn content(index: usize, version: &str) -> String {
    format!("{version} content of file {index}\n").repeat(1 << (index % 16))
}

/// The play, and what each file holds after it.
fn write_play(controller: &Controller) -> Vec<String> {
    let (mut tasks, mut wanted) = (String::new(), Vec::new());
    for index in 0..FILES {
        let (old, new) = (content(index, "old"), content(index, "new"));
        controller.write(&format!("files/{index}"), &new);
        let (task, result) = match index % 4 {
            0 => (format!("template: {{src: files/{index}, dest: /srv/{index}}}"), new),
            1 => (format!("lineinfile: {{path: /srv/{index}, line: added}}"), old + "added\n"),
            2 => (format!("copy: {{src: {index}, dest: /srv/{index}, validate: test -s %s}}"), new),
            _ => (format!("copy: {{src: {index}, dest: /srv/{index}, mode: '644'}}"), new),
        };
        tasks += &format!("- {}\n", task.replace(&format!("src: {index},"), &format!("src: '{index}',")));
        wanted.push(result);
    }
    controller.tasks(&tasks);
    wanted
}

fn main() {
    let (runs, mut random) = soak::begin(200);
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &proxy.variables());
    let wanted = write_play(&controller);
    let play = |mode| controller.errand(&["playbook", "-i", "hosts.ini", "site.yml", "--exec-mode", mode]);
    let restore = || (0..FILES).for_each(|index| machine.write(&format!("/srv/{index}"), content(index, "old")));
    let is_new = |index: usize| machine.read(&format!("/srv/{index}")) == wanted[index];

    let spans = ["resident", "resident", "shell"].map(|mode| {
        restore();
        (mode, Span::of(&proxy, || _ = play(mode).run().succeeds().counts("web", &format!("changed={FILES}"))))
    });
    let mut tally: BTreeMap<Fault, [u32; 3]> = BTreeMap::new();
    for run in 0..runs {
        let (fault, (mode, span)) = (random.choice(FAULTS).unwrap(), random.choice(spans).unwrap());
        let fault = if fault == Fault::RunnerKilled && mode == "shell" { Fault::LinkCutAtAMoment } else { fault };
        restore();
        let report = fault.cut(play(mode), span, &machine, &proxy, &mut random);
        machine.assert_nothing_stays();

        let done = (0..FILES).filter(|index| is_new(*index)).count();
        let context = format!("run {run}, {fault:?} in {mode} mode:\n{}", report.output);
        for index in (0..FILES).filter(|index| !is_new(*index)) {
            assert!(
                machine.read(&format!("/srv/{index}")) == content(index, "old"),
                "file {index} is damaged in {context}"
            );
        }
        assert!(report.code != Some(0) || done == FILES, "success was reported too early in {context}");
        play("resident").run().succeeds().counts("web", &format!("changed={}", FILES - done));
        assert!((0..FILES).all(is_new), "the next run did not converge after {context}");
        tally.entry(fault).or_default()[usize::from(done > 0) + usize::from(done == FILES)] += 1;
    }
    for (fault, [none, some, all]) in tally {
        println!("{fault:?}: {none} before the first file, {some} among the files, {all} after the last");
    }
    println!("soak: no file was damaged, and every next run converged");
}
