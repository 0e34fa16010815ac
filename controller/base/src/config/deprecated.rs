//! The settings that Ansible is phasing out.

use super::{Config, Provenance, settings};
use crate::diagnostic::{deprecate, deprecation};

const UNUSED: &str = "Nothing reads it any more.";

/// Each with the release of ansible-core that ends it, and the reason.
const DEPRECATED: [(&str, &str, &str); 9] = [
    ("ANSIBLE_CONNECTION_PATH", "2.22", UNUSED),
    ("DEFAULT_ALLOW_UNSAFE_LOOKUPS", "2.23", UNUSED),
    ("DEFAULT_JINJA2_EXTENSIONS", "2.23", "Jinja2 extensions have been deprecated."),
    ("DEFAULT_JINJA2_NATIVE", "2.23", "Templates always give native types."),
    ("DEFAULT_LIBVIRT_LXC_NOSECLABEL", "2.22", "It has moved to its connection plugin."),
    ("DEFAULT_MANAGED_STR", "2.23", "The `ansible_managed` variable can be set just like any other variable."),
    ("DEFAULT_NULL_REPRESENTATION", "2.23", UNUSED),
    ("DEFAULT_UNDEFINED_VAR_BEHAVIOR", "2.23", UNUSED),
    ("STRING_TYPE_FILTERS", "2.23", UNUSED),
];

impl Config {
    /// Call it once it is known whether such notices are shown.
    pub fn warn_of_deprecated(&self) {
        for (name, version, reason) in DEPRECATED {
            let Some(setting) = settings::known().find(|setting| setting.name == name) else { continue };
            if *self.provenance(setting) != Provenance::Default {
                let origin = setting.ini.iter().find_map(|key| Some(self.entry(key)?.origin));
                deprecate(deprecation(format_args!("{name} option. Reason: {reason}"), version).at(origin));
            }
        }
    }
}
