//! The controller: it reads playbooks and inventories, and sends each task to its hosts.

pub mod config;
pub mod connection;
pub mod diagnostic;
pub mod session;
pub mod template;
pub mod value;
pub mod vault;
pub mod yaml;
