//! The parameters of `raw`.

use sdk::prelude::*;

params! {
    Params {
        /// The command line, written straight after the module's name.
        _raw_params: String,
        /// A shell to run it in, instead of the login shell.
        executable: Option<String>,
    }
}
