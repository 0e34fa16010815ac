//! `errand doc --type keyword`.

use base::diagnostic::{Diagnostic, warn};
use base::value::Map;
use engine::playbook::keywords::{Holder, is_own_block_keyword};

/// The name, the type and what it does.
const KEYWORDS: &[(&str, &str, &str)] = &[
    ("action", "string", "The module to run, followed by its arguments."),
    ("always", "list", "Tasks that run after a block, whether or not it failed."),
    ("any_errors_fatal", "bool", "Lets a failure on one host end the play for all hosts."),
    ("args", "dict", "More arguments for the module, as a mapping."),
    ("async", "int", "Runs the task in the background, for at most this many seconds."),
    ("become", "bool", "Whether tasks run as another user."),
    ("become_exe", "string", "The program that changes the user, in place of the method's own."),
    ("become_flags", "string", "The flags for the program that changes the user."),
    ("become_method", "string", "How the user is changed, such as sudo or su."),
    ("become_user", "string", "The user to run as under become."),
    ("block", "list", "Tasks that share keywords, a rescue and an always."),
    ("changed_when", "list", "Conditions that decide whether the task counts as a change."),
    ("check_mode", "bool", "Turns check mode on or off, whatever the command line says."),
    ("collections", "list", "The collections in which short names of modules and roles are looked for."),
    ("connection", "string", "The way to reach the host, such as ssh or local."),
    ("debugger", "string", "When the debugger opens: always, never, on_failed, on_unreachable or on_skipped."),
    ("delay", "float", "The seconds between two attempts."),
    ("delegate_facts", "bool", "Gives the facts of a delegated task to the delegate."),
    ("delegate_to", "string", "The host that runs the task on this host's behalf."),
    ("diff", "bool", "Turns the showing of changes on or off, whatever the command line says."),
    ("environment", "list", "Environment variables for modules. Lookups do not see them."),
    ("fact_path", "string", "The folder on the host that holds local facts."),
    ("failed_when", "list", "Conditions that decide whether the task counts as failed."),
    ("force_handlers", "bool", "Runs notified handlers on hosts that have failed, too."),
    ("gather_facts", "bool", "Whether the play starts by gathering facts."),
    ("gather_subset", "list", "Which groups of facts the play gathers."),
    ("gather_timeout", "int", "The seconds that gathering one group of facts may take."),
    ("handlers", "list", "Tasks that run after a section of the play, on the hosts that notified them."),
    ("hosts", "list", "The hosts and groups that the play runs on, as patterns."),
    ("ignore_errors", "bool", "Lets a host go on after a failed task."),
    ("ignore_unreachable", "bool", "Lets a host go on after a task that could not reach it."),
    ("loop", "list", "Runs the task once for each item of this list."),
    ("loop_control", "class", "A loop's variable names, label, pause and early end."),
    ("max_fail_percentage", "percent", "Ends the run once more than this share of a batch has failed."),
    ("module_defaults", "list", "Arguments that modules, or groups of them, get unless a task gives its own."),
    ("name", "string", "The title in reports. Handlers are notified by it."),
    ("no_log", "bool", "Keeps arguments and results out of all output."),
    ("notify", "list", "The handlers, or their topics, to run if the task changes something."),
    ("order", "string", "The order of hosts: inventory, reverse_inventory, sorted, reverse_sorted or shuffle."),
    ("poll", "int", "The seconds between two looks at a background task. With 0 it is left running."),
    ("port", "int", "The port to connect to."),
    ("post_tasks", "list", "Tasks that run after the roles, the tasks and their handlers."),
    ("pre_tasks", "list", "Tasks that run before the roles."),
    ("register", "", "The variable that gets the result, or a mapping of variables to expressions over it."),
    ("remote_user", "string", "The user to log in as."),
    ("rescue", "list", "Tasks that run on the hosts that failed in a block."),
    ("retries", "int", "How many more attempts the task gets."),
    ("roles", "list", "The roles that run before the play's tasks."),
    ("run_once", "bool", "Runs the task on a batch's first host alone, and gives all of them its result."),
    ("serial", "list", "How many hosts make a batch: a number, a percentage or a list of them."),
    ("strategy", "string", "How hosts move through the play, such as linear or free."),
    ("tags", "list", "Labels that --tags and --skip-tags select by."),
    ("tasks", "list", "The play's main tasks, which run after its roles."),
    ("throttle", "int", "How many hosts may run the task at once."),
    ("timeout", "int", "The seconds after which the task fails."),
    ("until", "list", "Conditions that end the attempts once they hold."),
    ("vars", "dict", "Variables, as a mapping."),
    ("vars_files", "list", "Files of variables for the play."),
    ("vars_prompt", "list", "Variables that are asked for before the play starts."),
    ("when", "list", "Conditions that must hold for a task to run."),
];

const HOLDERS: [Holder; 5] = [Holder::Play, Holder::Role, Holder::Block, Holder::Task, Holder::Handler];

pub fn names() -> impl Iterator<Item = &'static str> {
    KEYWORDS.iter().map(|(name, ..)| *name)
}

pub fn list() -> Map {
    KEYWORDS.iter().map(|(name, _, description)| (*name, *description)).collect()
}

/// An unknown name is only a warning, as in Ansible.
pub fn describe<'a>(wanted: impl Iterator<Item = &'a str>) -> Map {
    let mut described = Map::new();
    for name in wanted {
        match KEYWORDS.iter().find(|(known, ..)| *known == name) {
            Some((_, kind, description)) => _ = described.insert(name, page(name, kind, description)),
            None => warn(Diagnostic::new(format!("Skipping invalid keyword '{name}'")).suggest(name, names())),
        }
    }
    described
}

fn page(name: &str, kind: &str, description: &str) -> Map {
    // Tools check playbooks for Ansible against this, so what only errand allows on a block is left out.
    let takes = |holder: &Holder| holder.takes(name) && !(*holder == Holder::Block && is_own_block_keyword(name));
    let holders = Vec::from_iter(HOLDERS.into_iter().filter(takes).map(|holder| format!("{holder:?}").into()));
    let template = match name {
        "changed_when" | "failed_when" | "until" | "when" => "implicit",
        "collections" | "register" | "vars" => "static",
        _ => "explicit",
    };
    // Keywords with a higher one are read first.
    let priority = match name {
        "collections" | "vars" => 100,
        "vars_files" => 99,
        "roles" => 90,
        "handlers" | "pre_tasks" | "tasks" | "post_tasks" => -1,
        "hosts" => -2,
        _ => 0,
    };
    let page = Map::new().with("applies_to", holders).with("description", description);
    let page = page.with("priority", priority).with("template", template);
    if kind.is_empty() { page } else { page.with("type", kind) }
}
