//! What follows a task if all goes well, for look-ahead.
//!
//! The walk through the steps is recursive, so a task does not know what comes after its block. Each level of the walk
//! therefore hands down what it has left, with a link to what the levels around it have left.

use super::includes::Included;
use crate::playbook::{Role, Step};

#[derive(Clone, Copy)]
pub enum Upcoming<'a> {
    Steps(&'a [Step], &'a Self),
    /// What the later items of a looped include have loaded.
    Includes(&'a [Included<'a>], &'a Self),
    EndOfRole(&'a Role, &'a Self),
    /// The handlers that have been notified by then.
    Handlers(&'a Self),
    /// The play ends, or the way depends on more than the tasks show.
    Unknown,
}
