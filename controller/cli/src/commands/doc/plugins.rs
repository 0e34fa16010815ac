//! The plugins that are built into errand, other than modules. Linters check names against these lists.

use jinja::{filter_names, lookup_names, test_names};
use transport::connection::{ConnectionPlugin, PLUGINS};

/// The kind, the full name and the summary.
const BUILT_IN: &[(&str, &str, &str)] = &[
    ("become", "ansible.builtin.su", "Becomes another user through su"),
    ("become", "ansible.builtin.sudo", "Becomes another user through sudo"),
    ("become", "community.general.doas", "Becomes another user through doas"),
    ("cache", "ansible.builtin.jsonfile", "Keeps facts in a JSON file for each host"),
    ("cache", "ansible.builtin.memory", "Keeps facts for one run"),
    ("callback", "ansible.builtin.default", "The usual report of a playbook"),
    ("callback", "ansible.builtin.junit", "Writes results as JUnit XML"),
    ("callback", "ansible.builtin.minimal", "The usual report of an ad hoc command"),
    ("callback", "ansible.builtin.oneline", "Puts each result on one line"),
    ("callback", "ansible.builtin.tree", "Writes each host's result to a file"),
    ("callback", "ansible.posix.json", "Reports the run as one JSON document"),
    ("callback", "ansible.posix.profile_tasks", "Shows how long each task took"),
    ("callback", "ansible.posix.timer", "Shows how long the run took"),
    ("inventory", "ansible.builtin.advanced_host_list", "Reads a list of hosts with ranges"),
    ("inventory", "ansible.builtin.auto", "Hands a file to the plugin that it names"),
    ("inventory", "ansible.builtin.constructed", "Computes variables and groups from earlier sources"),
    ("inventory", "ansible.builtin.generator", "Makes a host for each combination of some lists"),
    ("inventory", "ansible.builtin.toml", "Reads groups and hosts from a TOML file"),
    ("inventory", "ansible.builtin.host_list", "Reads a list of hosts with commas"),
    ("inventory", "ansible.builtin.ini", "Reads an INI file"),
    ("inventory", "ansible.builtin.script", "Runs a program that prints JSON"),
    ("inventory", "ansible.builtin.yaml", "Reads a YAML file"),
    ("shell", "ansible.builtin.sh", "A POSIX login shell"),
    ("shell", "ansible.posix.csh", "A login shell of the csh family"),
    ("shell", "ansible.posix.fish", "The fish login shell"),
    ("strategy", "ansible.builtin.debug", "Like linear, and a task that fails opens the debugger"),
    ("strategy", "ansible.builtin.free", "Each host goes through the play at its own pace"),
    ("strategy", "ansible.builtin.host_pinned", "A host keeps its turn until the end of the play"),
    ("strategy", "ansible.builtin.linear", "Every host finishes a task before any starts the next"),
    ("vars", "ansible.builtin.host_group_vars", "Reads group_vars and host_vars"),
];

pub const KINDS: [&str; 17] = [
    "module",
    "become",
    "cache",
    "callback",
    "cliconf",
    "connection",
    "filter",
    "httpapi",
    "inventory",
    "keyword",
    "lookup",
    "netconf",
    "role",
    "shell",
    "strategy",
    "test",
    "vars",
];

/// The full names and summaries of errand's own plugins of this kind, in order.
pub fn listed(kind: &str) -> Vec<(String, String)> {
    let mut names = match kind {
        "filter" => filter_names(),
        "lookup" => lookup_names(),
        "test" => test_names(),
        "connection" => {
            let row =
                |plugin: &&ConnectionPlugin| (format!("{}.{}", plugin.collection, plugin.name), plugin.summary.into());
            let mut rows: Vec<_> = PLUGINS.iter().map(row).collect();
            rows.sort();
            return rows;
        }
        _ => {
            let of_kind = BUILT_IN.iter().filter(|(other, ..)| *other == kind);
            return of_kind.map(|(_, name, summary)| (name.to_string(), summary.to_string())).collect();
        }
    };
    names.sort();
    names.into_iter().map(|name| (name, format!("A {kind} that is built into errand"))).collect()
}

#[cfg(test)]
mod tests {
    use base::config::Config;
    use transport::session::{ConnectionKeywords, Endpoint};

    use super::*;

    #[test]
    fn the_listed_connections_and_become_methods_are_accepted() {
        let accepts = |keywords| Endpoint::resolve("web", &keywords, &|_| Ok(None), &Config::default(), None).map(drop);
        for (name, _) in listed("become") {
            accepts(ConnectionKeywords {
                escalate: Some(true),
                become_method: Some(name),
                ..ConnectionKeywords::default()
            })
            .unwrap();
        }
        for (name, _) in listed("connection") {
            let refusal = accepts(ConnectionKeywords { connection: Some(name), ..ConnectionKeywords::default() }).err();
            assert!(!refusal.is_some_and(|error| error.to_string().contains("plugin")));
        }
    }
}
