//! The parts of Python's behaviour that playbooks depend on.

pub mod bytes;
pub mod codec;
pub mod config_parser;
pub mod fnmatch;
pub mod glob;
pub mod json;
pub mod netrc;
pub mod path;
pub mod pep440;
pub mod regex;
pub mod shlex;
pub mod ssl;
pub mod text;
pub mod url;
