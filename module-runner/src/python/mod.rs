//! The parts of Python's behaviour that playbooks depend on.

pub mod bytes;
pub mod codec;
pub mod fnmatch;
pub mod glob;
pub mod json;
pub mod path;
pub mod regex;
pub mod shlex;
pub mod text;
