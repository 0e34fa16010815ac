//! Cuts a run off at random points, up to three times over, and resumes it. Its hosts must end as after an uncut run.

use std::collections::{BTreeMap, HashSet};

use errand_tests::hosts::{Controller, Invocation, Machine, Proxy};
use errand_tests::soak::{self, FAULTS, Fault, Span};

/// Nearly every task adds a line to its host's log, so one that is repeated or left out shows.
const SITE: &str = r#"
- hosts: all
  strategy: "{{ strategy }}"
  serial: "{{ batch }}"
  gather_subset: ['!all']
  pre_tasks:
    - {shell: echo first >>/srv/log; echo kept, register: first, notify: early}
    - set_fact: {word: "{{ first.stdout }}-{{ ansible_facts.system }}"}
  roles: [site]
  tasks:
    - {shell: 'echo item{{ item }} >>/srv/log; sleep 0.02; echo {{ item }}', loop: [1, 2, 3, 4], register: items}
    - block:
        - shell: echo try >>/srv/log; false
        - shell: echo never >>/srv/log
      rescue: [shell: 'echo caught{{ ansible_failed_result.rc }} >>/srv/log']
      always: [shell: echo always >>/srv/log]
    - {shell: echo ignored >>/srv/log; false, ignore_errors: true}
    - {shell: 'echo x >>/srv/attempts; [ $(wc -l </srv/attempts) -ge 3 ]', retries: 5, delay: 0}
    - group_by: {key: "has_{{ first.stdout }}"}
    - copy: {dest: /srv/values, content: "{{ word }} {{ items.results | map(attribute='stdout') | join }}"}
  handlers:
    - {name: early, shell: echo early >>/srv/log}
- hosts: has_kept
  gather_facts: false
  tasks: [shell: 'echo last {{ word }} >>/srv/log']
"#;
const ROLE: [(&str, &str); 4] = [
    ("tasks/main.yml", "- {include_tasks: part.yml, loop: [a, b, c]}"),
    (
        "tasks/part.yml",
        "- shell: echo begin {{ item }} >>/srv/log; sleep 0.02
- {template: {src: page.j2, dest: '/srv/{{ item }}'}, notify: 'reload {{ item }}'}
- lineinfile: {path: /srv/lines, line: '{{ item }}', create: true}",
    ),
    ("templates/page.j2", "{{ item }} {{ word }}"),
    (
        "handlers/main.yml",
        "- {name: reload a, shell: echo reload a >>/srv/log}
- {name: reload b, shell: echo reload b >>/srv/log}
- {name: reload c, shell: echo reload c >>/srv/log}",
    ),
];

/// The hosts, the strategy, the size of a batch and the execution mode. A host that is alone gets its tasks sent ahead.
const VARIANTS: [[&str; 4]; 5] = [
    ["web", "linear", "0", "resident"],
    ["web,db", "linear", "0", "resident"],
    ["web,db", "linear", "1", "resident"],
    ["web,db", "free", "0", "resident"],
    ["web", "linear", "0", "oneshot"],
];

fn main() {
    let (runs, mut random) = soak::begin(100);
    let machines = [Machine::busybox(), Machine::busybox()];
    let (controller, proxy) = (Controller::default(), Proxy::to(machines[0].address));
    controller.add("web", &machines[0], &proxy.variables());
    controller.add("db", &machines[1], "");
    controller.write("site.yml", SITE);
    ROLE.iter().for_each(|(name, text)| controller.write(&format!("roles/site/{name}"), text));
    let site = |[hosts, strategy, batch, mode]: [&str; 4]| -> Invocation {
        let site = controller.errand(&["playbook", "-i", "hosts.ini", "site.yml", "-l", hosts]);
        let site = site.env("ERRAND_SHOW_TOKEN", "1").env("ERRAND_KEEP_OUTCOMES", "1");
        site.var("strategy", strategy).var("batch", batch).mode(mode)
    };
    let clear = || machines.iter().for_each(|machine| _ = machine.run("rm -f /srv/*"));
    let log = |machine: &Machine| machine.run("cat /srv/log 2>&-; :");
    // The attempts of `until` are counted anew in a resumed run.
    let files = |machine: &Machine| {
        machine.run("rm -f /srv/log /srv/attempts");
        machine.snapshot("/srv")
    };
    let state = || machines.each_ref().map(|machine| (log(machine), files(machine)));
    let uncut = VARIANTS.map(|variant| {
        clear();
        (variant, Span::of(&proxy, || _ = site(variant).run().succeeds()), state())
    });

    let mut tally: BTreeMap<Fault, [u32; 2]> = BTreeMap::new();
    for run in 0..runs {
        let (variant, span, wanted) = random.choice(&uncut).unwrap();
        clear();
        let faults = Vec::from_iter((0..random.usize(1..=3)).map(|_| random.choice(FAULTS)));
        let (mut token, mut story) = (None::<String>, format!("run {run}, {variant:?}"));
        for fault in faults.iter().copied().chain([None]) {
            let attempt = site(*variant).args(&Vec::from_iter(token.iter().map(|it| format!("--resume={it}"))));
            let report = match fault {
                Some(fault) => fault.cut(attempt, *span, &machines[0], &proxy, &mut random),
                None => attempt.run(),
            };
            story += &format!("\n--- {fault:?}, exit code {:?}\n{}", report.code, report.output);
            if let Some(fault) = fault.filter(|_| report.code != Some(0)) {
                tally.entry(fault).or_default()[usize::from(token.is_some())] += 1;
            }
            // A run that is stopped before its first play keeps no journal, nor does one that is killed after its last.
            let has_journal = !controller.shell("ls .ansible/errand/journals 2>&-; :").is_empty();
            if report.code == Some(0) || (!has_journal && machines.iter().any(|it| !log(it).is_empty())) {
                assert!(!has_journal, "a journal stays after {story}");
                break;
            }
            assert!(fault.is_some(), "the last run failed in {story}");
            token = report.output.contains(" --resume ").then(|| report.token()).or(token).filter(|_| has_journal);
            if token.is_none() {
                controller.shell("rm -rf .ansible/errand/journals");
            }
        }
        // A runner that is killed takes its outcomes with it, so the task that it was at runs again.
        let may_repeat = faults.contains(&Some(Fault::RunnerKilled));
        machines.iter().for_each(|machine| machine.assert_only_outcomes_stay());
        for ((log, files), (wanted_log, wanted_files)) in state().iter().zip(wanted) {
            let mut seen = HashSet::new();
            let lines = Vec::from_iter(log.lines().filter(|line| seen.insert(*line) || !may_repeat));
            assert_eq!(lines, Vec::from_iter(wanted_log.lines()), "in {story}");
            assert_eq!(files, wanted_files, "in {story}");
        }
    }
    for (fault, [first, resumed]) in tally {
        println!("{fault:?}: stopped {first} first runs and {resumed} resumed ones");
    }
    println!("soak: every resumed run ended as an uncut one does");
}
