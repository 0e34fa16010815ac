//! Every setting that errand honours, under the name that `ansible-config` gives it.

pub mod base;
pub mod connection;
pub mod inert;
mod lacking;
pub mod module;
pub mod output;
pub mod plugins;
pub mod template;
pub mod tools;

use std::sync::LazyLock;

use super::Setting;

pub fn all() -> impl Iterator<Item = &'static &'static Setting> {
    [base::ALL, connection::ALL, module::ALL, output::ALL, plugins::ALL, template::ALL, tools::ALL]
        .into_iter()
        .flatten()
}

pub fn is_honoured(setting: &Setting) -> bool {
    all().any(|other| other.name == setting.name)
}

/// Ansible's settings that errand does not implement. One drops out as soon as an honoured setting has its name or its
/// key.
pub fn lacking() -> impl Iterator<Item = &'static Setting> {
    static LACKING: LazyLock<Vec<&Setting>> = LazyLock::new(|| {
        let has_key_of = |setting: &Setting| all().any(|other| other.ini.iter().any(|key| setting.ini.contains(key)));
        lacking::ALL.iter().copied().filter(|setting| !is_honoured(setting) && !has_key_of(setting)).collect()
    });
    LACKING.iter().copied()
}

/// The rest of Ansible's settings, which errand only shows.
pub fn unused() -> impl Iterator<Item = &'static Setting> {
    inert::ALL.iter().copied().chain(lacking())
}

pub fn known() -> impl Iterator<Item = &'static Setting> {
    all().copied().chain(unused())
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_unique_and_defaults_are_valid() {
        let mut names = std::collections::HashSet::new();
        for setting in super::known() {
            assert!(names.insert(setting.name), "{} is declared twice", setting.name);
            let converted = setting.default.map(|text| setting.kind.convert(text, "".as_ref()));
            assert!(!matches!(converted, Some(Err(_))), "{} has a bad default", setting.name);
        }
    }
}
