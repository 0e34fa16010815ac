//! errand's module framework, its modules, and the loop that serves them on a host.

pub mod params;
pub mod python;
pub mod spelling;

/// The system's words for an error, without Rust's "(os error 2)" tail.
pub fn describe_io_error(error: &std::io::Error) -> String {
    let text = error.to_string();
    text.split_once(" (os error ").map_or(text.as_str(), |(description, _)| description).to_owned()
}
