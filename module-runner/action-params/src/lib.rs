//! The parameters of the modules that come in two halves: an action on the controller, and the module on the host.
//!
//! Both halves read the same declaration. It is kept apart from the modules so that the controller need not link them.

pub mod assemble;
pub mod copy;
pub mod fetch;
pub mod file_facts;
pub mod python_facts;
pub mod script;
pub mod synchronize;
pub mod unarchive;
pub mod uri;
