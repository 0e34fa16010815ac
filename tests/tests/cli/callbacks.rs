//! The formats of a run's output.
