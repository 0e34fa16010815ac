//! Warns of settings that errand lacks, so that none is passed over in silence.

use super::{Config, settings};
use crate::diagnostic::{Diagnostic, warn};

/// These tune Python, worker processes, file transfer or cows. No run of errand could differ by them.
#[rustfmt::skip]
const WITHOUT_EFFECT: &[&str] = &[
    "action_warnings", "agnostic_become_prompt", "allow_world_readable_tmpfiles", "collections_on_ansible_version_mismatch",
    "command_warnings", "cow_selection", "cowpath", "cowsay_enabled_stencils", "devel_warning", "editor", "hostfile",
    "internal_poll_interval", "jinja2_native", "local_tmp", "module_compression", "module_lang",
    "module_set_locale", "no_target_syslog", "nocows", "pager", "password_mechanism", "scp_executable", "scp_extra_args",
    "scp_if_ssh", "sftp_batch_mode", "sftp_executable", "sftp_extra_args", "ssh_transfer_method", "system_warnings",
    "transfer_method",
];

/// These belong to other programs, or to network devices.
const FOREIGN_SECTIONS: [&str; 4] = ["galaxy", "netconf_connection", "paramiko_connection", "persistent_connection"];

/// Values that ask for what errand does anyway.
const AS_IT_IS: [(&str, &[&str]); 4] = [
    ("stdout_callback", &["default", "ansible.builtin.default"]),
    ("callback_result_format", &["json"]),
    ("error_on_undefined_vars", &["true", "yes", "1"]),
    ("invalid_task_attribute_failed", &["true", "yes", "1"]),
];

/// Scripts name variables of their own `ANSIBLE_*` too, so only these can be told to be settings.
#[rustfmt::skip]
const IN_ENVIRONMENT: &[&str] = &[
    "BECOME_PLUGINS", "CACHE_PLUGINS", "CALLBACKS_ENABLED", "CALLBACK_RESULT_FORMAT",
    "CALLBACK_RESULT_INDENTATION", "CONNECTION_PLUGINS", "DISPLAY_ARGS_TO_STDOUT", "ENABLE_TASK_DEBUGGER",
    "ERROR_ON_UNDEFINED_VARS", "HOME", "INJECT_INVOCATION",
    "INVALID_TASK_ATTRIBUTE_FAILED", "INVENTORY_PLUGINS", "KEEP_REMOTE_FILES", "LOAD_CALLBACK_PLUGINS",
    "NULL_REPRESENTATION", "SHOW_PER_HOST_START", "STDOUT_CALLBACK", "STRATEGY_PLUGINS",
];

fn changes_a_run(key: &str, value: &str) -> bool {
    let is_as_it_is =
        AS_IT_IS.iter().any(|(name, values)| *name == key && values.contains(&value.to_lowercase().as_str()));
    !value.is_empty() && !is_as_it_is && !WITHOUT_EFFECT.contains(&key)
}

pub fn warn_of_unsupported(config: &Config) {
    let known = || settings::all().flat_map(|setting| setting.ini.iter().copied());
    let lacking =
        |name: &str| Diagnostic::new(format!("errand does not have the setting {name}, and runs without it."));
    for entry in config.entries.iter().filter(|entry| !known().any(|name| name == entry.name)) {
        let (section, key) = entry.name.rsplit_once('.').unwrap_or_default();
        // Other sections belong to plugins, or are read by the playbook itself.
        let is_ours =
            known().any(|name| name.starts_with(&format!("{section}."))) && !FOREIGN_SECTIONS.contains(&section);
        if is_ours && changes_a_run(key, &entry.value) {
            let neighbours = known().filter_map(|name| name.strip_prefix(section)?.strip_prefix('.'));
            warn(lacking(&format!("'{key}' in [{section}]")).at(entry.origin).suggest(key, neighbours));
        }
    }
    for name in IN_ENVIRONMENT {
        let variable = format!("ANSIBLE_{name}");
        if std::env::var(&variable).is_ok_and(|value| changes_a_run(&name.to_lowercase(), &value)) {
            warn(lacking(&variable));
        }
    }
}
