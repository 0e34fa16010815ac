//! Settings for templates, filters and lookups.

crate::config::setting::settings! {
    ALLOW_BROKEN_CONDITIONALS: Flag, env ["ANSIBLE_ALLOW_BROKEN_CONDITIONALS"],
        ini ["defaults.allow_broken_conditionals"], default "false";
}
