//! The filters of the `community.general` collection that roles commonly use.

mod conversions;
mod records;

use crate::plugins::{PluginSet, REDIRECTED_ALIASES};

pub const COLLECTION: &str = "community.general";

pub const REDIRECTED_FILTERS: PluginSet =
    PluginSet { collection: COLLECTION, aliases: REDIRECTED_ALIASES, tables: &[conversions::REDIRECTED_FILTERS] };
pub const FILTERS: PluginSet =
    PluginSet { collection: COLLECTION, aliases: &[], tables: &[conversions::FILTERS, records::FILTERS] };
