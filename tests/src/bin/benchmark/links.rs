//! The same play with each tool, over each kind of link.

use std::time::Duration;

use errand_tests::hosts::{Debian, Host, Machine, Proxy};

use crate::stage::{self, TASKS, Tool, median, one_host, timed};

const DELAY: Duration = Duration::from_millis(50);
/// Ansible takes seconds for each task on the slower links.
const FEWER_TASKS: usize = 40;

pub fn loopback() {
    compare(&Machine::full(), "", 100);
}

pub fn delayed() {
    let machine = Machine::full();
    let proxy = Proxy::to(machine.address);
    proxy.delay(DELAY);
    compare(&machine, &proxy.variables(), FEWER_TASKS);
}

/// Ordinary modules, as the user who logs in and through sudo.
const AS_TWO_USERS: &str = "\
- setup:
- file: {path: '~/{{ inventory_hostname }}', state: directory, mode: '0755'}
- copy: {src: page.html, dest: '~/{{ inventory_hostname }}/page', mode: '0644'}
- {command: id -un, changed_when: false}
- stat: {path: /etc/passwd}
- become: true
  block:
    - template: {src: settings.j2, dest: '/srv/{{ inventory_hostname }}/settings', mode: '0644'}
    - lineinfile: {path: '/srv/{{ inventory_hostname }}/lines', regexp: ^port=, line: port=80, create: true}
    - file: {path: '/srv/{{ inventory_hostname }}/folder', state: directory, owner: deploy}
    - user: {name: deploy}
    - {command: id -un, changed_when: false}
";

pub fn narrow() {
    let (machine, names) = (Machine::full(), stage::names(4));
    let proxy = Proxy::to(machine.address);
    proxy.delay(DELAY);
    proxy.limit_rate(10_000_000);
    let controller = stage::controller(&machine, &names, &format!("{} ansible_user=deploy", proxy.variables()));
    stage::table(&["4 hosts that share 10 Mbit/s at 50 ms", "Time", "Times errand", "On the wire, for each host"]);
    let mut ours = None;
    for tool in [Tool::Errand, Tool::Mitogen] {
        stage::empty(&machine, &names);
        machine.run("rm -rf /home/deploy/web*");
        let before = proxy.bytes_both_ways();
        let (time, report) = timed(tool.play(&controller, AS_TWO_USERS));
        report.says_times(names.len(), "changed=5 ");
        let megabytes = (proxy.bytes_both_ways() - before) as f64 / 1e6 / names.len() as f64;
        println!("| {} | {time:.1} s | {:.1} | {megabytes:.3} MB |", tool.label(), time / *ours.get_or_insert(time));
    }
}

pub fn docker() {
    compare(&Debian::tools(), "", FEWER_TASKS);
}

fn compare(host: &Host, variables: &str, usual_count: usize) {
    let count = std::env::args().find_map(|word| word.strip_prefix("--tasks=")?.parse().ok()).unwrap_or(usual_count);
    let controller = stage::controller(host, &one_host(), variables);
    let (tasks, mut first_files, mut fastest) = (stage::tasks(&TASKS, count), None, None);
    stage::table(&[&format!("{count} tasks"), "First run", "Converged", "Times errand", "Converged, on a log scale"]);
    for tool in [Tool::Errand, Tool::Mitogen, Tool::Pipelining, Tool::Ansible] {
        let rounds = if tool == Tool::Errand { 5 } else { 1 };
        let run = |changed: usize| {
            let (time, report) = timed(tool.play(&controller, &tasks));
            report.counts("web", &format!("ok={count} changed={changed}"));
            time
        };
        let first = median(rounds, || {
            stage::empty(host, &one_host());
            run(count)
        });
        let files = host.snapshot("/srv/web");
        assert_eq!(*first_files.get_or_insert(files.clone()), files, "{tool:?} made other files");
        let converged = median(rounds, || run(0));
        let (ratio, bar) = (converged / *fastest.get_or_insert(converged), (converged * 100.0).log10() * 6.0);
        println!(
            "| {} | {first:.2} s | {converged:.2} s | {ratio:.0} | {} |",
            tool.label(),
            "█".repeat(bar.max(1.0) as usize)
        );
    }
}

/// Counted from outside: (time at 50 ms − time at 0) / 50 ms.
pub fn round_trips() {
    let machine = Machine::full();
    let proxy = Proxy::to(machine.address);
    let controller = stage::controller(&machine, &one_host(), &proxy.variables());
    let looped = |items: usize| {
        format!(
            "- file: {{path: '/srv/web/{{{{ item }}}}', state: directory}}\n  loop: '{{{{ range({items}) | list }}}}'"
        )
    };
    stage::table(&["Round trips of errand, in all", "First run", "Converged"]);
    for (label, tasks) in [
        ("100 tasks", stage::tasks(&TASKS, 100)),
        ("A loop of 1 item", looped(1)),
        ("A loop of 1,000 items", looped(1000)),
    ] {
        let [first, converged] = [true, false].map(|is_first| {
            let [near, far] = [Duration::ZERO, DELAY].map(|delay| {
                proxy.delay(delay);
                median(3, || {
                    is_first.then(|| stage::empty(&machine, &one_host()));
                    timed(controller.tasks(&tasks)).0
                })
            });
            (far - near) / DELAY.as_secs_f64()
        });
        println!("| {label} | {first:.0} | {converged:.0} |");
    }
}
