//! What several modules have in common, above the framework.

pub mod account_tools;
pub mod affected;
pub mod askpass;
pub mod debian;
pub mod download;
pub mod encoding;
pub mod init;
pub mod mounts;
pub mod operand;
pub mod package_names;
pub mod repository_secrets;
pub mod rest;
pub mod system_file;
#[cfg(test)]
pub mod test_server;
pub mod text_file;

use sdk::prelude::*;

/// A mapping of one field. Unlike `fields!` it does not copy the value, which matters for a large one.
pub fn holding(key: &str, value: impl Into<Json>) -> JsonMap {
    JsonMap::from_iter([(key.into(), value.into())])
}
