//! errand against real SSH servers and containers.

mod accounts;
mod apt;
mod awkward_text;
mod bootstrap;
mod collections;
mod containers;
mod core_modules;
mod debian;
mod escalation;
mod example;
mod faults;
mod firewalld;
mod host_keys;
mod host_names;
mod hostile;
mod live;
mod look_ahead;
mod many_hosts;
mod measuring;
mod other_packages;
mod packages;
mod reconnecting;
mod role_tests;
mod runner_cache;
mod running;
mod rust_modules;
mod secrets;
mod services;
mod ssh;
mod ssh_penalties;
mod synchronize;
mod syslog;

const MODES: [&str; 3] = ["resident", "oneshot", "shell"];
const CLIENTS: [&str; 2] = ["ssh2", "openssh"];
