//! Settings for reaching hosts and becoming other users.

crate::config::setting::settings! {
    DEFAULT_TRANSPORT: Text, env ["ANSIBLE_TRANSPORT"], ini ["defaults.transport"], vars ["ansible_connection"],
        default "ssh";
}
