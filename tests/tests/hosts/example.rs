//! The playbooks in examples/, as the README runs them, and the manual's first run over SSH.

use errand_tests::hosts::{Container, Controller, Debian, Host, Machine, skip};
use errand_tests::manual::{follow, getting_started};
use errand_tests::{cache_folder, require, workspace_root};

fn arguments() -> [String; 5] {
    let playbook = workspace_root().join("examples/site.yml");
    ["-i", "hosts.ini", "-e", "root=/srv/greeter", &playbook.to_string_lossy()].map(str::to_owned)
}

fn converges_and_shows_drift(host: &Host) {
    let controller = Controller::of(host);
    for mode in ["resident", "oneshot"] {
        host.run("rm -rf /srv/greeter");
        let play = || controller.errand(&["playbook"]).args(&arguments()).mode(mode);
        play().args(&["-vvv"]).run().succeeds().counts("web", "changed=5").says("READY: the runner is up");
        play().run().succeeds().counts("web", "changed=0");
        host.write("/srv/greeter/etc/environment", "PORT=1\n");
        let edited = host.snapshot("/srv");
        let drift = play().args(&["--check", "--diff"]).run().succeeds();
        drift.counts("web", "changed=1").says_times(1, "\n@@").says("\n-PORT=1\n+PORT=8080\n");
        assert_eq!(host.snapshot("/srv"), edited);
        host.assert_nothing_stays();
    }
}

#[test]
fn over_ssh() {
    require!();
    converges_and_shows_drift(&Machine::busybox());
}

#[test]
fn getting_started_reaches_a_host() {
    require!();
    let machine = Machine::full();
    let controller = Controller::of(&machine);
    follow(&(getting_started("An inventory") + &getting_started("A playbook")), &controller);
    let section = getting_started("A host over SSH");
    let (before, after) = section.split_once("ansible_host=web1.example.com").unwrap();
    let address = format!("ansible_host={} ansible_port={}", machine.address.ip(), machine.address.port());
    assert_eq!(follow(&format!("{before}{address}{after}"), &controller), 2);
    assert_eq!(machine.run("cat /home/admin/hello/greeting"), "Hello from web1");
}

#[test]
fn over_docker_exec() {
    require!("docker");
    converges_and_shows_drift(&Container::docker());
}

#[test]
fn files_and_recap_equal_those_of_ansible_and_whichever_runs_second_changes_nothing() {
    require!("python3");
    let program = cache_folder().join("ansible/bin/ansible-playbook");
    if !program.exists() {
        skip("ansible-core is not installed; run tests/install-ansible");
        return;
    }
    let machine = Machine::full();
    let controller = Controller::default();
    let ssh = controller.path(".ssh").display().to_string();
    let variables = format!(
        "ansible_python_interpreter=/usr/bin/python3 ansible_pipelining=true ansible_ssh_private_key_file={ssh}/id_ed25519 \
         ansible_ssh_args='-o UserKnownHostsFile={ssh}/known_hosts -o ControlMaster=auto -o ControlPersist=2s'"
    );
    controller.add("web", &machine, &variables);
    let errand = || controller.errand(&["playbook"]).args(&arguments()).run().succeeds();
    let ansible = || {
        let invocation =
            controller.program(&program).env("LANG", "C.UTF-8").env("ANSIBLE_SSH_TRANSFER_METHOD", "piped");
        invocation.args(&arguments()).run().succeeds()
    };

    let (recap, files) = (ansible().recap("web"), machine.snapshot("/srv"));
    let converged = errand().counts("web", "changed=0").recap("web");
    machine.run("rm -r /srv/greeter");
    assert_eq!((errand().recap("web"), machine.snapshot("/srv")), (recap, files));
    assert_eq!(ansible().recap("web"), converged);
}

#[test]
fn the_nginx_role_serves_its_page_on_a_host_without_python() {
    require!("docker", "debootstrap");
    let host = Debian::base();
    let playbook = workspace_root().join("examples/nginx/site.yml");
    let play = || host.controller.errand(&["playbook", "-i", "hosts.ini", &playbook.to_string_lossy()]);
    // A reload returns before nginx has opened the port.
    let page = |port| host.run(&format!("curl -sSf --retry 5 --retry-connrefused http://127.0.0.1:{port}/"));

    play().run().succeeds().says("RUNNING HANDLER [website : Reload nginx]");
    assert!(page(8080).contains("Served by debian, which runs Debian."));
    assert!(host.run("crontab -l -u publisher").contains("*/5 * * * * cat /proc/uptime > /var/www/example/uptime.txt"));
    play().run().succeeds().counts("web", "changed=0").never_says("RUNNING HANDLER");

    play().var("website_port", "8081").run().succeeds().counts("web", "changed=2");
    assert!(page(8081).contains("Served by debian"));
    assert_eq!(host.run("ls /usr/bin | grep python || true"), "");
}
