use sdk::prelude::*;

use super::dnf::{Options, manage};

module! {
    /// Install, upgrade or remove packages with dnf5
    ///
    /// It is the `dnf` module, held to the dnf5 program. `absent` fails for a package that others need, unless
    /// `allowerasing` is set.
    name: "dnf5",
    params: Params,
    run: |params: Params, target: &mut Target| manage(&target.require_program("dnf5")?, &params.options, target),
    pack: Packages,
    features: [Check, Diff, OverShell, Downloads],
    returns: {
        /// A line for each package that was installed or removed. With `list`, what was found.
        results: list,
        /// The names that could not be installed, and why.
        failures: list,
        /// `Nothing to do`, if so.
        msg: str,
        /// 0, or 1 for a failure.
        rc: int,
    },
    examples: "
- name: Install the web server
  dnf5: {name: nginx}
",
}

params! {
    Params {
        /// Whether Python's bindings may be installed. errand needs none, so either value installs nothing.
        auto_install_module_deps: bool = true,
    }
    include { options: Options }
}
