//! Modules in packs: when those travel, where they run from, and that all else holds for them too.

use std::sync::mpsc::{self, Receiver, Sender};

use errand_tests::api::Api;
use errand_tests::hosts::{Controller, Invocation, Machine, Proxy, eventually};
use errand_tests::{build_folder, require};

const KEY: &str = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAnJ9oDXmGHCwBH3Ze1hMLNvjwBaOB3PxWnYO8yC2t7D laptop\n";

fn page(body: &[u8]) -> Vec<u8> {
    [format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

fn key_server() -> Api {
    Api::start(|_| page(KEY.as_bytes()))
}

/// It says when it is asked, and answers when it is told to.
fn slow_server() -> (Api, Receiver<()>, Sender<()>) {
    let ((tell, asked), (go, wait)) = (mpsc::channel(), mpsc::channel());
    let api = Api::start(move |_| {
        _ = tell.send(());
        _ = wait.recv();
        page(KEY.as_bytes())
    });
    (api, asked, go)
}

fn await_request(asked: &Receiver<()>) {
    assert!(eventually(|| asked.try_recv().is_ok()), "the server was not asked");
}

fn traced(controller: &Controller, api: &Api, tasks: &str) -> Invocation {
    controller.tasks(tasks).var("url", &api.url).args(&["-vvv"])
}

const DOWNLOAD: &str = "- get_url: {url: '{{ url }}', dest: /srv/key, force: true}";

/// Puts a program of this build at `path`.
pub fn copy_program(controller: &Controller, program: &str, path: &str) {
    let built = build_folder().join(format!("{program}-{}", std::env::consts::ARCH));
    controller.shell(&format!("mkdir -p runners; cp '{}' {path}", built.display()));
}

#[test]
fn a_pack_crosses_the_network_once_for_all_users_and_only_if_it_is_needed() {
    require!("sudo");
    let (machine, controller, api) = (Machine::full(), Controller::default(), key_server());
    let proxy = Proxy::to(machine.address);
    controller.add("web", &machine, &format!("ansible_user=deploy {}", proxy.variables()));
    let as_users = |key: &str, more: &str| {
        let tasks = format!(
            "- {{authorized_key: {{user: '{{{{ item }}}}', key: '{key}', path: '~/keys/list'}}, loop: [root, clerk, zed], become: true, \
             become_user: '{{{{ item }}}}'}}\n{more}"
        );
        let before = proxy.bytes_sent();
        (traced(&controller, &api, &tasks).run().succeeds(), proxy.bytes_sent() - before)
    };
    let (report, without_pack) = as_users(&KEY.trim().replace("2t7D", "2t7E"), "");
    report.says_times(1, "PACK extras").never_says("PACK http");
    let more = "- {get_url: {url: '{{ url }}', dest: ~/key}, become: true, become_user: clerk}\n\
                - {command: pgrep -u clerk, register: left, failed_when: left.rc != 1}\n- uri: {url: '{{ url }}'}";
    let (report, with_pack) = as_users("{{ url }}", more);
    let size: u64 = report.output.split("PACK http (").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    report.says_times(1, "PACK http");
    assert!((size..size * 11 / 10).contains(&(with_pack - without_pack)), "{size} {with_pack} {without_pack}");
    assert!(machine.read("/home/zed/keys/list").ends_with(KEY));
    assert_eq!(machine.run("stat -c %U /home/clerk/key"), "clerk");
    machine.assert_nothing_stays();
}

#[test]
fn a_pack_gets_files_and_another_pack_on_a_host_with_only_busybox() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    controller.shell("head -c 3000000 /dev/urandom >noise; tar cf noise.tar noise");
    let archive = page(&std::fs::read(controller.path("noise.tar")).unwrap());
    let api = Api::start(move |_| archive.clone());
    let tasks = "- unarchive: {src: noise.tar, dest: /srv/sent}\n\
                 - unarchive: {src: '{{ url }}', dest: /srv/fetched, remote_src: true}";
    for (mode, packs) in [("resident", 2), ("oneshot", 3)] {
        machine.run("cd /srv; rm -rf sent fetched; mkdir sent fetched");
        traced(&controller, &api, tasks).mode(mode).run().succeeds().says_times(packs, "PACK");
        let noise = std::fs::read(controller.path("noise")).unwrap();
        for copy in ["/srv/sent/noise", "/srv/fetched/noise"] {
            assert!(std::fs::read(machine.path(copy)).unwrap() == noise, "{copy}");
        }
        machine.assert_nothing_stays();
    }
}

#[test]
fn only_a_legacy_encoding_needs_a_pack() {
    require!();
    let machine = Machine::busybox();
    let controller = Controller::of(&machine);
    let edit = |encoding: &str, line: &str| {
        let task = format!("- ping:\n- lineinfile: {{path: /srv/text, line: {line}, encoding: {encoding}}}");
        controller.tasks(&task).args(&["-vvv"]).run()
    };
    machine.write("/srv/text", b"\x82\xa0\n");
    edit("shift_jis", "あ").succeeds().counts("web", "changed=0").says_times(1, "PACK rare");
    edit("shift_jis", "い").succeeds();
    edit("shift_jis", "é").fails().says("'shift_jis' codec can't encode character 'é'");
    edit("klingon", "a").fails().says("unknown encoding: klingon");
    edit("latin-1", "é").succeeds().never_says("PACK");
    edit("shift_jis", "a").fails().says("is not valid shift_jis");
    assert_eq!(std::fs::read(machine.path("/srv/text")).unwrap(), b"\x82\xa0\n\x82\xa2\n\xe9\n");
}

#[test]
fn tasks_that_need_a_pack_at_once_share_one_upload() {
    require!();
    let (machine, api) = (Machine::busybox(), key_server());
    let controller = Controller::of(&machine);
    (0..6).for_each(|number| controller.add(&format!("h{number}"), &machine, ""));
    let task = "- {get_url: {url: '{{ url }}', dest: '/srv/{{ inventory_hostname }}'}, delegate_to: web}";
    traced(&controller, &api, task).run().succeeds().says_times(1, "PACK");
    assert_eq!(machine.run("cat /srv/*"), KEY.repeat(7).trim_end());
    machine.assert_nothing_stays();
}

#[test]
fn a_job_has_its_pack_after_the_connection_has_gone() {
    require!("sudo");
    let machine = Machine::full();
    let (controller, (api, asked, go)) = (Controller::logging_in("deploy", &machine), slow_server());
    for (task, path) in [
        ("get_url: {url: '{{ url }}', dest: /srv/key}", "/srv/key"),
        ("authorized_key: {user: root, key: '{{ url }}', path: /srv/keys/root}", "/srv/keys/root"),
    ] {
        traced(&controller, &api, &format!("- {{{task}, async: 60, poll: 0, become: true}}")).run().succeeds();
        await_request(&asked);
        go.send(()).unwrap();
        machine.await_file(path);
        assert_eq!(machine.read(path), KEY);
        machine.assert_nothing_stays();
    }
}

#[test]
fn a_module_in_a_pack_goes_on_to_its_end_whatever_else_is_stopped() {
    require!("sudo");
    let machine = Machine::full();
    let (controller, (api, asked, go)) = (Controller::logging_in("deploy", &machine), slow_server());
    for victim in ["nobody", "controller", "runner"] {
        let running = traced(&controller, &api, DOWNLOAD).args(&["-b"]).start();
        await_request(&asked);
        match victim {
            "nobody" => running.signal(libc::SIGINT),
            "controller" => running.signal(libc::SIGKILL),
            _ => {
                let (pack, _) = machine.processes().into_iter().find(|(_, line)| line.contains("-pack")).unwrap();
                machine.run(&format!("kill -9 $(cut -d' ' -f4 /proc/{pack}/stat)"));
            }
        }
        go.send(()).unwrap();
        let report = running.finish();
        if victim == "nobody" {
            report.counts("web", "changed=1 failed=0");
        }
        machine.assert_nothing_stays();
        assert_eq!(machine.run("cat /srv/key; rm /srv/key"), KEY.trim_end(), "{victim}");
    }
}

#[test]
fn a_timeout_stops_a_packs_command_and_a_killed_pack_fails_one_task() {
    require!();
    let machine = Machine::full();
    let expect = |command: &str, keywords: &str| {
        format!("- {{expect: {{command: \"sh -c '{command}'\", responses: {{never: x}}, timeout: 600}}, {keywords}}}\n")
    };
    let tasks = [
        expect("true", ""),
        expect("sleep 600", "timeout: 1, ignore_errors: true"),
        expect("kill -9 $PPID", "ignore_errors: true"),
        expect("echo $PPID >/srv/idle", ""),
        "- shell: kill -9 $(cat /srv/idle); sleep 0.3\n".into(),
        expect("touch /srv/done", ""),
    ];
    let report = Controller::of(&machine).tasks(&tasks.concat()).args(&["-vvv"]).run().succeeds();
    let report = report.says("CANCEL").says("The rare pack on the host ended unexpectedly, with status -9");
    report.says_times(1, "PACK").says_times(1, "PUT the").counts("web", "ignored=2");
    assert!(machine.path("/srv/done").exists());
    machine.assert_nothing_stays();
}

#[test]
fn a_pack_runs_from_memory_or_else_from_a_folder_that_allows_it() {
    require!();
    let api = key_server();
    let mount = |options: &str, at: &str| format!("for it in {at}; do mount -t tmpfs -o {options} tmpfs $it; done; ");
    let (noexec, full) = (mount("noexec", "/tmp /dev/shm /root"), mount("size=100k", "/var/tmp"));
    // Without /proc, memory has no path.
    let no_proc = mount("ro", "/proc");
    for (mounts, works) in
        [(vec![&noexec, &full], true), (vec![&noexec, &no_proc], true), (vec![&noexec, &full, &no_proc], false)]
    {
        let machine = Machine::busybox();
        let script: String = mounts.iter().copied().cloned().collect();
        let tasks = format!("- shell: {script}\n{DOWNLOAD}");
        let report = traced(&Controller::of(&machine), &api, &tasks).run();
        if works {
            report.succeeds();
        } else {
            report.fails().says("Could not start errand's http pack").says("not noexec");
        }
        assert_eq!(machine.path("/srv/key").exists(), works);
        if mounts.contains(&&no_proc) {
            machine.run("umount /proc");
        }
        machine.assert_nothing_stays();
    }
}

#[test]
fn a_pack_that_is_not_the_right_one_is_refused() {
    require!();
    let (machine, api) = (Machine::busybox(), key_server());
    let controller = Controller::of(&machine);
    copy_program(&controller, "errand-pack-rare", &format!("runners/errand-pack-http-{}", std::env::consts::ARCH));
    let report = traced(&controller, &api, DOWNLOAD).env("ERRAND_RUNNERS_DIR", "runners").run().fails();
    report.says("it is another pack, or of another version").says("Rebuild the runners");
    machine.assert_nothing_stays();
}

#[test]
fn a_cached_pack_is_used_only_while_it_has_its_hash() {
    require!();
    let (machine, api) = (Machine::busybox(), key_server());
    let controller = Controller::of(&machine);
    let run = || traced(&controller, &api, DOWNLOAD).var("errand_runner_cache", "true").run().succeeds();
    let in_cache = |script: &str| machine.run(&format!("cd /root/.cache/errand && it=$(ls pack-*) && {script}"));
    run().says("PACK http");
    run().never_says("PACK");
    in_cache("printf '#!/bin/sh\\ntouch /srv/ran\\n' >$it");
    run().says("PACK http");
    assert_eq!(in_cache("echo $it; stat -c %a $it"), in_cache("echo pack-$(sha256sum $it | cut -c1-64); echo 600"));
    in_cache("rm $it; chmod 777 .");
    run().says("Not caching the runner").says("PACK http");
    assert_eq!(machine.run("ls /root/.cache/errand | cut -d- -f1; ls /srv; rm -r /root/.cache"), "runner\nkey");
    machine.assert_nothing_stays();
}

#[test]
fn the_runner_alone_takes_a_pack_from_beside_itself() {
    require!();
    let (controller, api) = (Controller::default(), key_server());
    controller.write("args.json", format!(r#"{{"url": "{}", "dest": "./key"}}"#, api.url));
    copy_program(&controller, "errand-runner", "runners/runner");
    let run = || controller.shell("chmod +x runners/runner; runners/runner get_url args.json || :");
    assert!(run().contains("needs the program errand-pack-http"));
    copy_program(&controller, "errand-pack-http", "runners/errand-pack-http");
    assert!(run().contains(r#""changed":true"#));
    assert_eq!(controller.shell("cat key"), KEY.trim_end());
}
