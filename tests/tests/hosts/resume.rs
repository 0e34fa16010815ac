//! `--resume` on real hosts, and over links that break. The CLI suite has the corners of the playbook language.

use errand_tests::hosts::{Controller, Debian, Machine, Proxy, eventually};
use errand_tests::require;

#[test]
fn a_run_that_fails_in_a_looped_include_on_one_of_two_hosts_is_resumed() {
    require!("docker", "debootstrap");
    let (sound, broken) = (Debian::base(), Debian::base());
    let controller = Controller::of(&sound);
    controller.add("db", &broken, "ansible_user=deploy ansible_become=true");
    let unit = "[Service]\nType=oneshot\nExecStart=/bin/sh -c 'echo restarted >>/srv/log'\n";
    controller.write("files/kiln.service", unit);
    controller.write(
        "site.yml",
        "- hosts: all
  tasks:
    - {shell: 'echo first >>/srv/log; head -c 9 /dev/urandom | base64 | tee /srv/drawn', register: drawn}
    - {copy: {src: kiln.service, dest: /etc/systemd/system/}, notify: restart}
    - {include_tasks: inner.yml, loop: [1, 2, 3]}
    - copy: {dest: /srv/back, content: '{{ drawn.stdout }} {{ ansible_facts.service_mgr }}'}
  handlers:
    - {name: restart, systemd: {name: kiln, state: restarted, daemon_reload: true}}",
    );
    controller.write(
        "inner.yml",
        "- shell: echo a{{ item }} >>/srv/log\n- shell: '[ ! -e /srv/broken{{ item }} ] && echo b{{ item }} >>/srv/log'",
    );
    broken.write("/srv/broken2", "");
    let site = || controller.errand(&["playbook", "-i", "hosts.ini", "site.yml"]);
    let stopped = site().run().fails().says("[restart] on db\n");
    broken.run("rm /srv/broken2");
    site().resume(&stopped).args(&["-vvv"]).run().succeeds().never_says("<web>").says("<db>").never_says("Gathering");
    for host in [sound, broken] {
        assert_eq!(host.read("/srv/log"), "first\na1\nb1\na2\nb2\na3\nb3\nrestarted\n");
        assert_eq!(host.read("/srv/back"), format!("{} systemd", host.read("/srv/drawn").trim()));
        assert!(host.temporary_files().is_empty());
    }
}

/// The second item waits for /srv/trap to go. The tasks around it travel with it.
const PLAY: &str = "- hosts: all
  gather_facts: false
  tasks:
    - ping:
    - {copy: {dest: /srv/managed, content: new}, notify: restart}
    - name: step
      shell: 'echo {{ item }} >>/srv/log; while [ {{ item }} = 2 -a -e /srv/trap ]; do sleep 0.02; done; echo out{{ item }}'
      loop: [1, 2, 3]
      register: steps
    - shell: echo {{ steps.results | map(attribute='stdout') | join }} >>/srv/log
  handlers:
    - {name: restart, shell: echo restarted >>/srv/log}";

#[test]
fn a_task_that_was_under_way_when_the_link_broke_runs_once() {
    require!();
    let machine = Machine::full();
    let (controller, proxy) = (Controller::default(), Proxy::to(machine.address));
    let login = "ansible_user=deploy ansible_become=true errand_silence_timeout=2";
    controller.add("web", &machine, &format!("{} {login}", proxy.variables()));
    controller.write("site.yml", PLAY);
    // A link that is forgotten leaves a runner behind that has noticed nothing.
    for (mode, is_forgotten, has_ended, keeps) in
        [("resident", true, true, "false"), ("resident", false, false, "true"), ("oneshot", false, true, "true")]
    {
        let site = || {
            controller
                .errand(&["playbook", "-i", "hosts.ini", "site.yml"])
                .mode(mode)
                .env("ERRAND_KEEP_OUTCOMES", keeps)
        };
        machine.run("rm -f /srv/log /srv/managed; touch /srv/trap /srv/log");
        let running = site().start();
        assert!(eventually(|| machine.read("/srv/log") == "1\n2\n"));
        if is_forgotten {
            proxy.forget()
        } else {
            proxy.cut()
        }
        if has_ended {
            machine.run("rm /srv/trap");
        }
        let stopped = running.finish().is_unreachable().says("may have run:\n  [step] on web\n");
        // A new link would be at hand for the third item, but it must not overtake the second.
        let stopped = stopped.says("The loop was stopped after 2 of 3 items");
        let resumed = site().resume(&stopped).start();
        resumed.await_output("TASK [step]");
        machine.run("rm -f /srv/trap");
        resumed.finish().succeeds().says("[step] was under way on web, and has finished there");
        assert_eq!(machine.read("/srv/log"), "1\n2\n3\nout1out2out3\nrestarted\n", "in {mode} mode");
        proxy.cut();
        machine.assert_nothing_stays();
    }
}
