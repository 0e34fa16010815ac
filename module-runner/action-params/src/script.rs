//! The parameters of `script`.

use sdk::prelude::*;
use serde::{Deserialize, Serialize};

params! {
    Params {
        /// The script and its arguments, written straight after the module's name.
        _raw_params: Option<String>,
        /// The script, on the controller, and its arguments. A relative path is looked for in `files`.
        cmd: Option<String>,
        /// Do not run if this path exists on the host.
        creates: Option<Path>,
        /// Run only if this path exists on the host.
        removes: Option<Path>,
        /// The folder to run it in, as an absolute path.
        chdir: Option<String>,
        /// The interpreter to run it with.
        executable: Option<String>,
    }
    rules [Rule::MutuallyExclusive(&["_raw_params", "cmd"]), Rule::RequiredOneOf(&["_raw_params", "cmd"])]
}

pub const SCRIPT_KEY: &str = "script";

/// The script's body is the request's only attachment.
#[derive(Serialize, Deserialize)]
pub struct Script {
    pub name: String,
    /// As written, for the host's shell to read.
    pub arguments: String,
}
