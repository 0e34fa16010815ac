//! The parts of Python's behaviour that playbooks depend on.

pub mod fnmatch;
pub mod regex;
pub mod shlex;
pub mod text;
