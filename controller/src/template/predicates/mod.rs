//! Jinja's tests: what follows `is`.

use super::data;
use super::plugins::{BUILTIN, BUILTIN_ALIASES, Family, on_undefined};

pub const FAMILIES: &[Family] = &[Family {
    collection: BUILTIN,
    aliases: BUILTIN_ALIASES,
    tables: &[&[on_undefined("defined", |input, _| Ok((!data::is_undefined(&input)).into()))]],
}];
