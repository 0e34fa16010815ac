//! What errand says to the fork server and to a worker, and what a worker says back.
//!
//! Each message is one line of JSON, with its variant's name under `kind`. errand sends a request, and the worker ends it
//! with a result or an error. In between the worker may ask questions, and to answer one errand may need another plugin,
//! so requests nest.

use std::path::PathBuf;

use base::collections::{Catalog, PluginType};
use protocol::{Json, JsonMap};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::PythonError;
use super::values::Wire;

/// A call of a function in the `errand_worker` package. Its fields are the function's arguments.
pub trait Request: Serialize {
    /// The module and the function, such as `plugins.call`.
    const FUNCTION: &'static str;
    /// What the function returns.
    type Reply: DeserializeOwned;
}

/// The first thing that the server reads, which also brings its own program.
#[derive(Serialize)]
pub struct ServerSettings<'a> {
    /// Python files, by their paths as modules.
    pub files: JsonMap,
    /// Set if plugins get the stand-in: what to tell one that needs more.
    pub lack_of_core: Option<String>,
    pub places: &'a Places,
    pub verbosity: u8,
    pub command_line: Json,
    /// That of ansible.cfg, which ansible-core could not read with a byte order mark or as UTF-16.
    pub config_text: Option<&'a str>,
}

/// Where plugins are, as far as playbooks and roles have been loaded.
#[derive(Serialize)]
pub struct Places {
    /// Grows with each change.
    #[serde(skip)]
    pub revision: usize,
    playbooks: Vec<PathBuf>,
    /// The folders of playbooks and roles.
    homes: Vec<PathBuf>,
    collection_roots: Vec<PathBuf>,
    modules: Vec<PathBuf>,
    module_utils: Vec<PathBuf>,
}

impl Places {
    pub fn of(catalog: &Catalog) -> Self {
        Self {
            revision: catalog.revision(),
            playbooks: catalog.playbook_folders(),
            homes: catalog.homes(),
            collection_roots: catalog.collection_roots(),
            modules: catalog.local_folders(PluginType::Module),
            module_utils: catalog.local_folders(PluginType::ModuleUtils),
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ToServer<'a> {
    /// Comes with the worker's descriptors.
    Fork {
        relays_output: bool,
    },
    Places {
        places: &'a Places,
    },
    /// Calls a function that only imports, for the good of later forks. It has no reply.
    Preload {
        function: &'a str,
        arguments: &'a Json,
    },
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ToWorker<'a, Arguments = ()> {
    Places {
        places: &'a Places,
    },
    Request {
        function: &'a str,
        arguments: &'a Arguments,
    },
    Answer {
        value: Json,
    },
    /// The question has no answer. The plugin may catch that, as it would an undefined variable.
    Refusal {
        message: String,
        is_undefined: bool,
    },
}

/// `is_clean` says that no request so far has changed the worker's process, so that it may serve another task.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FromWorker {
    Started {
        process: i32,
    },
    Result {
        value: Json,
        is_clean: bool,
    },
    Error {
        error: PythonError,
        is_clean: bool,
    },
    /// The files of a plugin that it has loaded and may use for another task, as long as they stay the same.
    Holds {
        files: Vec<PathBuf>,
    },
    Warning {
        message: String,
    },
    Deprecation {
        message: String,
    },
    /// From `Display.display`.
    Line {
        text: String,
        is_stderr: bool,
    },
    /// A [`Question`], or one that only the kind of request knows.
    Question {
        question: Json,
    },
}

/// What any plugin may ask. `scope` holds the variables that the plugin has set itself.
#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Question {
    /// Of a lazy container.
    Part {
        container: usize,
        key: Wire,
    },
    /// A host's part of `hostvars`, as it is written.
    Stored {
        container: usize,
    },
    Variable {
        name: String,
    },
    HasVariable {
        name: String,
    },
    VariableNames,
    StoredVariables,
    /// Text without the mark of trust comes back as it is.
    Template {
        text: Wire,
        scope: Wire,
    },
    /// Text without the mark of trust is an error.
    Expression {
        text: Wire,
        scope: Wire,
    },
    FindFile {
        folder: String,
        name: String,
    },
    ReadFile {
        path: PathBuf,
    },
    Decrypt {
        ciphertext: String,
    },
    /// Has each value in it hidden from now on.
    Secret {
        value: Wire,
    },
    Yaml {
        text: String,
    },
    #[serde(other)]
    Other,
}
