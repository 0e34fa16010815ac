//! The parameters of `script`.

use sdk::prelude::*;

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
