//! Settings for loading content and running plays.

crate::config::setting::settings! {
    DEFAULT_FORKS: Integer, env ["ANSIBLE_FORKS"], ini ["defaults.forks"], default "5";
}
