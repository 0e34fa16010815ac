mod fstab;
mod point;

use point::Point;
use sdk::CENSORED_VALUE;
use sdk::prelude::*;

use crate::shared::{operand, system_file};

module! {
    /// Mount a file system, and keep its line in fstab
    ///
    /// If a mount fails, fstab is put back and the folders that were made for it are removed.
    name: "mount",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The mount point.
        name: str,
        /// The source, if one was given.
        src: str,
        /// The type, if one was given.
        fstype: str,
        /// The options, as in fstab.
        opts: str,
        /// The fifth field.
        dump: str,
        /// The sixth field.
        passno: str,
        /// `yes` or `no`.
        boot: str,
        /// The table's path.
        fstab: str,
        /// The backup's path, or nothing.
        backup_file: str,
    },
    examples: "
- name: Mount the data disk, now and at boot
  ansible.posix.mount:
    path: /srv/data
    src: LABEL=data
    fstype: ext4
    opts: noatime
    state: mounted
",
}

choices! {
    State {
        Absent = "absent",
        AbsentFromFstab = "absent_from_fstab",
        Mounted = "mounted",
        Present = "present",
        Unmounted = "unmounted",
        Remounted = "remounted",
        Ephemeral = "ephemeral",
    }
}

params! {
    Params {
        /// The mount point.
        path["name"]: Path,
        /// `present` and `absent_from_fstab` change only fstab. `mounted` also mounts, or remounts if the line
        /// changed. `absent` also unmounts and removes the folder, if there was a line. `unmounted`, `remounted` and
        /// `ephemeral`, which mounts or remounts, leave fstab alone; the last two are always a change.
        state: State,
        /// The device, share or folder to mount.
        src: Option<Path>,
        /// The type of the file system.
        fstype: Option<String>,
        /// The mount options, with commas between them.
        opts: Option<String>,
        /// Keep `opts` out of the result.
        opts_no_log: bool = false,
        /// fstab's fifth field.
        dump: String = "0",
        /// fstab's sixth field: the order in which fsck checks it.
        passno: String = "0",
        /// `false` adds `noauto` to the options in fstab.
        boot: bool = true,
        /// The table, in place of /etc/fstab.
        fstab: Option<String>,
        /// Before a change, keep the old table beside it, with the time in its name.
        backup: bool = false,
    }
    rules [
        Rule::RequiredIf("state", "mounted", &["src", "fstype"]),
        Rule::RequiredIf("state", "present", &["src", "fstype"]),
        Rule::RequiredIf("state", "ephemeral", &["src", "fstype"]),
    ]
}

impl Params {
    fn table(&self) -> &str {
        self.fstab.as_deref().filter(|_| self.state != State::Ephemeral).unwrap_or("/etc/fstab")
    }

    /// The arguments that point mount at another fstab.
    fn table_arguments(&self) -> Vec<&str> {
        if self.table() == "/etc/fstab" { Vec::new() } else { vec!["-T", self.table()] }
    }

    fn own_options(&self) -> Option<&str> {
        self.opts.as_deref().filter(|options| !matches!(*options, "" | "defaults"))
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    operand::not_an_option("path", &params.path)?;
    target.lock_for_editing(params.table())?;
    let mut options = params.own_options().unwrap_or("defaults").to_owned();
    if !params.boot {
        options += ",noauto";
    }
    let secret = params.own_options().filter(|_| params.opts_no_log);
    let backup = converge(&params, target, &options).map_err(|failure| match secret {
        Some(secret) => Failure::new(failure.message().replace(secret, "********")),
        None => failure,
    })?;
    let mut result = fields! {
        name: params.path,
        opts: if secret.is_some() { CENSORED_VALUE } else { &options },
        dump: params.dump,
        passno: params.passno,
        fstab: params.table(),
        boot: if params.boot { "yes" } else { "no" },
        backup_file: backup.unwrap_or_default(),
        src: params.src,
        fstype: params.fstype,
    };
    result.retain(|_, value| !value.is_null());
    Ok(result)
}

/// Gives the backup's path, if one was made.
fn converge(params: &Params, target: &mut Target, options: &str) -> Result<Option<String>> {
    let look_up = |target: &Target| Point::look_up(target, &params.path);
    match params.state {
        State::Present | State::Mounted => return add(params, target, options),
        State::Absent | State::AbsentFromFstab => return remove(params, target),
        State::Unmounted => {
            let point = look_up(target)?;
            if point.mounted.is_some() {
                point.unmount(target)?;
            }
        }
        State::Remounted => {
            let point = look_up(target)?;
            match params.own_options() {
                Some(options) => point.remount(target, Some(options), &params.table_arguments())?,
                None => refresh(target, &point, None, &params.table_arguments())?,
            }
        }
        State::Ephemeral => {
            let (point, [source, _, kind, ..]) = (look_up(target)?, entry(params, options)?);
            if point.mounted.is_none() {
                point.mount(target, &["-t", kind, "-o", params.own_options().unwrap_or("defaults"), source])?;
            } else if point.shows(target, source) {
                refresh(target, &point, params.own_options(), &["-t", kind, source])?;
            } else {
                let what = "Ephemeral mount point is already mounted with a different source than the specified one.";
                return Err(Failure::new(what).hint("Use `state: unmounted` first, or another path."));
            }
        }
    }
    Ok(None)
}

/// A line that is short of a field, or has one too many, can keep the host from booting.
fn entry<'p>(params: &'p Params, options: &'p str) -> Result<fstab::FstabEntry<'p>> {
    let (source, kind) = (params.src.as_deref().unwrap_or_default(), params.fstype.as_deref().unwrap_or_default());
    operand::not_an_option("src", source)?;
    operand::not_an_option("fstype", kind)?;
    operand::one_line("opts", options)?;
    for (name, number) in [("dump", &params.dump), ("passno", &params.passno)] {
        if number.parse::<u32>().is_err() {
            return Err(failure!("{name} must be a whole number: '{number}'").parameter(name));
        }
    }
    Ok([source, &params.path, kind, options, &params.dump, &params.passno])
}

fn add(params: &Params, target: &mut Target, options: &str) -> Result<Option<String>> {
    let (table, entry) = (params.table(), entry(params, options)?);
    let (existed, before) = (target.exists(table), system_file::read(target, table)?);
    let after = fstab::with_entry(&before, entry);
    let point = if params.state == State::Mounted { Some(Point::look_up(target, &params.path)?) } else { None };
    let mut backup = None;
    if after != before {
        target.apply(step::Directories(parent(table), &FileAttributes::default()))?;
        backup = system_file::write_with_backup(target, table, &after, params.backup)?;
    }
    let Some(point) = point else { return Ok(backup) };
    let arguments = params.table_arguments();
    let outcome = match point.mounted {
        None => point.mount(target, &arguments),
        Some(_) if after == before => Ok(()),
        // A remount would keep the old source.
        Some(_)
            if fstab::source_of(&before, &params.path).as_deref() != Some(entry[0])
                && point.shows_other(target, entry[0]) =>
        {
            point.unmount(target).and_then(|()| point.mount(target, &arguments))
        }
        Some(_) => refresh(target, &point, None, &arguments),
    };
    if outcome.is_err() && after != before {
        if existed {
            system_file::write(target, table, &before)?;
        } else {
            target.apply(step::Remove(table))?;
        }
        if point.mounted.is_some() && Point::look_up(target, &params.path)?.mounted.is_none() {
            // It was unmounted for the new line, so the old line must bring it back.
            if let Err(failure) = point.mount(target, &arguments) {
                target.warn(format!("{} is left unmounted. {}", params.path, failure.message()));
            }
        }
    }
    outcome.map(|()| backup)
}

/// Remounts, or where the file system cannot, as with most of NFS's options, unmounts and mounts.
fn refresh(target: &mut Target, point: &Point, options: Option<&str>, arguments: &[&str]) -> Result<()> {
    match point.remount(target, options, arguments) {
        Err(_) if point.mounted.is_some() && !point.is_in_memory() => {
            point.unmount(target)?;
            point.mount(target, &[&options.map_or(Vec::new(), |options| vec!["-o", options]), arguments].concat())
        }
        outcome => outcome,
    }
}

fn remove(params: &Params, target: &mut Target) -> Result<Option<String>> {
    let before = system_file::read(target, params.table())?;
    let after = fstab::without_entry(&before, &params.path, params.src.as_deref());
    if after == before {
        return Ok(None);
    }
    let point = if params.state == State::Absent { Some(Point::look_up(target, &params.path)?) } else { None };
    // Unmounting comes first, so that the fstab line stays if it fails. Without the line, the next run would find
    // nothing to do.
    if let Some(point) = point.as_ref().filter(|point| point.mounted.is_some()) {
        point.unmount(target)?;
    }
    let backup = system_file::write_with_backup(target, params.table(), &after, params.backup)?;
    if let Some(point) = point {
        point.remove(target)?;
    }
    Ok(backup)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_line_that_would_not_parse_is_never_written() {
        for (name, value) in
            [("src", ""), ("src", "-a"), ("fstype", ""), ("opts", "ro\n"), ("passno", "x"), ("path", "")]
        {
            let mut args = json!({"path": "/x", "src": "a", "fstype": "t", "state": "present", "fstab": "fstab"});
            args[name] = value.into();
            assert!(crate::test_host().refuses("mount", args).starts_with(name));
        }
    }

    #[test]
    fn a_table_is_made_with_its_folder() {
        let host = crate::test_host();
        host.converge("mount", json!({"path": "/x y", "src": "#a", "fstype": "t", "state": "present", "fstab": "a/b"}));
        assert_eq!(host.read("a/b"), "\\043a /x\\040y t defaults 0 0\n");
    }
}
