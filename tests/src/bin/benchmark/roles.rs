//! The three ordinary roles in tests/benchmark, converged, over SSH as a sudo user on a host with systemd.

use std::time::Duration;

use errand_tests::hosts::{Controller, Debian, Proxy};
use errand_tests::workspace_root;

use crate::stage::{self, Tool, median, timed};

/// sudo would send a mail each time that it cannot resolve the host's name. The peers' modules need Python.
const PREPARE: &str = "echo '127.0.1.1 debian' >>/etc/hosts
    apt-get -qq update 2>/dev/null; apt-get -qq --no-install-recommends install python3-apt >/dev/null 2>&1";

pub fn converged() {
    let mut debian = Debian::roles(&[]);
    debian.run(PREPARE);
    debian.over_ssh(|debian, address| {
        let proxy = Proxy::to(address);
        let controllers = ["", &proxy.variables()].map(|variables| {
            let controller = Controller::default();
            controller.add("web", debian, &format!("ansible_user=deploy {variables}"));
            controller.shell(&format!("cp -r '{}'/* .", workspace_root().join("tests/benchmark").display()));
            controller
        });
        timed(Tool::Errand.playbook(&controllers[0]));
        let recap = timed(Tool::Errand.playbook(&controllers[0])).1.counts("web", "changed=0").recap("web");
        proxy.delay(Duration::from_millis(50));

        println!("Each tool reports {recap}.\n");
        stage::table(&["Three roles, converged", "errand", "Volant", "Times errand", "Mitogen", "Times errand"]);
        for (link, controller) in ["On loopback", "At 50 ms"].into_iter().zip(&controllers) {
            let run = |tool: Tool| {
                let (time, report) = timed(tool.playbook(controller));
                report.counts("web", &recap);
                time
            };
            let errand = median(7, || run(Tool::Errand));
            // Its first run leaves the agent and the connection that the others use.
            run(Tool::Volant);
            let [volant, mitogen] = [median(7, || run(Tool::Volant)), run(Tool::Mitogen)];
            let peer = |time: f64| format!("{time:.2} s | {:.1}", time / errand);
            println!("| {link} | {errand:.2} s | {} | {} |", peer(volant), peer(mitogen));
        }
    });
}
