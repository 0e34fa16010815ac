//! The native modules, one file or folder each, in folders by subject. A folder's `mod.rs` lists its modules.

pub mod accounts;
pub mod commands;
pub mod facts;
pub mod files;
pub mod network;
pub mod packages;
pub mod security;
pub mod services;
mod shared;
pub mod storage;
pub mod system;
pub mod undo;

use sdk::{Module, Pack};

const FOLDERS: &[&[&Module]] = &[
    accounts::MODULES,
    commands::MODULES,
    facts::MODULES,
    files::MODULES,
    network::MODULES,
    packages::MODULES,
    security::MODULES,
    services::MODULES,
    storage::MODULES,
    system::MODULES,
    undo::MODULES,
];

/// For a program that holds them all.
pub fn all() -> impl Iterator<Item = &'static Module> {
    FOLDERS.iter().copied().flatten().copied()
}

/// One entry for each module.
pub type Table = [Module; count()];

const fn count() -> usize {
    let (mut count, mut folders) = (0, FOLDERS);
    while let [folder, rest @ ..] = folders {
        (count, folders) = (count + folder.len(), rest);
    }
    count
}

/// The modules as the program of `pack` knows them, or with `None` the runner. Put it in a `static`: only what is
/// chosen at compile time keeps the other modules' code out of the program.
pub const fn table(pack: Option<Pack>) -> Table {
    let mut table = [const { FOLDERS[0][0].as_seen_from(None) }; count()];
    let (mut filled, mut folders) = (0, FOLDERS);
    while let [folder, rest @ ..] = folders {
        let mut modules = *folder;
        while let [module, rest @ ..] = modules {
            table[filled] = module.as_seen_from(pack);
            (filled, modules) = (filled + 1, rest);
        }
        folders = rest;
    }
    table
}

/// A scratch folder in which every module runs by its name.
#[cfg(test)]
fn test_host() -> sdk::testing::Host {
    sdk::registry::install(all());
    sdk::testing::Host::new()
}

#[cfg(test)]
mod tests {
    use protocol::{ModuleRequest, Syslog};
    use sdk::find;
    use sdk::params::{Kind, Spec};
    use sdk::syslog::line_for;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_module_answers_to_its_names_only() {
        sdk::registry::install(all());
        for name in ["ping", "ansible.builtin.ping", "ansible.legacy.ping"] {
            assert_eq!(find(name).unwrap().name, "ping");
        }
        assert!(find("community.general.ping").is_none());
    }

    #[test]
    fn each_module_is_linked_into_one_program_and_known_to_all() {
        let tables = [
            None,
            Some(Pack::Http),
            Some(Pack::Archives),
            Some(Pack::Extras),
            Some(Pack::Packages),
            Some(Pack::Rare),
            Some(Pack::Undo),
        ]
        .map(table);
        for (index, module) in all().enumerate() {
            assert!(tables.iter().all(|table| table[index].name == module.name));
            assert_eq!(tables.iter().filter(|table| table[index].is_linked).count(), 1, "{}", module.name);
        }
    }

    #[test]
    fn no_task_can_name_a_helper() {
        sdk::registry::install(all());
        assert!(find("download").is_none() && sdk::all().all(|module| module.name != "download"));
    }

    fn assert_defaults_are_valid(module: &Module, spec: &Spec) {
        for option in spec.options() {
            assert_eq!(option.default.is_some(), option.default_value().is_some(), "{} {}", module.name, option.name);
            if let Kind::Nested(inner) = option.kind.element() {
                assert_defaults_are_valid(module, inner);
            }
        }
        let problems = sdk::params::check_literal(spec, module.name, &Default::default(), &[]);
        assert!(
            problems.iter().all(|problem| !problem.message.contains("convert") && !problem.message.contains("one of:"))
        );
    }

    #[test]
    fn every_default_is_a_valid_value() {
        all().for_each(|module| assert_defaults_are_valid(module, module.spec));
    }

    #[test]
    fn a_syslog_line_has_the_arguments_but_no_secret() {
        for (module, args, expected) in [
            ("ping", json!({}), "Invoked with data=pong"),
            (
                "shell",
                json!({"cmd": "a\nb --password=hush", "stdin": "hush"}),
                r"cmd=a\nb --password=******** stdin=NOT",
            ),
            ("uri", json!({"url": "http://u:hush@h", "password": "hush", "headers": {"A": "hush2"}}), "method=GET"),
            ("debconf", json!({"name": "db", "vtype": "password", "answer": "hush"}), "name=db vtype=password"),
            ("mount", json!({"path": "/a", "opts": "hush", "opts_no_log": "yes"}), "path=/a"),
            ("lineinfile", json!({"path": "/a", "line": "hush"}), "line=NOT_LOGGING_PARAMETER"),
        ] {
            let syslog = Some(Syslog { facility: 1, hidden: vec!["line".into()] });
            let request = ModuleRequest { syslog, ..test_host().request(module, args) };
            let text = line_for(find(module).unwrap(), &request).unwrap().text;
            assert!(text.contains(expected) && !text.contains("hush"), "{text}");
        }
    }
}
