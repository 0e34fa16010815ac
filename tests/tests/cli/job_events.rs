//! errand under the real ansible-runner.

use std::path::{Path, PathBuf};

use errand_tests::hosts::{Controller, skip};
use errand_tests::{ansible_python, cache_folder, errand_links};
use serde_json::{Value, json};

const PLAYBOOK: &str = "\
- hosts: nobody
- name: All kinds
  hosts: all
  gather_facts: false
  roles: [part]
  tasks:
    - {name: say, debug: {msg: \"\\e[Ke30=\\e[4D\\e[K\"}, changed_when: true, notify: last}
    - {debug: {msg: '{{ item }}'}, loop: [1, 2], when: item == 1}
    - {ping: , when: false}
    - {ping: , with_items: [1]}
    - {ansible.builtin.fail: , ignore_errors: true}
    - {include_tasks: more.yml, loop: [1]}
    - {ansible.legacy.debug: , until: false, retries: 1, delay: 0, ignore_errors: true}
    - {copy: {content: x, dest: ./never}, check_mode: true, diff: true, vars: {ansible_python_interpreter: /usr/bin/python3}}
    - meta: flush_handlers
    - fail: {msg: over}
  handlers:
    - {name: last, debug: }
";

fn prepare() -> Option<(Controller, PathBuf)> {
    let runner = cache_folder().join("runner/bin/ansible-runner");
    if !runner.exists() && !skip("ansible-runner is not installed; run tests/install-ansible-runner") {
        return None;
    }
    let project = Controller::default();
    project.write("job/inventory/hosts", "here ansible_connection=local\n");
    project.write("job/project/site.yml", PLAYBOOK);
    project.write("job/project/more.yml", "- set_stats: {data: {crop: kale}}\n");
    project.write("job/project/roles/part/tasks/main.yml", "- {name: inside, debug: }\n");
    project.shell("mkdir bin");
    errand_links(&project.path("bin"));
    Some((project, runner))
}

/// The fields that do not differ from one run to the next.
fn events(project: &Controller, folder: &str) -> Vec<Value> {
    let files = project.path(folder).join("job_events").read_dir().unwrap();
    let read = |path: PathBuf| serde_json::from_slice::<Value>(&std::fs::read(path).unwrap()).unwrap();
    let mut events: Vec<Value> = files.map(|file| read(file.unwrap().path())).collect();
    events.retain(|event| !["verbose", "warning", "deprecated"].iter().any(|name| event["event"] == *name));
    events.sort_by_key(|event| event["counter"].as_u64());
    let fields = "playbook play play_pattern task task_action resolved_action task_path role host handler ignore_errors \
                  event_loop included_file ok changed failures dark skipped ignored rescued processed artifact_data";
    let main = |event: &Value| {
        let data = &event["event_data"];
        let parent = events.iter().find(|other| other["uuid"] == event["parent_uuid"]).map(|parent| &parent["event"]);
        json!([
            event["event"],
            parent,
            data["res"]["msg"],
            Value::from_iter(fields.split(' ').map(|name| data[name].clone()))
        ])
    };
    events.iter().map(main).collect()
}

#[test]
fn events_are_those_of_ansible() {
    let (Some((project, runner)), Some(python)) = (prepare(), ansible_python()) else { return };
    let run =
        |name| project.program(&runner).args(&["run", "job", "-p", "site.yml", "-i", name]).env("LANG", "C.UTF-8");
    run("ours").run().exits(2).says("PLAY RECAP").says_times(1, "[WARNING]");
    project.shell("grep -q '\"event\": \"warning\"' job/artifacts/ours/job_events/*");
    run("theirs").env("PATH", format!("{}:/usr/bin:/bin", python.parent().unwrap().display())).run().exits(2);
    let (ours, theirs) = (events(&project, "job/artifacts/ours"), events(&project, "job/artifacts/theirs"));
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert!(ours.len() == theirs.len() && ours.len() > 25);
    assert_eq!(project.shell("cat job/artifacts/ours/status").trim(), "failed");
}

#[test]
fn a_job_goes_through_a_worker_and_ad_hoc_has_events_too() {
    let Some((project, runner)) = prepare() else { return };
    let script =
        format!("mkdir back; {0} transmit job -p site.yml | {0} worker | {0} process back -i far", runner.display());
    project.program(Path::new("sh")).args(&["-c", &script]).run().says("PLAY RECAP");
    let far = events(&project, "back/artifacts/far");
    assert!(far.len() > 25 && far[0][0] == "playbook_on_start" && far[far.len() - 1][0] == "playbook_on_stats");
    assert_eq!(project.shell("cat back/artifacts/far/status").trim(), "failed");

    let ad_hoc = ["run", "job", "-m", "ping", "--hosts", "all", "-i", "one"];
    project.program(&runner).args(&ad_hoc).run().succeeds().says("here | SUCCESS");
    assert!(events(&project, "job/artifacts/one").iter().any(|event| event[0] == "runner_on_ok"));
}
