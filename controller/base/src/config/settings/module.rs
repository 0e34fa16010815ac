//! Settings for modules and their controller halves.

crate::config::setting::settings! {
    /// Keep tasks from leaving a line in their host's syslog.
    DEFAULT_NO_TARGET_SYSLOG: Flag, env ["ANSIBLE_NO_TARGET_SYSLOG"], ini ["defaults.no_target_syslog"],
        vars ["ansible_no_target_syslog"], default "false";
    /// The facility of that line, such as `LOG_LOCAL0`.
    DEFAULT_SYSLOG_FACILITY: Text, env ["ANSIBLE_SYSLOG_FACILITY"], ini ["defaults.syslog_facility"],
        vars ["ansible_syslog_facility"], default "LOG_USER";
    /// The largest file that gets a diff, in bytes.
    MAX_FILE_SIZE_FOR_DIFF: Integer, env ["ANSIBLE_MAX_DIFF_SIZE"], ini ["defaults.max_diff_size"], default "104448";
    /// What `unarchive` unpacks from an archive of any size, in MiB. A large archive may unpack to 200 times its size.
    UNARCHIVE_SIZE_LIMIT: Integer, env ["ERRAND_UNARCHIVE_SIZE_LIMIT"], ini ["errand.unarchive_size_limit"],
        vars ["errand_unarchive_size_limit"], default "512";
}
