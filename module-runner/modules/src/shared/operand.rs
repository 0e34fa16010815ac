//! Values that become a program's arguments, or a line of a system file.

use pycompat::shlex;
use sdk::prelude::*;

/// Refuses a value that a program would take for one of its options, and an empty one.
pub fn not_an_option(parameter: &str, value: &str) -> Result<()> {
    if value.is_empty() || value.starts_with('-') {
        return Err(failure!("{parameter} cannot be empty or start with a dash: '{value}'").parameter(parameter));
    }
    one_line(parameter, value)
}

/// Refuses a value that would add a line to the file that it is written to.
pub fn one_line(parameter: &str, value: &str) -> Result<()> {
    if value.contains(['\n', '\r', '\0']) {
        return Err(failure!("{parameter} cannot have a line break in it.")
            .hint("If it comes from a file or a block of YAML, add `| trim`.")
            .parameter(parameter));
    }
    Ok(())
}

/// Refuses anything but one word that can also serve as a file's name.
pub fn plain_name(parameter: &str, value: &str) -> Result<()> {
    if value.contains(|character: char| character == '/' || character.is_whitespace()) || matches!(value, "." | "..") {
        return Err(failure!("{parameter} must be one word without a slash: '{value}'").parameter(parameter));
    }
    not_an_option(parameter, value)
}

/// The words of an option such as `extra_args`, split as a shell would.
pub fn words(parameter: &str, line: Option<&str>) -> Result<Vec<String>> {
    shlex::split(line.unwrap_or_default()).map_err(|reason| failure!("{reason} in {parameter}.").parameter(parameter))
}

/// A path as an argument that no program takes for an option, or for its standard input.
pub fn path(path: &str) -> String {
    if path.starts_with('-') { format!("./{path}") } else { path.into() }
}
