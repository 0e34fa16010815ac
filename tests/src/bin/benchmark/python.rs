//! What a module in Python costs over loopback SSH: one more task of it, and a Python that is lent for it.

use errand_tests::cache_folder;
use errand_tests::hosts::{Controller, Invocation, Machine};

use crate::stage::{self, Tool, median, one_host, timed};

const TOOLS: [Tool; 3] = [Tool::Errand, Tool::Volant, Tool::Mitogen];
const ROUNDS: usize = 3;
const FEW: usize = 4;

/// Converged tasks of modules that no tool here has a native version of.
const MODULES: [(&str, &str); 4] = [
    ("reads a file", "community.general.read_csv: {path: /srv/staff.csv}"),
    ("runs a program", "community.general.git_config_info: {name: core.editor, scope: file, path: /srv/gitconfig}"),
    ("imports `cryptography`", "community.crypto.openssl_privatekey_info: {path: /srv/site.key}"),
    ("is the project's own", "count_staff: {path: /srv/staff.csv}"),
];

const OWN_MODULE: &str = "from ansible.module_utils.basic import AnsibleModule
from ansible.module_utils.staff import count
module = AnsibleModule({'path': {'type': 'path', 'required': True}}, supports_check_mode=True)
module.exit_json(changed=False, count=count(module.params['path']))";
const OWN_UTILS: &str = "def count(path):\n    with open(path) as file:\n        return len(file.readlines())";

const PREPARE: &str = "cd /srv; printf 'name,desk\\nana,4\\n' >staff.csv; printf '[core]\\neditor = ed\\n' >gitconfig
    openssl genpkey -config /dev/null -algorithm ed25519 -out site.key";

pub fn modules_and_lending() {
    let machine = Machine::full();
    machine.run(PREPARE);
    stage::table(&["One more task of a module that", "errand", "Volant", "Times errand", "Mitogen", "Times errand"]);
    for (login, variables) in [("", ""), (", through sudo", "ansible_user=deploy ansible_become=true")] {
        let controller = stage::controller(&machine, &one_host(), variables);
        controller.write("library/count_staff.py", OWN_MODULE);
        controller.write("module_utils/staff.py", OWN_UTILS);
        for module in MODULES {
            // The tools take turns, so that the machine's drift falls on all alike.
            let rounds = [(); ROUNDS].map(|()| TOOLS.map(|tool| one_more(tool, &controller, module) * 1000.0));
            let [errand, volant, mitogen] = [0, 1, 2].map(|tool| stage::middle(rounds.map(|round| round[tool]).into()));
            let peer = |time: f64| format!("{time:.1} ms | {:.1}", time / errand);
            println!("| {}{login} | {errand:.1} ms | {} | {} |", module.0, peer(volant), peer(mitogen));
        }
    }
    println!();
    lending(&machine);
}

fn play(tool: Tool, controller: &Controller, tasks: &str) -> Invocation {
    let play = tool.play(controller, tasks).env("ANSIBLE_COLLECTIONS_PATH", cache_folder().join("collections"));
    play.env("ERRAND_ANSIBLE_CORE_PYTHON", cache_folder().join("ansible/bin/python"))
}

fn one_more(tool: Tool, controller: &Controller, module: (&str, &str)) -> f64 {
    let time = |count| {
        let (time, report) = timed(play(tool, controller, &stage::tasks(&[module], count)));
        report.counts("web", &format!("ok={count} changed=0"));
        time
    };
    let many = if tool == Tool::Mitogen { 44 } else { 204 };
    if tool == Tool::Volant {
        time(1);
    }
    (time(many) - time(FEW)) / (many - FEW) as f64
}

/// Beside the same run on a host with a Python of its own. The layers are in the controller's cache.
fn lending(with_python: &Machine) {
    let bare = Machine::busybox();
    bare.write("/srv/staff.csv", with_python.read("/srv/staff.csv"));
    bare.write("/srv/site.key", with_python.read("/srv/site.key"));
    stage::table(&["Lending to busybox, for a module that", "Adds", "Sends", "The first time, with packing"]);
    let own = stage::controller(with_python, &one_host(), "");
    for module in [MODULES[0], MODULES[2]] {
        let lent = stage::controller(&bare, &one_host(), "");
        let time = |controller| timed(play(Tool::Errand, controller, &stage::tasks(&[module], 1))).0;
        let first = time(&lent) - time(&own);
        let added = median(5, || time(&lent) - time(&own));
        // Each file is a line of JSON and then a layer.
        let bytes: f64 =
            lent.shell("tail -qn +2 .ansible/errand/python/* | wc -c").parse().expect("wc prints a number");
        println!("| {} | {added:.2} s | {:.1} MB | {first:.2} s |", module.0, bytes / 1e6);
    }
}
