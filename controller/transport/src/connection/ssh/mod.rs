//! SSH, through the ssh2 crate where it can honour every option, and through the system's OpenSSH otherwise.
//!
//! `route.rs` turns Ansible's settings into ssh arguments, and `options.rs` merges those with ssh_config. `support.rs`
//! decides from the result which client to use, and `connection.rs` logs in with it and keeps the link for the run.

mod askpass;
mod attempt;
mod authentication;
mod channel;
mod config_file;
mod connection;
mod distance;
mod fallback;
mod handshake;
mod handshake_limit;
mod host_key;
mod keep_alive;
mod keys;
pub mod known_hosts;
mod link;
mod openssh;
mod options;
mod pacing;
mod plugin;
mod route;
mod support;
mod terminal;

pub use askpass::answer_prompt_if_asked;
pub use plugin::PLUGIN;
