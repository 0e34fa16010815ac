//! Every setting that errand honours, under the name that `ansible-config` gives it.

pub mod base;
pub mod connection;
pub mod module;
pub mod output;
pub mod plugins;
pub mod template;

use super::Setting;

pub fn all() -> impl Iterator<Item = &'static &'static Setting> {
    [base::ALL, connection::ALL, module::ALL, output::ALL, plugins::ALL, template::ALL].into_iter().flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_are_unique_and_defaults_are_valid() {
        let mut names = std::collections::HashSet::new();
        for setting in super::all() {
            assert!(names.insert(setting.name), "{} is declared twice", setting.name);
            let converted = setting.default.map(|text| setting.kind.convert(text, "".as_ref()));
            assert!(!matches!(converted, Some(Err(_))), "{} has a bad default", setting.name);
        }
    }
}
