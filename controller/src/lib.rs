//! The controller: it reads playbooks and inventories, and sends each task to its hosts.

pub mod action;
pub mod cli;
pub mod collections;
pub mod config;
pub mod connection;
pub mod diagnostic;
pub mod engine;
pub mod galaxy;
pub mod inventory;
pub mod lint;
pub mod open_files;
pub mod playbook;
pub mod python;
pub mod report;
pub mod scratch;
pub mod session;
pub mod template;
pub mod value;
pub mod vars;
pub mod vault;
pub mod yaml;
