//! Settings for modules and their controller halves.

crate::config::setting::settings! {
    /// The largest file that gets a diff, in bytes.
    MAX_FILE_SIZE_FOR_DIFF: Integer, env ["ANSIBLE_MAX_DIFF_SIZE"], ini ["defaults.max_diff_size"], default "104448";
}
