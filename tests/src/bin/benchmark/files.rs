//! `copy` of many files, and of a large one.

use std::process::Command;

use errand_tests::hosts::{Machine, output_of};

use crate::stage::{self, median, one_host, seconds, timed};

pub fn tree() {
    let machine = Machine::full();
    let controller = stage::controller(&machine, &one_host(), "");
    let mut random = fastrand::Rng::with_seed(1);
    for n in 0..2000 {
        let content: String = (0..random.usize(200..8000)).map(|_| random.alphanumeric()).collect();
        controller.write(&format!("tree/{}/{n}", n % 40), content);
    }
    let home = controller.path(".ssh").display().to_string();
    let ssh = format!(
        "ssh -F /dev/null -p {} -i {home}/id_ed25519 -o UserKnownHostsFile={home}/known_hosts",
        machine.address.port()
    );
    let rsync = || {
        let mut command = Command::new("rsync");
        command
            .args(["-rc", "-e", &ssh])
            .arg(controller.path("tree/"))
            .arg(format!("root@{}:/srv/web/", machine.address.ip()));
        seconds(|| _ = output_of(&mut command))
    };
    let errand = || timed(controller.tasks("- copy: {src: tree/, dest: /srv/web/}")).0;
    stage::table(&["2,000 files", "errand", "rsync -c", "Ratio"]);
    for (label, is_first) in [("First run", true), ("Converged", false)] {
        let [(ours, our_files), (theirs, their_files)] = [&errand as &dyn Fn() -> f64, &rsync].map(|copy| {
            let time = median(5, || {
                is_first.then(|| stage::empty(&machine, &one_host()));
                copy()
            });
            (time, machine.run("cd /srv/web; find . -type f -exec sha1sum {} + | sort"))
        });
        assert_eq!(our_files, their_files);
        println!("| {label} | {ours:.2} s | {theirs:.2} s | {:.2} |", ours / theirs);
    }
}

pub fn large_file() {
    let machine = Machine::full();
    let controller = stage::controller(&machine, &one_host(), "");
    controller.shell("yes 'a line of a large file' | head -c 1000000000 > large");
    let mut on_host = 0.0_f64;
    let (on_controller, _) = stage::watched(controller.tasks("- copy: {src: large, dest: /srv/web/large}"), || {
        let runners = machine.processes().into_iter().filter(|(_, line)| line.contains("--serve"));
        let peaks = runners.filter_map(|(pid, _)| stage::peak_memory(&machine.path(&format!("/proc/{pid}/status"))));
        on_host = peaks.fold(on_host, f64::max);
    });
    assert_eq!(machine.run("sha1sum < /srv/web/large"), controller.shell("sha1sum < large"));
    stage::table(&["Peak memory", "Controller", "Runner"]);
    println!("| `copy` of 1 GB | {on_controller:.0} MB | {on_host:.0} MB |");
}
