//! `--live`.

use errand_tests::hosts::{Controller, Machine};
use errand_tests::require;

use crate::MODES;

#[test]
fn lines_arrive_while_the_command_runs() {
    require!("sudo");
    let (machine, controller) = (Machine::full(), Controller::default());
    machine.write("/etc/sudoers.test", "admin ALL=(root) NOPASSWD: ALL\n");
    controller.add("web", &machine, "ansible_user=admin");
    let body = |name: &str| format!("echo {name} began; until [ -e /srv/{name} ]; do sleep 0.05; done; printf ended");
    for (mode, flag) in MODES.into_iter().flat_map(|mode| [(mode, "--diff"), (mode, "--become")]) {
        let names = ["shell", "script", "raw"].map(|module| format!("{module}-{mode}{flag}"));
        controller.write_script("job", &body(&names[1]));
        let tasks = format!("- shell: {}; echo apart >&2\n- script: job\n- raw: {}", body(&names[0]), body(&names[2]));
        let run = controller.tasks(&tasks).mode(mode).args(&["--live", flag]).start();
        for name in names {
            run.await_output(&format!("[web] | {name} began\n"));
            machine.write(&format!("/srv/{name}"), "");
        }
        run.finish().succeeds().says_times(3, "[web] | ended\n").says("[web] ! apart\n");
    }
}
