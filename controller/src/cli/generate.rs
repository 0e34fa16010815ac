//! `errand generate`.

use clap::Args;

use super::{Setup, Status, bad_options};
use crate::diagnostic::Result;

#[derive(Args)]
pub struct Flags {}

pub fn run(_flags: &Flags, _setup: Setup) -> Result<Status> {
    Err(bad_options("This build has no `errand generate`."))
}
