//! Jinja's tests: what follows `is`.
//!
//! A test is a function and its row in the table `TESTS` of the same file.

mod files;
mod results;
mod text;
mod values;
pub mod version;

use super::network;
use super::plugins::{BUILTIN, BUILTIN_ALIASES, PluginSet};

pub const SETS: &[PluginSet] = &[BUILT_IN, network::TESTS];

const BUILT_IN: PluginSet = PluginSet {
    collection: BUILTIN,
    aliases: BUILTIN_ALIASES,
    tables: &[files::TESTS, results::TESTS, text::TESTS, values::TESTS, version::TESTS],
};
