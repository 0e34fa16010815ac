//! Notes how to reverse each change, before it is made. What reads the notes is in the undo pack.
//!
//! A [`Recorder`] stands between a module and its [`System`](crate::System), and so sees every write to a file. What a
//! program does is out of its sight, so a module says what the program [`Affects`], and the recorder looks at that before
//! and after. A program about which nothing is said is noted as irreversible.

mod affects;
pub mod format;
pub mod node;
mod programs;
mod recorder;
pub mod store;

pub use affects::{Affects, Begun, StepRecorder, VERB};
pub use programs::{differences, plain_process, read_state};
pub use recorder::Recorder;
