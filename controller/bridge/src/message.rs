//! What the controller and a worker say to each other. `errand_channel.py` is the other end.
//!
//! Each message is one line of JSON, with its variant's name under `kind`. The controller sends a request, and the
//! worker ends it with a result or an error. In between the worker may ask questions, and to answer one the controller
//! may need another plugin, so requests nest.

use std::path::{Path, PathBuf};

use protocol::JsonMap;
use serde::{Deserialize, Serialize};

use super::values::WireValue;

/// The first line, which also brings the worker's own program.
#[derive(Serialize)]
pub struct WorkerSetup<'a> {
    /// Python files, by their paths as modules.
    pub files: JsonMap,
    pub has_core: bool,
    pub collection_roots: &'a [PathBuf],
    pub verbosity: u8,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ToWorker<'a> {
    /// Asks for the names of the filters or tests that a file defines.
    List {
        plugin: PluginFile<'a>,
    },
    Call {
        plugin: PluginFile<'a>,
        positional: WireValue,
        named: WireValue,
    },
    Answer {
        value: WireValue,
    },
    /// The question has no answer. The plugin may catch that, as it would an undefined variable.
    Refusal {
        message: String,
        is_undefined: bool,
    },
}

#[derive(Serialize)]
pub struct PluginFile<'a> {
    /// `filter`, `test` or `lookup`.
    pub kind: &'a str,
    /// The plugin's full name.
    pub name: &'a str,
    pub file: &'a Path,
    /// The project's own `module_utils` folders, which a role may have added to since the last request.
    pub module_utils: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FromWorker {
    Ready,
    Result {
        value: WireValue,
    },
    /// The plugin did not catch a refusal.
    Refused,
    Undefined {
        message: String,
    },
    Error {
        message: String,
        hint: Option<String>,
    },
    Warning {
        message: String,
    },
    Deprecation {
        message: String,
    },
    Question {
        question: Question,
    },
}

/// `scope` holds the variables that the plugin has set itself.
#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Question {
    Variable {
        name: String,
    },
    HasVariable {
        name: String,
    },
    VariableNames,
    /// Text without the mark of trust comes back as it is.
    Template {
        text: WireValue,
        scope: WireValue,
    },
    /// Text without the mark of trust is an error.
    Expression {
        text: WireValue,
        scope: WireValue,
    },
    FindFile {
        folder: String,
        name: String,
    },
    ReadFile {
        path: PathBuf,
    },
    Yaml {
        text: String,
    },
}
