//! Every built-in filter, by collection.

use super::data;
use super::plugins::{BUILTIN, BUILTIN_ALIASES, Family, on_lazy, on_undefined};

pub const FAMILIES: &[Family] = &[Family {
    collection: BUILTIN,
    aliases: BUILTIN_ALIASES,
    tables: &[&[
        on_undefined("default d", |input, call| {
            let [default] = call.bind(["default_value?"])?;
            Ok(if data::is_undefined(&input) { default.or("") } else { input })
        }),
        on_lazy("length count", |input, _| data::length(&input).map(Into::into)),
    ]],
}];
