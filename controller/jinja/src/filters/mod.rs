//! Every built-in filter, by collection.
//!
//! A filter is a function and its row in the table `FILTERS` of the same file.

mod comment;
mod digests;
pub mod general;
mod html;
mod logic;
mod mappings;
mod math;
pub mod password;
mod paths;
mod pipelines;
pub mod regex;
pub mod sequences;
mod serialization;
mod sets;
mod text;
mod times;

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use super::network;
use super::plugins::{BUILTIN, BUILTIN_ALIASES, PluginSet};

pub const SETS: &[PluginSet] =
    &[BUILT_IN, general::REDIRECTED_FILTERS, general::FILTERS, network::REDIRECTED_FILTERS, network::FILTERS];

const BUILT_IN: PluginSet = PluginSet {
    collection: BUILTIN,
    aliases: BUILTIN_ALIASES,
    tables: &[
        comment::FILTERS,
        digests::FILTERS,
        html::FILTERS,
        logic::FILTERS,
        mappings::FILTERS,
        math::FILTERS,
        password::FILTERS,
        paths::FILTERS,
        pipelines::FILTERS,
        regex::FILTERS,
        sequences::FILTERS,
        serialization::FILTERS,
        sets::FILTERS,
        text::FILTERS,
        times::FILTERS,
    ],
};

/// The input of a filter that takes only strings. `refusal` is Python's, with `{}` for the name of the type.
fn string_or<'a>(input: &'a Value, refusal: &str) -> Result<&'a str> {
    let refuse = || Diagnostic::new(refusal.replace("{}", input.type_name())).hint("It takes only strings.");
    input.as_str().ok_or_else(refuse)
}

/// The same, for a filter whose Python trips over the lack of this method.
fn string_with<'a>(input: &'a Value, method: &str) -> Result<&'a str> {
    input.as_str().map_or_else(|| string_or(input, &format!("'{{}}' object has no attribute '{method}'")), Ok)
}

/// The same, where Python's words are of no help.
fn string_input(input: &Value) -> Result<&str> {
    string_or(input, "expected a string, not {}")
}
