//! How a request reaches a host. A [`connection`] is a byte stream to a command there. A [`session`] starts the runner
//! over it, as the right user, and exchanges frames with it. Neither knows what a task is.

pub mod connection;
pub mod session;
