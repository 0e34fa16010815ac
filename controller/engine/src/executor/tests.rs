//! Runs small playbooks of tasks that stay on the controller.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use base::config::Config;
use base::value::Map;
use base::vault::Vault;
use jinja::Environment;
use parking_lot::Mutex;
use transport::session::Sessions;

use super::*;
use crate::playbook::{Files, Playbook, Step, TaskId};
use crate::vars::{Inputs, Store};

const FILES: [(&str, &str); 6] = [
    ("registers.yml", "- {hosts: all, tasks: [{fail: , register: answer}], handlers: [{name: restart, debug: }]}"),
    ("other.yml", "- {hosts: all, gather_facts: false, roles: [web]}"),
    ("outer.yml", "- {include_tasks: inner.yml, loop: [same, same], loop_control: {loop_var: inner}}"),
    ("inner.yml", "- debug:"),
    ("roles/web/tasks/main.yml", "- block: [debug: ]\n  always: [import_tasks: more.yml]"),
    ("roles/web/tasks/more.yml", "- debug:"),
];

#[derive(Default)]
struct Started(Mutex<BTreeMap<String, Vec<TaskId>>>);

impl EventListener for Started {
    fn observe(&self, event: &Event) {
        if let Event::HostStarted { id, host, .. } = event {
            self.0.lock().entry(host.to_string()).or_default().push((*id).clone());
        }
    }
}

/// Loads the playbooks in order from a new folder, and hands the last one to `work`.
fn with_playbook<T>(hosts: &str, strategy: &str, names: &[&str], work: impl FnOnce(Arc<Store>, Playbook) -> T) -> T {
    sdk::registry::install(crate::modules());
    let folder = tempfile::tempdir().unwrap();
    // The hosts share the load of the item `y`, which is the second of one and the first of the other.
    let site = format!(
        "- hosts: all\n  gather_facts: false\n  strategy: {strategy}\n  roles: [web]\n  tasks:\n  \
         - include_tasks: outer.yml\n    loop: \"{{{{ ['x', 'y'] if inventory_hostname == 'a' else ['y', 'z'] }}}}\""
    );
    std::fs::create_dir_all(folder.path().join("roles/web/tasks")).unwrap();
    for (name, text) in FILES.into_iter().chain([("site.yml", site.as_str())]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let environment = Environment::new(Config::default(), Vault::default());
    let store = Store::open(Inputs {
        workers: bridge::Plugins::install(&environment),
        environment,
        sources: vec![hosts.into()],
        limit: None,
        extra_vars: Vec::new(),
        run_vars: Map::new(),
        explaining: false,
        reading: Default::default(),
    });
    let store = store.unwrap();
    let files = Files::new(store.clone());
    let load = |name: &&str| Playbook::load(folder.path().join(name).to_str().unwrap(), 0, &files).unwrap();
    work(store, names.iter().map(load).collect::<Vec<_>>().pop().unwrap())
}

fn ids_by_host(hosts: &str, strategy: &str, names: &[&str]) -> BTreeMap<String, Vec<TaskId>> {
    with_playbook(hosts, strategy, names, |store, playbook| {
        let (started, interrupt) = (Started::default(), Interrupt::default());
        let sessions = Sessions::new(store.config(), interrupt.flag());
        let verdict =
            run_plays(&Run::new(store, &sessions, &started, &interrupt, RunOptions::default()), &playbook.plays);
        assert_eq!(verdict.unwrap(), Verdict::Ok);
        started.0.into_inner()
    })
}

#[test]
fn an_id_is_the_path_to_its_task_and_the_iterations_around_it() {
    let ids = ids_by_host("a,b", "linear", &["site.yml"]).remove("b").unwrap();
    assert_eq!(ids.iter().collect::<HashSet<_>>().len(), ids.len());
    let expected = [
        "roles[0] > web > tasks/main.yml > tasks[0] > block[0]",
        "roles[0] > web > tasks/main.yml > tasks[0] > always[0] > tasks/more.yml > tasks[0]",
        "tasks[0]",
        "tasks[0] > outer.yml > tasks[0] #0",
        "tasks[0] > outer.yml > tasks[0] > inner.yml > tasks[0] #0 #0",
        "tasks[0] > outer.yml > tasks[0] > inner.yml > tasks[0] #0 #1",
        "tasks[0] > outer.yml > tasks[0] #1",
        "tasks[0] > outer.yml > tasks[0] > inner.yml > tasks[0] #1 #0",
        "tasks[0] > outer.yml > tasks[0] > inner.yml > tasks[0] #1 #1",
    ];
    let printed: Vec<String> = ids.iter().map(TaskId::to_string).collect();
    assert_eq!(printed, expected.map(|rest| format!("site.yml[0] > plays[0] > {rest}")));
}

#[test]
fn ids_depend_on_neither_the_order_of_loading_nor_the_strategy_nor_the_other_hosts() {
    let usual = ids_by_host("a,b", "linear", &["site.yml"]);
    assert!(usual.len() == 2 && usual["a"] == usual["b"]);
    assert!(usual == ids_by_host("a,b", "linear", &["other.yml", "site.yml", "site.yml"]));
    // With `b` first, the shared item goes first for both hosts.
    let set = |ids: &[TaskId]| ids.iter().cloned().collect::<HashSet<_>>();
    assert!(set(&usual["a"]) == set(&ids_by_host("b,a", "linear", &["site.yml"])["a"]));
    assert!(usual == ids_by_host("a,b", "free", &["site.yml"]));
    assert!(usual["b"] == ids_by_host("b,", "host_pinned", &["site.yml"])["b"]);
}

#[test]
fn a_block_has_a_path_and_keywords_of_its_own() {
    with_playbook("a,", "free", &["site.yml"], |_, playbook| {
        let Step::Role(_, steps) = &playbook.plays[0].sections[1][0] else { panic!("no role") };
        let Step::Block(block) = &steps[0] else { panic!("no block") };
        assert_eq!(block.path.to_string(), "site.yml[0] > plays[0] > roles[0] > web > tasks/main.yml > tasks[0]");
        assert!(block.keywords.always.written().is_some() && block.keywords.strategy.written().is_none());
    });
}

#[test]
fn a_result_that_was_never_sent_can_be_finished() {
    with_playbook("a,", "linear", &["registers.yml"], |store, playbook| {
        let (started, interrupt, play) = (Started::default(), Interrupt::default(), &playbook.plays[0]);
        let sessions = Sessions::new(store.config(), interrupt.flag());
        let run = Run::new(store, &sessions, &started, &interrupt, RunOptions::default());
        let templar = play.vars.scope(None, None).unwrap().into_templar();
        let settings = play_settings::PlaySettings::read(&run, play, &templar).unwrap();
        let batch = batch::Batch::new(&run, play, &settings, play.vars.clone(), &settings.hosts).unwrap();
        notifications::add_handlers(&batch, &play.handlers).unwrap();
        let (task, host) = (Step::main_tasks(&play.sections[1])[0], &batch.hosts[0]);
        let context = task::TaskContext {
            batch: &batch,
            task,
            id: &TaskId { path: task.path.clone(), iterations: Default::default() },
            info: &TaskInfo {
                play_vars: None,
                source: task.clone(),
                title: "".into(),
                module: "".into(),
                check: false,
                in_lockstep: true,
            },
            host,
            recovery: Default::default(),
            upcoming: &upcoming::Upcoming::Unknown,
            claim: &run.forks.claim(&"".into()),
            control: &Default::default(),
            shares_result: false,
            shared_with: None,
            is_replay: false,
            is_alone: true,
        };
        let scope = || batch.scope(&task.inherited, Some(&host.name)).unwrap();
        let fields = Map::new().with("changed", true).with("stdout", "recorded");
        let recorded =
            results::TaskResult { fields: fields.clone(), notifications: vec!["restart".into()], ..Default::default() };
        task::finish(&context, recorded, scope()).unwrap();
        assert_eq!(scope().stored("answer"), Some(fields.into()));
        assert_eq!(host.state().notifications, ["restart"]);
        assert_eq!(run.stats.lock().of(&host.name).changed, 1);
    });
}
