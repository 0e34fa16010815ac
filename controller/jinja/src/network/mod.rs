//! The IP and MAC address filters and tests of the `ansible.utils` collection.

mod address;
mod arithmetic;
mod hardware;
mod predicates;
mod queries;

use super::plugins::{Family, REDIRECTED_ALIASES};

const COLLECTION: &str = "ansible.utils";

pub const OLD_FILTERS: Family =
    Family { collection: COLLECTION, aliases: REDIRECTED_ALIASES, tables: &[queries::OLD_FILTERS] };
pub const FILTERS: Family = Family {
    collection: COLLECTION,
    aliases: &[],
    tables: &[queries::FILTERS, arithmetic::FILTERS, hardware::FILTERS],
};
pub const TESTS: Family = Family { collection: COLLECTION, aliases: &[], tables: &[predicates::TESTS] };
