//! Cuts a play of 20 files off at random points, and checks that no file is damaged and that the next run converges.
//!
//! `SOAK_RUNS` sets the number of runs, and `SOAK_SEED` repeats the choices of an earlier soak.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use errand_tests::hosts::{Controller, Machine, Proxy, has_prerequisites};

const FILES: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    LinkCutAtAByte,
    LinkCutAtAMoment,
    RunnerKilled,
    ControllerInterrupted,
    ControllerKilled,
}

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
    assert!(has_prerequisites(&[]), "the soak needs a test machine");
    let setting = |name| std::env::var(name).ok().map(|text: String| text.parse::<u64>().expect(name));
    let (runs, seed) = (setting("SOAK_RUNS").unwrap_or(200), setting("SOAK_SEED").unwrap_or_else(|| fastrand::u64(..)));
    println!("soak: {runs} runs, SOAK_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let machine = Machine::busybox();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    controller.add("web", &machine, &proxy.variables());
    let wanted = write_play(&controller);
    let play = |mode| controller.errand(&["playbook", "-i", "hosts.ini", "site.yml", "--exec-mode", mode]);
    let restore = || (0..FILES).for_each(|index| machine.write(&format!("/srv/{index}"), content(index, "old")));
    let is_new = |index: usize| machine.read(&format!("/srv/{index}")) == wanted[index];

    // A whole run of each mode shows how far the cuts may range.
    let spans = ["resident", "resident", "shell"].map(|mode| {
        restore();
        let (start, bytes) = (Instant::now(), proxy.bytes_sent());
        play(mode).run().succeeds().counts("web", &format!("changed={FILES}"));
        (mode, start.elapsed(), proxy.bytes_sent() - bytes)
    });
    let mut tally: BTreeMap<Fault, [u32; 3]> = BTreeMap::new();
    for run in 0..runs {
        use Fault::*;
        let faults = [LinkCutAtAByte, LinkCutAtAMoment, RunnerKilled, ControllerInterrupted, ControllerKilled];
        let (fault, (mode, duration, bytes)) = (random.choice(faults).unwrap(), random.choice(spans).unwrap());
        let fault = if fault == RunnerKilled && mode == "shell" { LinkCutAtAMoment } else { fault };
        restore();
        proxy.cut_after((fault == LinkCutAtAByte).then(|| random.u64(1..bytes)));
        let mut running = play(mode).start();
        std::thread::sleep(if fault == LinkCutAtAByte { Duration::ZERO } else { duration.mul_f64(random.f64()) });
        match fault {
            _ if running.has_ended() => {}
            LinkCutAtAByte => {}
            LinkCutAtAMoment => proxy.cut(),
            RunnerKilled => kill_runner(&machine),
            ControllerInterrupted => running.signal(libc::SIGINT),
            ControllerKilled => running.signal(libc::SIGKILL),
        }
        let report = running.finish();
        proxy.cut_after(None);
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

/// Its janitor has the same command line, and a later id.
fn kill_runner(machine: &Machine) {
    let runners = machine.processes().into_iter().filter(|(_, line)| line.contains("--serve-uploaded"));
    if let Some(pid) = runners.map(|(pid, _)| pid).min() {
        machine.run(&format!("kill -9 {pid} 2>&-; :"));
    }
}
