//! Runs plays: which task goes to which host when. It prints nothing, and tells an [`EventListener`] instead.
//!
//! Four types hold the state, each for a shorter time: a [`Run`], a `Batch` of hosts in one play, a `BatchHost` in that
//! batch, and a `TaskContext` for one task on that host. The work is done by functions over them, which call downwards:
//!
//! | File | Takes |
//! |---|---|
//! | `play` | the run through its plays and their batches |
//! | `sections` | a batch through facts, `pre_tasks`, `tasks` and `post_tasks`, by the play's strategy |
//! | `flow` | a set of hosts through blocks, roles, includes and handlers |
//! | `dispatch` | one task to each of those hosts |
//! | `task/` | one task on one host through prepare, send and finish |

mod batch;
mod blocks;
mod container;
mod coverage;
mod details;
mod dispatch;
mod event;
mod failures;
mod flow;
pub mod forecast;
mod freshness;
mod guarding;
mod handlers;
mod host;
mod includes;
mod interrupt;
mod locking;
mod meta;
mod needs;
mod needs_of_hosts;
mod notifications;
mod own_task;
mod play;
mod play_settings;
mod prefetch;
pub mod prompt;
mod prompts;
mod recording;
mod results;
mod resume;
mod run;
mod sections;
mod stats;
mod stepping;
mod strategy;
mod task;
#[cfg(test)]
mod tests;
mod timing;
mod undo;
mod upcoming;
mod window;

pub use container::{ContainerOverride, ContainerRoute, Containers};
pub use coverage::Coverage;
pub use details::{Details, ItemDetails, rendered_keywords};
pub use event::{Event, EventListener, HostResult, Progress, Status, TaskInfo};
pub use interrupt::Interrupt;
pub use play::{check_resumption, run_plays};
pub use recording::RecordName;
pub use results::CENSORED_LABEL;
pub use resume::state::{Past, Resumption};
pub use resume::undone::Work;
pub use run::{Run, RunOptions, Verdict};
pub use stats::{Counts, Stats};
pub use timing::{Phase, Split, Timing};
pub use undo::{UndoMode, undo};
