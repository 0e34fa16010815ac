//! The filters of the `community.general` collection that roles commonly use.

mod conversions;
mod records;

use crate::plugins::{Family, REDIRECTED_ALIASES};

pub const COLLECTION: &str = "community.general";

pub const OLD_FILTERS: Family =
    Family { collection: COLLECTION, aliases: REDIRECTED_ALIASES, tables: &[conversions::OLD_FILTERS] };
pub const FILTERS: Family =
    Family { collection: COLLECTION, aliases: &[], tables: &[conversions::FILTERS, records::FILTERS] };
