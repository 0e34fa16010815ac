//! Every Python module of two large collections must get as far as its argument check on a host with only busybox, or name
//! the library that it lacks.

use errand_tests::cache_folder;
use errand_tests::hosts::{Container, Controller};

use crate::tools::{Tools, entries};

const COLLECTIONS: [&str; 2] = ["ansible.posix", "community.general"];

/// What `AnsibleModule` says of arguments that it refuses.
const CHECKED: [&str; 6] = [
    "Unsupported parameters",
    "missing required arguments",
    "following is required",
    "are missing: ",
    "required together",
    "required by",
];

pub fn start_on_lent_python(_: &Tools) -> Vec<String> {
    let (host, mut differences) = (Container::docker(), Vec::new());
    let controller = Controller::of(&host);
    // In a folder beside the playbook, a collection's modules run in place of the native ones.
    controller.shell(&format!("ln -s {} collections", cache_folder().join("collections").display()));
    println!("| Collection | Modules | Check their arguments | Name a library | Neither |\n|---|---|---|---|---|");
    for collection in COLLECTIONS {
        let plugins =
            controller.path("collections/ansible_collections").join(collection.replace('.', "/")).join("plugins");
        // A module with an action of its name is not called as it stands.
        let is_module = |name: &String| !name.starts_with('_') && !plugins.join(format!("action/{name}.py")).exists();
        let files =
            entries(&plugins.join("modules")).into_iter().filter(|file| file.extension().is_some_and(|it| it == "py"));
        let names =
            Vec::from_iter(files.filter_map(|file| Some(file.file_stem()?.to_str()?.to_owned())).filter(is_module));
        let task =
            |name| format!("- {{{collection}.{name}: {{no_such_option: 1}}, ignore_errors: true, timeout: 60}}\n");
        let play = controller.tasks(&names.iter().map(task).collect::<String>()).var("errand_lend_python", "always");
        let report =
            play.env("ERRAND_ANSIBLE_CORE_PYTHON", cache_folder().join("ansible/bin/python")).start().wait().succeeds();
        let (mut checked, mut lacking) = (0, 0);
        for task in report.output.split("\nTASK [").skip(1) {
            if CHECKED.iter().any(|phrase| task.contains(phrase)) {
                checked += 1;
            } else if task.contains("-m pip install") || task.contains("errand lends no bindings") {
                lacking += 1;
            } else {
                differences.push(task.lines().take(2).collect::<Vec<_>>().join("\n"));
            }
        }
        println!("| {collection} | {} | {checked} | {lacking} | {} |", names.len(), names.len() - checked - lacking);
    }
    host.assert_nothing_stays();
    differences
}
