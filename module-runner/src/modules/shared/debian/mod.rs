//! What the modules for Debian's packages, sources and keys have in common.

pub mod apt_tool;
pub mod keyrings;
pub mod openpgp;
pub mod policy;
pub mod status;
pub mod version;

pub use super::download::{open as fetch, read as download};
use crate::prelude::*;

pub fn with_mode(bits: u32) -> FileAttributes {
    FileAttributes::default().with_mode(Some(bits.into()))
}
