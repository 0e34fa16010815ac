//! Turns the engine's events into text.

mod color;
mod default;
mod diff;
mod dump;
mod minimal;
mod recap;
mod screen;

pub use default::DefaultReport;
pub use minimal::MinimalReport;
pub use screen::{Screen, Tone};
