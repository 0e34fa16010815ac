//! The parts of Python's behaviour that playbooks depend on.

pub mod text;
