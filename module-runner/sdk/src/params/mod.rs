//! A module's parameters: declaration, coercion and validation.
//!
//! [`params!`](crate::params!) turns one declaration into a struct and a [`Spec`]. Validation works on the spec and
//! plain JSON, so it is compiled once however many modules there are; the struct is filled afterwards.

mod coerce;
mod declare;
mod spec;
mod types;
mod validate;

pub use coerce::coerce;
use protocol::JsonMap;
pub use pycompat::text::parse_bool;
pub use spec::{Kind, Opt, Rule, Spec};
pub use types::{Param, Path, Secret};
pub use validate::{Problem, Validated, check_literal, secrets, validate};

use crate::{Result, failure};

pub trait Params: Sized {
    const SPEC: &'static Spec;

    /// Takes this struct's fields out of validated arguments.
    fn take(args: &mut JsonMap) -> Option<Self>;
}

#[doc(hidden)]
pub fn from_validated<P: Params>(mut args: JsonMap) -> Result<P> {
    P::take(&mut args).ok_or_else(|| failure!("A parameter has a value that this module cannot use."))
}

/// Validates and types arguments on the controller. Paths stay as written, since they may be the host's.
pub fn parse<P: Params>(module: &str, args: JsonMap) -> Result<P> {
    from_validated(validate(P::SPEC, module, args, &str::to_owned)?.args)
}
