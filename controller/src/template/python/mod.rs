//! The parts of Python that show through in templates.

pub mod containers;
pub mod datetime;
pub mod literal;
pub mod methods;
pub mod numbers;
pub mod os;
pub mod percent;
