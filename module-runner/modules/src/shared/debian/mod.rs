//! What the modules for Debian's packages, sources and keys have in common.

pub mod answers;
pub mod apt_tool;
pub mod keyrings;
pub mod lists;
pub mod openpgp;
pub mod policy;
mod sources;
pub mod status;
pub mod version;
