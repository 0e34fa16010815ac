//! SSH, through the ssh2 crate or the system's OpenSSH.

mod route;

pub use route::SshRoute;
