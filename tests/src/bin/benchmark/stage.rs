//! The tools, the plays and the clock that all sections share.

use std::time::{Duration, Instant};

use errand_tests::cache_folder;
use errand_tests::hosts::{Controller, Host, Invocation, Report};

/// `N` is the task's number, and `ROOT` its host's folder, so that every task has a file of its own.
pub const TASKS: [(&str, &str); 4] = [
    ("file", "file: {path: 'ROOT/folder-N', state: directory, mode: '0755'}"),
    ("copy", "copy: {src: page.html, dest: 'ROOT/copy-N', mode: '0644'}"),
    ("template", "template: {src: settings.j2, dest: 'ROOT/template-N', mode: '0644'}"),
    ("lineinfile", "lineinfile: {path: 'ROOT/lines-N', regexp: ^port=, line: 'port={{ 8000 + N }}', create: true}"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tool {
    Errand,
    Volant,
    Mitogen,
    Pipelining,
    Ansible,
}

/// `count` tasks, which take turns among `kinds`.
pub fn tasks(kinds: &[(&str, &str)], count: usize) -> String {
    let task = |n: usize| {
        kinds[n % kinds.len()].1.replace('N', &n.to_string()).replace("ROOT", "/srv/{{ inventory_hostname }}")
    };
    (0..count).map(|n| format!("- {}\n", task(n))).collect()
}

/// A controller for inventory names that all reach `host`, with these variables.
pub fn controller(host: &Host, names: &[String], variables: &str) -> Controller {
    let controller = Controller::default();
    controller.add(&names[0], host, variables);
    let lines: String = names[1..].iter().map(|name| format!("{name} {} {variables}\n", host.variables)).collect();
    controller.append("hosts.ini", &lines);
    controller.write("page.html", "<p>A page of about a kilobyte.</p>\n".repeat(30));
    controller.write("settings.j2", "{% for n in range(20) %}\nkey{{ n }} = {{ inventory_hostname }}\n{% endfor %}\n");
    empty(host, names);
    controller
}

pub fn empty(host: &Host, names: &[String]) {
    host.run(&format!("cd /srv; rm -rf {0}; mkdir {0}", names.join(" ")));
}

pub fn names(count: usize) -> Vec<String> {
    (0..count).map(|n| format!("web{n}")).collect()
}

pub fn one_host() -> [String; 1] {
    ["web".into()]
}

impl Tool {
    pub fn label(self) -> &'static str {
        match self {
            Self::Errand => "errand",
            Self::Volant => "Volant",
            Self::Mitogen => "Ansible with Mitogen",
            Self::Pipelining => "Ansible with pipelining",
            Self::Ansible => "Ansible",
        }
    }

    pub fn play(self, controller: &Controller, tasks: &str) -> Invocation {
        controller.tasks(tasks);
        self.playbook(controller)
    }

    /// Runs the controller's site.yml.
    pub fn playbook(self, controller: &Controller) -> Invocation {
        if self == Self::Errand {
            return controller.errand(&["playbook", "-i", "hosts.ini", "site.yml"]);
        }
        let (cache, ssh) = (cache_folder(), controller.path(".ssh").display().to_string());
        if self == Self::Volant {
            // It keeps its connection and its agent between runs.
            return (controller.program(&cache.join("volant/bin/volant")))
                .args(&["playbook", "-i", "hosts.ini", "site.yml"])
                .var("ansible_ssh_private_key_file", &format!("{ssh}/id_ed25519"))
                .var("ansible_ssh_common_args", &format!("-oUserKnownHostsFile={ssh}/known_hosts"))
                .env("VOLANT_AGENT_DIR", cache.join("volant/agents"))
                .env("ANSIBLE_COLLECTIONS_PATH", cache.join("collections"))
                .env("PATH", format!("{}:/usr/bin:/bin", cache.join("ansible/bin").display()));
        }
        // The shared connection ends soon after a run, so that each run connects as errand does.
        let options = format!("-C -o UserKnownHostsFile={ssh}/known_hosts -o ControlMaster=auto -o ControlPersist=1s");
        let ansible = (controller.program(&cache.join("ansible/bin/ansible-playbook")))
            .args(&["-i", "hosts.ini", "site.yml", "--forks=20", "--private-key", &format!("{ssh}/id_ed25519")])
            .env("LANG", "C.UTF-8")
            .env("ANSIBLE_SSH_ARGS", options)
            .env("ANSIBLE_SSH_TRANSFER_METHOD", "piped")
            .env("ANSIBLE_COLLECTIONS_PATH", cache.join("collections"))
            .env("ANSIBLE_PYTHON_INTERPRETER", "/usr/bin/python3")
            .env("ANSIBLE_PIPELINING", if self == Self::Pipelining { "1" } else { "0" });
        std::thread::sleep(Duration::from_millis(1500));
        match self {
            Self::Mitogen => ansible
                .env("ANSIBLE_STRATEGY_PLUGINS", cache.join("mitogen/ansible_mitogen/plugins/strategy"))
                .env("ANSIBLE_STRATEGY", "mitogen_linear"),
            _ => ansible,
        }
    }
}

/// The seconds that a successful run takes as a whole process, and its report.
pub fn timed(invocation: Invocation) -> (f64, Report) {
    let start = Instant::now();
    let report = invocation.start().wait();
    (start.elapsed().as_secs_f64(), report.succeeds())
}

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

pub fn median(rounds: usize, mut measure: impl FnMut() -> f64) -> f64 {
    middle((0..rounds).map(|_| measure()).collect())
}

pub fn middle(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// The most memory that a running process has held, in MB.
pub fn peak_memory(status_file: &std::path::Path) -> Option<f64> {
    let status = std::fs::read_to_string(status_file).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

/// Runs to its end, and calls `sample` meanwhile. Gives the controller's peak memory in MB.
pub fn watched(invocation: Invocation, mut sample: impl FnMut()) -> (f64, Report) {
    let (mut running, mut peak) = (invocation.start(), 0.0);
    while !running.has_ended() {
        peak = peak_memory(format!("/proc/{}/status", running.pid()).as_ref()).unwrap_or(peak);
        sample();
        std::thread::sleep(Duration::from_millis(10));
    }
    (peak, running.wait().succeeds())
}

pub fn table(headings: &[&str]) {
    println!("| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
}
