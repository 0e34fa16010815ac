//! `errand test`, on an image with nothing but busybox.

use std::process::Command;

use errand_tests::hosts::{Controller, Invocation, build_root, eventually, output_of};
use errand_tests::require;

struct Project {
    files: Controller,
    image: String,
}

impl Project {
    fn new() -> Self {
        let (files, image) = (Controller::default(), format!("errand-test-{:x}", fastrand::u64(..)));
        build_root(&files.path("root"));
        files.shell(&format!("tar -C root -c . | docker import - {image}"));
        Self { files, image }
    }

    fn test(&self, arguments: &[&str]) -> Invocation {
        self.files.errand(&["test", "--image", &self.image, "--run-arg=--network=none"]).args(arguments)
    }

    fn containers(&self) -> String {
        output_of(Command::new("docker").args(["ps", "-aq", &format!("--filter=ancestor={}", self.image)]))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        _ = Command::new("docker").args(["rm", "--force"]).args(self.containers().lines()).output();
        _ = Command::new("docker").args(["rmi", "--force", &self.image]).output();
    }
}

#[test]
fn a_role_passes_only_if_it_settles_and_is_verified() {
    require!("docker");
    let project = Project::new();
    let tasks = "- copy: {content: '{{ word }}', dest: /srv/word}\n  become: true\n\
                 - {name: Restless, shell: date >> /srv/log, tags: restless}\n";
    project.files.write("roles/web/tasks/main.yml", tasks);
    project.files.write("verify.yml", "- hosts: all\n  tasks:\n    - command: grep hello /srv/word\n");
    let restless = project.test(&["roles/web", "-e", "word=a"]).run().exits(6);
    restless.says("1 task(s) changed in the second run:\n  - web : Restless (").says("main.yml:3)");
    let calm = |word| project.test(&["web", "--skip-tags=restless", "--verify=verify.yml", "-e", word]).run();
    calm("word=hello").succeeds().says("Passed");
    calm("word=other").fails().says("ended at 'verify'");
    project.test(&["web", "-t", "none"]).run().exits(1).says("nothing was tested");
    project.files.write("prepare.yml", "- {hosts: db, gather_facts: false, tasks: [{ping: , when: false}]}");
    let prepared = |group| project.test(&["web", "-t", "restless", "--prepare=prepare.yml", "-g", group]).run();
    prepared("web").exits(1).says("nothing was prepared");
    prepared("db").exits(6);
    project.test(&["web", "--command=/missing"]).run().exits(1).says("could not start");
    project.test(&["web", "--command=/bin/true", "--ready=false"]).run().exits(1).says("has stopped");
    project
        .files
        .write("rescued.yml", "- {hosts: all, tasks: [{block: [shell: 'date >> /log; false'], rescue: [ping: ]}]}");
    project.test(&["rescued.yml"]).run().exits(6).says("- shell (");
    project.test(&["web"]).run_with_closed_output().exits(141).says("standard output was closed");
    assert_eq!(project.containers(), "");
    project.test(&["web", "-t", "restless", "--keep", "--ready=true"]).run().exits(6).says("It is kept");
    assert_ne!(project.containers(), "");
}

#[test]
fn every_play_and_delegate_stays_in_the_container() {
    require!("docker");
    let project = Project::new();
    project.files.write("group_vars/web.yml", "ansible_connection: local\nword: hello\n");
    let play = |hosts: &str, name: &str, more: &str| {
        let path = project.files.path(name);
        format!(
            "- hosts: {hosts}\n  tasks:\n    - file: {{path: {}, state: directory}}\n      {more}\n",
            path.display()
        )
    };
    let plays = [
        play("web:&eu", "own", "failed_when: word != 'hello'"),
        play("db*", "delegated", "delegate_to: localhost"),
        play("localhost", "local", "connection: local"),
    ];
    project.files.write("site.yml", plays.concat());
    let made = || ["own", "delegated", "local"].map(|name| project.files.path(name).exists());
    project.test(&["site.yml"]).run().succeeds().says("changed=3");
    assert_eq!(made(), [false; 3]);
    project.test(&["site.yml", "--allow-localhost"]).run().succeeds();
    assert_eq!(made(), [false, true, true]);
}

#[test]
fn the_container_goes_after_any_signal() {
    require!("docker");
    let project = Project::new();
    project.files.write("roles/slow/tasks/main.yml", "- {name: Slow, shell: touch /tmp/begun; sleep 600}\n");
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let running = project.test(&["slow"]).start();
        running.await_output("Slow");
        let has_begun = ["exec", &project.containers(), "test", "-e", "/tmp/begun"].map(str::to_owned);
        assert!(eventually(|| Command::new("docker").args(&has_begun).status().unwrap().success()));
        running.signal(signal);
        if signal != libc::SIGKILL {
            running.await_output("Press Ctrl-C again");
            running.signal(signal);
        }
        assert_eq!(running.finish().code, (signal != libc::SIGKILL).then_some(99));
        assert!(eventually(|| project.containers().is_empty()));
    }
}

#[test]
fn a_site_gets_a_container_for_each_host_and_no_real_one_is_reached() {
    require!("docker");
    let (project, real) = (Project::new(), std::net::TcpListener::bind("0.0.0.0:0").unwrap());
    real.set_nonblocking(true).unwrap();
    let port = real.local_addr().unwrap().port();
    project.files.write("hosts.ini", format!("[web]\nweb1 ansible_host=127.0.0.1\nweb2 ansible_connection=local\n[lb]\nlb\n[all:vars]\nansible_port={port}"));
    project.files.write("host_vars/lb.yml", "ansible_host: front.invalid");
    project.files.write("group_vars/web.yml", "word: hello");
    let site = "
- hosts: web
  serial: 1
  tasks:
  - copy: {content: '{{ word }} {{ ansible_facts.hostname }}', dest: /srv/index.html}
  - shell: {cmd: 'busybox httpd -h /srv && touch /srv/started', creates: /srv/started}
  - {lineinfile: {path: /srv/backends, line: '{{ ansible_host }}', create: true}, delegate_to: lb}
  - {uri: {url: 'http://{{ ansible_host }}/'}, delegate_to: localhost}";
    let verify = "
- hosts: lb
  tasks:
  - shell: for host in $(cat /srv/backends) web1; do busybox wget -qO- $host; done
    register: pages
    failed_when: pages.stdout != 'hello web1hello web2hello web1'
  - shell: busybox nc -w 1 {{ ansible_host | regex_replace('[0-9]+$', '1') }} {{ ansible_port }} </dev/null || true
  - {command: 'busybox nc -w 1 front.invalid 1', register: bound, failed_when: \"'bad address' in bound.stderr\"}";
    project.files.write("site.yml", site);
    project.files.write("verify.yml", verify);
    let test = project.files.errand(&[
        "test",
        "site.yml",
        "-i",
        "hosts.ini",
        "--verify=verify.yml",
        "--image",
        &project.image,
    ]);
    let report = test.run().succeeds().says("Starting 3 containers").says("localhost run in a container of their own");
    let network = report.output.split_once("on the network ").unwrap().1.lines().next().unwrap();
    assert!(!output_of(Command::new("docker").args(["network", "ls"])).contains(network));
    assert!(real.accept().is_err() && project.containers().is_empty());
}
