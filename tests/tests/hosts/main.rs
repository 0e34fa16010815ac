//! errand against real SSH servers and containers.

mod bootstrap;
mod containers;
mod core_modules;
mod debian;
mod escalation;
mod example;
mod faults;
mod host_keys;
mod hostile;
mod reconnecting;
mod running;
mod ssh;

const MODES: [&str; 3] = ["resident", "oneshot", "shell"];
const CLIENTS: [&str; 2] = ["ssh2", "openssh"];
