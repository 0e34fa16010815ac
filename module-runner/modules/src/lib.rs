//! The native modules, one file or folder each, in folders by subject. A folder's `mod.rs` lists its modules.

pub mod accounts;
pub mod commands;
pub mod facts;
pub mod files;
pub mod network;
pub mod packages;
pub mod services;
mod shared;
pub mod system;

use sdk::Module;

pub fn all() -> impl Iterator<Item = &'static Module> {
    let folders = [
        accounts::MODULES,
        commands::MODULES,
        facts::MODULES,
        files::MODULES,
        network::MODULES,
        packages::MODULES,
        services::MODULES,
        system::MODULES,
    ];
    folders.into_iter().flatten().copied()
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
