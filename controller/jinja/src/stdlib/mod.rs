//! Python's operators, built-in methods and standard library, as far as they show through in templates.
//!
//! These work on template values. What works on plain text, and modules need too, is in the crate `pycompat`.

mod bytes_methods;
pub mod codecs;
pub mod containers;
pub mod datetime;
mod datetime_methods;
pub mod filler;
pub mod format;
pub mod json;
pub mod literal;
pub mod methods;
pub mod numbers;
pub mod operators;
pub mod os;
pub mod percent;
pub mod random;
pub mod set_order;
pub mod strftime;
pub mod strings;
pub mod strptime;
pub mod textwrap;
