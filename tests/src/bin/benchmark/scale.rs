//! Many hosts.

use std::path::Path;

use errand_tests::hosts::{Controller, Machine};

use crate::stage::{self, TASKS, Tool, median, names, seconds, timed};

/// Every name has a connection and a folder of its own, on one sshd.
pub fn many_hosts() {
    let machine = Machine::full_with("MaxStartups 100");
    let (controller, tasks) = (stage::controller(&machine, &names(20), ""), stage::tasks(&TASKS, 40));
    timed(controller.tasks(&tasks));
    let converged = |tool: Tool| {
        let (time, report) = timed(tool.play(&controller, &tasks));
        report.says_times(20, "changed=0");
        time
    };
    let (ours, theirs) = (median(3, || converged(Tool::Errand)), converged(Tool::Mitogen));
    stage::table(&["", "errand", "Ansible with Mitogen", "Times errand"]);
    println!("| 20 hosts, 40 converged tasks | {ours:.2} s | {theirs:.1} s | {:.0} |\n", theirs / ours);

    stage::table(&["20 tasks, first run", "For each host", "Controller's peak memory"]);
    for count in [100, 1000] {
        let (controller, mut memory) = (stage::controller(&machine, &names(count), ""), 0.0);
        let time = seconds(|| {
            let (peak, report) = stage::watched(controller.tasks(&stage::tasks(&TASKS, 20)), || {});
            report.says_times(count, "ok=20 ");
            memory = peak;
        });
        println!("| {count} hosts | {:.0} ms | {memory:.0} MB |", time * 1000.0 / count as f64);
    }
}

/// Both work on as many hosts at a time. OpenSSH's first choice of key exchange is slow, so it is timed with errand's too.
pub fn beside_bare_logins() {
    const AT_ONCE: usize = 20;
    let (machine, names) = (Machine::full_with("MaxStartups 100"), names(100));
    let (controller, tasks) = (stage::controller(&machine, &names, ""), stage::tasks(&TASKS, 20));
    let play = || timed(controller.tasks(&tasks).args(&["-f", &AT_ONCE.to_string()]));
    play();
    let ours = median(3, || {
        let (time, report) = play();
        report.says_times(names.len(), "changed=0 ");
        time
    });
    stage::table(&["100 hosts", "Time", "errand's 20 converged tasks take this many times as long"]);
    println!("| errand | {ours:.2} s | |");
    for (label, options) in [("", ""), (", with errand's key exchange", "-o KexAlgorithms=curve25519-sha256")] {
        let (address, port) = (machine.address.ip(), machine.address.port());
        let login =
            format!("ssh {options} -i .ssh/id_ed25519 -o UserKnownHostsFile=.ssh/known_hosts -p {port} root@{address}");
        let script = format!("seq {} | xargs -P {AT_ONCE} -I X {login} true", names.len());
        let theirs = median(3, || timed(controller.program(Path::new("/bin/sh")).args(&["-c", &script])).0);
        println!("| `ssh host true`{label} | {theirs:.2} s | {:.2} |", ours / theirs);
    }
}

pub fn large_inventory() {
    stage::table(&["Hosts", "`--list`", "A template over all `hostvars`"]);
    for count in [1000, 10_000] {
        let controller = Controller::default();
        let line = |n: usize| format!("[group{}]\nweb{n} address=10.0.{}.{}\n", n % 50, n / 250, n % 250);
        controller.write("hosts.ini", (0..count).map(line).collect::<String>());
        controller.write("group_vars/all.yml", "endpoint: '{{ address }}:80'\n");
        controller
            .write("all.j2", "{% for host in groups.all %}\n{{ host }} {{ hostvars[host].endpoint }}\n{% endfor %}\n");
        let listing = median(3, || timed(controller.errand(&["inventory", "-i", "hosts.ini", "--list"])).0);
        let template = || controller.tasks("- template: {src: all.j2, dest: all}").args(&["-l", "web0", "-c", "local"]);
        let rendering = median(3, || timed(template()).0);
        assert_eq!(controller.shell("wc -l < all"), count.to_string());
        println!("| {count} | {listing:.2} s | {rendering:.2} s |");
    }
}
