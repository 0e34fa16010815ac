//! Carries a run on from its [journal](crate::journal).
//!
//! A resumed run walks the playbook from its start. Where a host has come past a task before, that task is *replayed*:
//! its recorded result goes through `finish`, unseen and uncounted, and nothing reaches the host. So variables,
//! notifications, includes and rescues come back by the code that first made them. The same walk is first made as a
//! check, in which each host halts at the first task that it would really run.
//!
//! | File | Holds |
//! |---|---|
//! | `state` | what the whole run knows of its journal |
//! | `host_journal` | one host's place in it, for one play |
//! | `arrivals` | which hosts replay a task, and which run it |
//! | `passing` | the record that a host has come past a task |
//! | `repeating` | which finished tasks run again |
//! | `shape` | whether a task is still the one that was recorded |
//! | `batches` | the start and end of plays and batches |
//! | `undone` | what a run that stops has left to do |
//!
//! The work on one task is in `task/recording` and `task/replay`.

pub mod arrivals;
pub mod batches;
pub mod host_journal;
pub mod passing;
pub mod repeating;
pub mod shape;
pub mod state;
pub mod undone;
