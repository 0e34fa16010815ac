use sdk::prelude::*;

use crate::shared::debian::apt_tool::{run_when_unlocked, unattended};
use crate::shared::debian::status::is_package_name;

module! {
    /// Put a Debian package on hold, or set what else dpkg is to do with it
    ///
    /// Nothing is installed or removed.
    name: "dpkg_selections",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The selection that it had.
        before: str,
        /// The selection that it has now.
        after: str,
    },
    examples: "
- name: Keep the database at its version
  dpkg_selections:
    name: postgresql-15
    selection: hold
",
}

choices! { Selection { Install = "install", Hold = "hold", Deinstall = "deinstall", Purge = "purge" } }

params! {
    Params {
        /// A package that dpkg knows.
        name: String,
        /// What is to become of it. `install` ends a hold.
        selection: Selection,
    }
}

const LOCK_TIMEOUT: i64 = 60;

fn run(params: Params, target: &mut Target) -> Result {
    let (name, wanted, dpkg) = (&params.name, params.selection.to_string(), unattended(target, "dpkg")?);
    let unknown = || failure!("Failed to find package '{name}' to perform selection '{wanted}'.").parameter("name");
    if !is_package_name(name) {
        return Err(unknown());
    }
    let listed = target.query(&dpkg.clone().args(["--get-selections", name]))?.checked()?;
    if listed.stderr.contains("no packages found matching") {
        return Err(unknown());
    }
    // There is a line for each architecture.
    let mut differing: Vec<_> = listed.stdout.lines().filter_map(|line| line.split_once('\t')).collect();
    if differing.is_empty() {
        differing.push((name, "not present"));
    }
    differing.retain(|(_, selection)| selection.trim() != wanted);
    if !differing.is_empty() {
        let lines: String = differing.iter().map(|(name, _)| format!("{name} {wanted}\n")).collect();
        let output =
            run_when_unlocked(target, &dpkg.args(["--set-selections"]).stdin(lines), LOCK_TIMEOUT)?.checked()?;
        // dpkg only warns of a package that it has merely heard of, and selects nothing.
        output.stderr.lines().take(1).for_each(|line| target.warn(line));
    }
    Ok(fields! { before: differing.first().map_or(wanted.as_str(), |(_, selection)| selection.trim()), after: wanted })
}
