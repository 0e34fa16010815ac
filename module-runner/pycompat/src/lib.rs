//! The parts of Python's behaviour that playbooks depend on.

pub mod bytes;
pub mod codec;
pub mod config_parser;
pub mod fnmatch;
pub mod glob;
pub mod json;
pub mod name_services;
pub mod netrc;
pub mod path;
pub mod pep440;
pub mod regex;
pub mod shlex;
pub mod spelling;
pub mod text;
pub mod url;

/// The system's words for an error, without Rust's "(os error 2)" tail.
pub fn describe_io_error(error: &std::io::Error) -> String {
    without_os_error_code(&error.to_string()).to_owned()
}

/// An error's text without Rust's "(os error 2)" tail.
pub fn without_os_error_code(text: &str) -> &str {
    text.split_once(" (os error ").map_or(text, |(description, _)| description)
}

/// As Python words it, as in `[Errno 2] No such file or directory`.
pub fn numbered_io_error(error: &std::io::Error) -> String {
    let number = error.raw_os_error().map(|number| format!("[Errno {number}] "));
    number.unwrap_or_default() + &describe_io_error(error)
}
