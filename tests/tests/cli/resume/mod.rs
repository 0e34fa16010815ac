//! `--resume`, on the local hosts a, b and c. Each step adds its name to its host's log, so the logs show what has run.

mod cuts;
mod edits;
mod failures;
mod journal;
mod loops;
mod repeating;
mod state;

use errand_tests::hosts::{Controller, Invocation};

/// Fails while there is a file such as `a.deploy`, and waits while there is one such as `a.deploy.slow`.
const STEP: &str = r#"[ ! -e "$1.$2" ] || { echo "$2!" >>"$1.log"; exit 1; }
echo "$2" >>"$1.log"; while [ -e "$1.$2.slow" ]; do sleep 0.02; done; echo "$2 of $1""#;

struct Project(Controller);

impl std::ops::Deref for Project {
    type Target = Controller;

    fn deref(&self) -> &Controller {
        &self.0
    }
}

impl Project {
    /// With one play for a and b, of which `keywords` are the lines.
    fn new(keywords: &str) -> Self {
        let project = Self(Controller::default());
        project.write("hosts.ini", "[two]\na\nb\n[more]\nc\n[all:vars]\nansible_connection=local\n");
        project.write_script("bin/step", STEP);
        project.play(keywords);
        project
    }

    fn play(&self, keywords: &str) {
        self.yaml("site.yml", &format!("- hosts: two\n  gather_facts: false\n  {}\n", keywords.replace('\n', "\n  ")));
    }

    fn add_play(&self, hosts: &str, tasks: &str) {
        let earlier = std::fs::read_to_string(self.path("site.yml")).unwrap();
        self.yaml("site.yml", &format!("{earlier}- {{hosts: {hosts}, gather_facts: false, tasks: [{tasks}]}}\n"));
    }

    /// `STEP(x)` stands for the keys of a task with that name, which runs the step x.
    fn yaml(&self, name: &str, text: &str) {
        let step = regex_lite::Regex::new(r"STEP\(([a-z0-9]+)([^)]*)\)").unwrap();
        let keys = r#"name: $1, command: "step {{ inventory_hostname }} $1$2""#;
        self.write(name, &*step.replace_all(text, keys));
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = std::fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{text}");
        self.yaml(name, &text.replacen(old, new, 1));
    }

    fn site(&self) -> Invocation {
        self.errand(&["playbook", "-i", "hosts.ini", "site.yml"])
    }

    /// Makes exactly these steps fail, such as `a.deploy`.
    fn breaks(&self, steps: &str) -> &Self {
        self.shell(&format!("rm -f $(cat broken 2>&-); echo {steps} >broken; touch broken {steps}"));
        self
    }

    fn mend(&self) -> &Self {
        self.breaks("")
    }

    fn log(&self, host: &str) -> String {
        std::fs::read_to_string(self.path(&format!("{host}.log"))).unwrap_or_default().trim().replace('\n', " ")
    }

    #[track_caller]
    fn has_run(&self, logs: &[&str]) {
        assert_eq!(Vec::from_iter(["a", "b", "c"].into_iter().take(logs.len()).map(|host| self.log(host))), logs);
    }

    fn journals(&self) -> Vec<std::path::PathBuf> {
        let entries = self.path(".ansible/errand/journals").read_dir();
        entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect()
    }
}

const THREE_STEPS: &str = "tasks: [{STEP(one)}, {STEP(two)}, {STEP(three)}]";

#[test]
fn a_host_goes_on_inside_a_looped_include_and_the_other_is_left_alone() {
    let project = Project::new(
        "tasks:
         - {STEP(first), register: first}
         - {include_tasks: inner.yml, loop: [1, 2, 3]}
         - debug: {msg: 'back: {{ first.stdout }}'}
         \nhandlers: [{STEP(restart)}]",
    );
    project.yaml("inner.yml", "[{STEP(x{{ item }}), notify: restart}, {STEP(y{{ item }})}]");
    let stopped = project.breaks("a.y2").site().run().fails();
    let stopped = stopped.says("Handlers that were notified and have not run:\n  [restart] on a\n");
    let resumed = project.mend().site().resume(&stopped).run().succeeds().says("back: first of a");
    let resumed = resumed.never_says("[b]").never_says("TASK [first]").never_says("--resume").never_says("WARNING");
    resumed.counts("a", "ok=5 changed=4 failed=0").counts("b", "ok=0 changed=0");
    project.has_run(&["first x1 y1 x2 y2! y2 x3 y3 restart", "first x1 y1 x2 y2 x3 y3 restart"]);
    assert!(project.journals().is_empty() && !project.path(".errand-outcomes").exists());
    project.site().resume(&stopped).run().exits(1).says("There is no journal for this token");
}

#[test]
fn a_resumed_run_is_resumed_under_every_strategy() {
    for strategy in ["linear", "free", "host_pinned"] {
        let project = Project::new(&format!("strategy: {strategy}\nroles: [r]\npost_tasks: [{{STEP(last)}}]"));
        project.yaml("roles/r/tasks/main.yml", "[{STEP(one), notify: h}, {STEP(two{{ item }}), loop: [1, 2, 3]}]");
        project.yaml("roles/r/handlers/main.yml", "[{STEP(h)}]");
        let first = project.breaks("a.one b.two2").site().run().fails();
        let second = project.breaks("a.two3 b.h").site().resume(&first).run().fails();
        assert_eq!(first.token(), second.token());
        project.mend().site().resume(&first).run().succeeds();
        project.has_run(&["one! one two1 two2 two3! two3 h last", "one two1 two2! two3 two2 h! h last"]);
    }
}

#[test]
fn shuffled_batches_keep_their_hosts_and_later_plays_follow() {
    let project = Project::new("serial: 1\norder: shuffle\ntasks: [{STEP(one), run_once: true}, {STEP(two)}]");
    project.edit("site.yml", "hosts: two", "hosts: all");
    project.add_play("all", "{STEP(next)}");
    let stopped = project.breaks("b.two").site().run().fails();
    project.mend().site().resume(&stopped).run().succeeds();
    project.has_run(&["one two next", "one two! two next", "one two next"]);
}

#[test]
fn a_later_playbook_runs_after_the_one_that_is_resumed() {
    let project = Project::new(THREE_STEPS);
    project.yaml("later.yml", "- {hosts: two, gather_facts: false, tasks: [{STEP(four)}, {STEP(five)}]}");
    let both = || project.site().args(&["later.yml"]);
    project.breaks("a.two");
    let stopped = both().run().fails();
    project.breaks("b.five");
    both().resume(&stopped).run().fails();
    project.mend();
    both().resume(&stopped).run().succeeds();
    project.has_run(&["one two! two three four five", "one two three four five! five"]);
}

#[test]
fn a_limit_leaves_the_other_hosts_for_later_and_the_first_runs_selection_holds() {
    let project = Project::new("tasks: [{STEP(one), tags: t}, {STEP(two), tags: t}, {STEP(untagged)}]");
    project.edit("site.yml", "hosts: two", "hosts: all");
    let stopped = project.breaks("a.two b.two").site().args(&["-t", "t", "-l", "a,b"]).run().fails();
    project.mend().site().resume(&stopped).args(&["-l", "c"]).run().exits(1).says("leaves none of the hosts");
    let part = project.site().resume(&stopped).args(&["-l", "b"]).run().succeeds().says("more to do: a\n");
    project.has_run(&["one two!", "one two! two", ""]);
    project.site().resume(&part).run().succeeds();
    project.has_run(&["one two! two", "one two! two", ""]);
    assert!(project.journals().is_empty());
}

#[test]
fn a_check_previews_the_rest_and_spoils_nothing() {
    let project =
        Project::new("tasks: [{STEP(one)}, {STEP(two)}, copy: {dest: '{{ inventory_hostname }}.txt', content: x}]");
    let stopped = project.breaks("a.two").site().run().fails();
    let before = std::fs::read(&project.journals()[0]).unwrap();
    let preview = project.mend().site().resume(&stopped).args(&["--check"]).run().succeeds().counts("a", "changed=1");
    assert!(std::fs::read(&project.journals()[0]).unwrap() == before && !project.path("a.txt").exists());
    project.site().resume(&preview).run().succeeds().counts("a", "changed=2");
    project.has_run(&["one two! two", "one two"]);
}

#[test]
fn a_run_that_only_checked_is_not_taken_for_a_real_one() {
    let project = Project::new("tasks: [{STEP(one)}, assert: {that: ready is defined}]");
    let stopped = project.site().args(&["--check"]).run().fails();
    project.site().resume(&stopped).var("ready", "1").run().exits(5).says("made with --check");
    project.site().resume(&stopped).var("ready", "1").args(&["--check"]).run().succeeds();
    project.has_run(&["", ""]);
}
