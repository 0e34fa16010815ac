//! The limit on open files.

use std::path::Path;

use errand_tests::hosts::{Controller, Invocation, Machine};
use errand_tests::require;

/// `limits` is a script of `ulimit` commands.
fn under(controller: &Controller, limits: &str) -> Invocation {
    let script = format!("{limits}; exec \"$0\" playbook -i hosts.ini site.yml \"$@\"");
    controller.program(Path::new("sh")).args(&["-ec", &script]).args(&[errand_tests::errand_binary()])
}

#[test]
fn the_limit_is_raised_for_errand_but_not_for_its_commands() {
    let controller = Controller::default();
    controller.write("hosts.ini", "here ansible_connection=local\n");
    controller.tasks(
        "- {shell: ulimit -n, register: module}\n- {raw: ulimit -n, register: bare}\n\
         - debug: {msg: \"{{ module.stdout }} {{ bare.stdout | trim }} {{ lookup('pipe', 'ulimit -n') }}\"}\n\
         - debug: {msg: \"{{ lookup('pipe', 'grep files /proc/$PPID/limits').split()[3] }} for errand\"}",
    );
    under(&controller, "ulimit -n 900; ulimit -Sn 200").run().succeeds().says("200 200 200").says("900 for errand");
}

#[test]
fn idle_connections_are_closed_when_hosts_outnumber_open_files() {
    require!();
    let (machine, controller) = (Machine::busybox(), Controller::default());
    controller.add("web[10:49]", &machine, "errand_exec_mode=shell");
    controller.add("db[1:2]", &machine, "");
    for (strategy, client, hosts, count) in [("linear", "ssh2", "all", 42), ("free", "openssh", "web1*,web2*,db*", 22)]
    {
        let task = "{shell: 'echo {{ inventory_hostname }} >>/srv/log'}";
        let play =
            format!("- {{hosts: '{hosts}', gather_facts: false, strategy: {strategy}, tasks: [{task}, {task}]}}");
        controller.write("site.yml", play);
        under(&controller, "ulimit -n 64").client(client).args(&["-vvv"]).run().succeeds().says("CLOSE the idle");
        assert_eq!(machine.run("sort /srv/log | uniq -c | grep -c ' 2 '; rm /srv/log"), count.to_string());
        machine.assert_nothing_stays();
    }
}
