//! A module that is a program of its own, and how it is to be started.

use serde::{Deserialize, Serialize};

/// What marks the place of the arguments in a program's text.
pub const INLINE_MARK: &str = "<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>";

/// How a program gets its arguments.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Convention {
    JsonFile,
    PairsFile,
    /// In place of [`INLINE_MARK`] in its text.
    Inline,
    /// It is a zip file, whose launcher takes the module of this name, and the arguments on standard input.
    Python(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Program {
    pub convention: Convention,
    /// The words before the program's path. A binary has none.
    pub interpreter: Vec<String>,
    /// The variable that replaces the interpreter.
    pub variable: String,
    /// If there are any, the first that the host has goes before those words.
    pub pythons: Vec<String>,
    /// In base64, for a background job. Otherwise the body is the request's one attachment.
    pub body: Option<String>,
}
