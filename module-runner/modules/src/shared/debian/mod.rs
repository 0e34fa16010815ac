//! What the modules for Debian's packages, sources and keys have in common.

pub mod apt_tool;
pub mod keyrings;
pub mod openpgp;
pub mod policy;
pub mod status;
pub mod version;
