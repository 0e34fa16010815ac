//! Turns the engine's events into text.

mod color;
mod default;
mod diff;
mod dump;
pub mod figures;
mod minimal;
mod recap;
mod screen;
mod timings;
mod trace;

pub use default::DefaultReport;
pub use minimal::MinimalReport;
pub use screen::{Screen, Tone};
pub use timings::Timings;
pub use trace::Trace;
