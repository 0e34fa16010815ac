use action_params::raw::Params;
use sdk::prelude::*;

module! {
    /// Run a command line over the bare connection
    ///
    /// No runner is sent, so this works on anything that offers a command line. It always counts as a change, and
    /// check mode skips it.
    name: "raw",
    params: Params,
    features: [FreeForm, OverShell],
    returns: {
        /// The exit code.
        rc: int,
        /// The standard output.
        stdout: str,
        /// The standard error.
        stderr: str,
    },
    examples: "
- name: Ask the appliance for its version
  raw: show version
",
}
