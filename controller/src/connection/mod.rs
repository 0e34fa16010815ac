//! A byte stream to a command on a host. Nothing here knows of tasks.

mod account;
mod exec;
mod route;
mod settings;
mod ssh;

pub use account::local_user;
pub use route::{Login, Route};
pub use settings::{Found, HostSettings, Secret};
