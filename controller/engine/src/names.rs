//! What a variable may be called.

use std::collections::HashSet;
use std::sync::LazyLock;

use base::diagnostic::{Diagnostic, Result, warn};
use base::value::Value;

/// Refuses a name that a template could not refer to.
pub fn check_name(name: &Value) -> Result<&str> {
    const JINJA_WORDS: [&str; 7] = ["true", "false", "none", "True", "False", "None", "not"];
    let is_valid = |text: &&str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !JINJA_WORDS.contains(text)
    };
    name.as_str().filter(is_valid).ok_or_else(|| {
        let shown = if name.as_list().is_some() || name.as_map().is_some() {
            format!("of type '{}'", name.type_name())
        } else if name.as_str().is_none() {
            format!("'{name}' of type '{}'", name.type_name())
        } else {
            name.repr()
        };
        Diagnostic::new(format!("Invalid variable name {shown}."))
            .at(name.origin())
            .hint("Use ASCII letters, digits and underscores, and do not start with a digit.")
    })
}

/// The functions of templates, and the keywords that Ansible keeps variables from being named after.
const RESERVED: &str = "action always any_errors_fatal args async async_val become become_exe become_flags \
    become_method become_user block changed_when check_mode collections connection cycler debugger delay \
    delegate_facts delegate_to dict diff environment fact_path failed_when force_handlers gather_facts gather_timeout \
    handlers hosts ignore_errors ignore_unreachable joiner lipsum local_action lookup loop loop_control loop_with \
    max_fail_percentage module_defaults name namespace no_log notify now omit order poll port post_tasks pre_tasks q \
    query range register remote_user rescue retries roles run_once serial strategy tags tasks throttle timeout undef \
    until validate_argspec vars_files vars_prompt when with_";

pub fn warn_if_reserved(name: &Value) {
    static NAMES: LazyLock<HashSet<&str, foldhash::fast::RandomState>> =
        LazyLock::new(|| RESERVED.split(' ').collect());
    if name.as_str().is_some_and(|name| NAMES.contains(name)) {
        warn(Diagnostic::new(format!("Found variable using reserved name '{name}'.")).at(name.origin()));
    }
}
