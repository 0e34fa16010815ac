//! OpenRC's runlevels.

use sdk::prelude::*;

/// Each service that is in a runlevel, with those that it is in.
pub fn runlevels(target: &Target) -> Result<Vec<(String, Vec<String>)>> {
    let listing = target.query(&Command::new([target.require_program("rc-update")?]).args(["show"]))?.checked()?;
    let entry = |line: &str| {
        let (name, levels) = line.split_once('|')?;
        Some((name.trim().to_owned(), levels.split_whitespace().map(str::to_owned).collect()))
    };
    Ok(listing.stdout.lines().filter_map(entry).collect())
}

pub fn set_enabled(target: &mut Target, name: &str, runlevel: &str, enabled: bool) -> Result<()> {
    let is_in = |(service, levels): &(String, Vec<String>)| service == name && levels.iter().any(|it| it == runlevel);
    if runlevels(target)?.iter().any(is_in) != enabled {
        let program = target.require_program("rc-update")?;
        let [add, delete] = ["add", "delete"].map(|verb| Command::new([&program, verb, name, runlevel]));
        target.set_affected(crate::shared::affected::boot_links());
        let output = target.apply(&if enabled { add.reversed_by(&delete) } else { delete.reversed_by(&add) })?;
        if !output.succeeded() {
            let verb = if enabled { "add" } else { "delete" };
            bail!("Error when trying to {verb} {name}: rc={} {}", output.rc, output.stderr);
        }
    }
    Ok(())
}
