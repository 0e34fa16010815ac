//! Generated plays give the same output and files with look-ahead and without.

use errand_tests::require;
use fastrand::Rng;

use super::SlowLink;

const PEERS: &str = "{{ ansible_play_hosts | length }}";

fn indented(tasks: &str) -> String {
    tasks.lines().map(|line| format!("  {line}\n")).collect()
}

/// Writes a play, and the files and roles that it includes.
struct Writer<'a> {
    random: Rng,
    link: &'a SlowLink,
    count: usize,
}

impl Writer<'_> {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        self.random.choice(choices).unwrap()
    }

    /// Commands write to a journal, which so shows what has run, how often, as whom and in what order.
    fn action(&mut self, path: &str) -> String {
        let word = self.pick(&["a", "a", "{{ word }}", "{{ hostvars[inventory_hostname].word }}", PEERS]);
        let note = format!("echo {} {word} {{{{ inventory_hostname }}}} $(id -u) >> /srv/journal", self.count);
        match self.random.u8(..24) {
            0 => format!("file: {{path: '{path}', state: absent}}"),
            1 => format!("file: {{path: '{path}', mode: '06{}6'}}", self.pick(&["4", "6"])),
            2..=4 => format!("copy: {{content: '{word}', dest: '{path}', force: {}}}", self.random.bool()),
            5 => format!("template: {{src: note.j2, dest: '{path}'}}"),
            6..=8 => format!("lineinfile: {{path: '{path}', line: '{word}', create: true}}"),
            9 => format!("blockinfile: {{path: '{path}', block: '{{{{ last.changed | default(0) }}}}', create: true}}"),
            10 | 11 => format!("shell: '{note}; echo b > {path}'"),
            12 => format!("shell: {{cmd: '{note}; touch {path}', creates: '{path}'}}"),
            13 | 14 => format!("shell: '{note}; grep a {path}'"),
            15 | 16 => format!("set_fact: {{word: '{}'}}", self.pick(&["a", "b", "{{ last.rc | default(7) }}"])),
            17 => format!("include_vars: {}.yml", self.pick(&["a", "b"])),
            18 => "debug: {msg: '{{ word }} {{ last is changed }}'}".into(),
            19 => format!("getent: {{database: passwd, key: {}}}", self.pick(&["root", "deploy"])),
            20 => "assert: {that: word != 'b', quiet: true}".into(),
            _ => format!("stat: {{path: '{path}'}}"),
        }
    }

    fn condition(&mut self) -> String {
        let condition = self.pick(&[
            "last is changed",
            "last is not changed",
            "last is failed",
            "last is not skipped",
            "last.rc | default(1) == 0",
            "last.stat.exists | default(false)",
            "not last.stat.exists | default(true)",
            "\"'a' in last.stdout | default('')\"",
            "word == 'a'",
            "inventory_hostname == 'two'",
            "\"'root' in getent_passwd | default({})\"",
        ]);
        if self.random.u8(..4) == 0 { format!("  when: {condition}\n") } else { String::new() }
    }

    fn task(&mut self) -> String {
        let is_looped = self.random.u8(..5) == 0;
        let path = if is_looped { "/srv/f{{ item }}".into() } else { format!("/srv/f{}", self.random.u8(..3)) };
        let mut task = format!("- {}\n  register: last\n{}", self.action(&path), self.condition());
        if is_looped {
            task += &format!("  loop: {:?}\n", (0..3).map(|_| self.random.u8(..3)).collect::<Vec<_>>());
        }
        for choices in [
            &["", "", "become: true", "become: true", "become: true\n  become_user: clerk"][..],
            &[
                "",
                "ignore_errors: true",
                "ignore_errors: true",
                "failed_when: false",
                "failed_when: last.rc | default(0) > 1",
            ],
            &["", "", "", "changed_when: false", "changed_when: last.rc | default(0) == 0", "check_mode: true"],
            &["", "", "", "notify: note"],
            &["", "", "", "", "", "", "until: last is succeeded\n  retries: 1\n  delay: 0"],
            &[[""; 12].as_slice(), &["run_once: true", "delegate_to: one", "any_errors_fatal: true"]].concat(),
        ] {
            task +=
                &Some(self.pick(choices)).filter(|it| !it.is_empty()).map_or(String::new(), |it| format!("  {it}\n"));
        }
        // Most tasks of a converged play change nothing, which a repeat comes close to.
        task.repeat(self.random.usize(1..3))
    }

    fn steps(&mut self, count: usize, depth: usize) -> String {
        (0..count).map(|_| self.step(depth)).collect()
    }

    fn step(&mut self, depth: usize) -> String {
        self.count += 1;
        let name = format!("part{}", self.count);
        match if depth < 2 { self.random.u8(..20) } else { u8::MAX } {
            0 | 1 => {
                let (body, rest) = (indented(&self.steps(3, depth + 1)), indented(&self.steps(2, depth + 1)));
                format!("- block:\n{body}  {}:\n{rest}", self.pick(&["rescue", "always"]))
            }
            2 | 3 => {
                self.link.controller.write(&format!("{name}.yml"), self.steps(2, depth + 1));
                let repeat = format!("  loop: [1, 2]\n  loop_control: {{loop_var: {name}}}\n");
                format!(
                    "- include_tasks: {name}.yml\n{}{}",
                    self.condition(),
                    if self.random.bool() { &repeat } else { "" }
                )
            }
            4 => {
                self.link.controller.write(&format!("roles/{name}/tasks/main.yml"), self.steps(2, depth + 1));
                self.link.controller.write(&format!("roles/{name}/vars/main.yml"), "word: c");
                format!("- include_role: {{name: {name}, public: {}}}\n", self.random.bool())
            }
            5 => "- meta: flush_handlers\n".into(),
            _ => self.task(),
        }
    }

    /// A failure ends only its own block, so that most of the play is reached. Before the last tasks a host may drop out.
    fn play(&mut self) -> String {
        let keyword = self.pick(&["", "", "serial: 1", "any_errors_fatal: true", "max_fail_percentage: 10"]);
        let loser = self.pick(&["one", "two", "two", "nobody"]);
        let block = |_| format!("- block:\n{}  rescue:\n  - debug: {{msg: rescued}}\n", indented(&self.steps(4, 0)));
        let blocks: String = (0..6).map(block).collect();
        format!(
            "- hosts: all\n  {keyword}\n  gather_facts: false\n  pre_tasks:\n  - set_fact: {{word: a, last: {{}}}}\n  tasks:\n{}  \
             post_tasks:\n  - {{command: 'test {{{{ inventory_hostname }}}} != {loser}', throttle: 1}}\n{}  \
             handlers:\n  - {{name: note, shell: 'echo handler >> /srv/journal; rm -f /srv/f0'}}\n",
            indented(&blocks),
            indented(&self.steps(4, 0)),
        )
    }
}

fn compare(hosts: &[&str], seeds: std::ops::Range<u64>) {
    let (link, mut saved) = (SlowLink::with_sudo(hosts), 0);
    link.controller.write("vars/a.yml", "word: a");
    link.controller.write("vars/b.yml", "other: b");
    let varying =
        regex_lite::Regex::new(r#"ansible-local-\d+|--resume \w+|"(delta|start|end)": "[^"]*"|\.errand[-.\w]*"#)
            .unwrap();
    let more = std::env::var("ERRAND_TEST_SEEDS").map_or(0, |count| count.parse().unwrap());
    for seed in seeds.start..seeds.end + more {
        link.controller.write("site.yml", Writer { random: Rng::with_seed(seed), link: &link, count: 0 }.play());
        let mut run = |look_ahead: &str| {
            link.machine.run("rm -f /srv/*; chmod 777 /srv; touch /srv/journal; chmod 666 /srv/journal");
            let before = link.proxy.round_trips();
            let play = link.controller.errand(&["playbook", "-i", "hosts.ini", "site.yml", "-f1", "--diff"]);
            let output = play.var("errand_look_ahead", look_ahead).run().says("PLAY RECAP").output;
            let trips = (link.proxy.round_trips() - before) as i64;
            saved += if look_ahead == "true" { -trips } else { trips };
            format!(
                "{}\n{}{}",
                varying.replace_all(&output, ""),
                link.machine.snapshot("/srv"),
                link.machine.read("/srv/journal")
            )
        };
        let (with, without) = (run("true"), run("false"));
        let diff = similar::TextDiff::from_lines(&without, &with).unified_diff().to_string();
        assert!(with == without, "seed {seed}:\n{diff}");
    }
    assert!(saved > 10, "only {saved} round trips were saved");
}

#[test]
fn for_one_host() {
    require!("sudo");
    compare(&["one"], 0..6);
}

#[test]
fn for_two_names_of_one_machine() {
    require!("sudo");
    compare(&["one", "two"], 1000..1003);
}
