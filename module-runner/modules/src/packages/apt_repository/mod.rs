mod lines;
mod ppa;

use pycompat::bytes;
use sdk::prelude::*;
use sdk::target::mode::Mode;

use crate::shared::debian::apt_tool::{Retries, update_lists};

module! {
    /// Add or remove a one-line package source of apt
    ///
    /// The line is looked for in /etc/apt/sources.list and in the `.list` files of /etc/apt/sources.list.d. One that
    /// is commented out is switched on where it stands. A file goes with its last line. If the package lists cannot
    /// be refreshed afterwards, the files are put back. `ppa:` is tested against a stand-in for Launchpad only.
    name: "apt_repository",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, Downloads, LookAhead],
    returns: {
        /// The `repo` option.
        repo: str,
        /// The `state` option.
        state: str,
        /// The files that were made.
        sources_added: list,
        /// The files that were removed.
        sources_removed: list,
    },
    examples: "
- name: Add the vendor's packages
  apt_repository:
    repo: deb [signed-by=/etc/apt/keyrings/vendor.asc] https://packages.example.com/debian stable main
    filename: vendor
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// A line as in sources.list, or `ppa:OWNER/NAME`, whose key is then trusted too.
        repo: String,
        /// Whether the source is to exist.
        state: State = "present",
        /// The file for a new line, without `.list`. By default it is named after the source's address.
        filename: Option<String>,
        /// The permissions of the file that gets a new line. A new file follows the umask otherwise.
        mode: Option<Mode>,
        /// Refresh the package lists after a change.
        update_cache["update-cache"]: bool = true,
        /// The Ubuntu release for a `ppa:`, if not the host's own.
        codename: Option<String>,
        /// Whether Launchpad's certificate must be trusted and must bear its name.
        validate_certs: bool = true,
        /// Whether python3-apt may be installed if it is needed. It never is.
        install_python_apt: bool = true,
    }
    include { retries: Retries }
}

const MAIN: &str = "/etc/apt/sources.list";
const FOLDER: &str = "/etc/apt/sources.list.d";
const LOCK_TIMEOUT: i64 = 60;

struct Edit {
    path: String,
    /// `None` if there is no such file.
    before: Option<String>,
    after: String,
    mode: Option<Mode>,
}

fn run(params: Params, target: &mut Target) -> Result {
    // errand needs no Python library, so this option has nothing to do with either value.
    _ = params.install_python_apt;
    if params.repo.is_empty() {
        return Err(failure!("Please set argument 'repo' to a non-empty value").parameter("repo"));
    }
    if !target.is_dir(dirname(MAIN)) {
        bail!("Module apt_repository is not supported on target: it has no {}.", dirname(MAIN));
    }
    let archive = ppa::Archive::parse(&params.repo, params.codename.as_deref(), target)?;
    let source = archive.as_ref().map_or_else(|| lines::source_of(&params.repo), |archive| Ok(archive.source()))?;

    target.lock_for_editing(MAIN)?;
    let (mut edits, mut is_known) = (Vec::new(), false);
    for path in [MAIN.to_owned()].into_iter().chain(target.glob(&format!("{FOLDER}/*.list"))) {
        let Some(before) = read(target, &path)? else { continue };
        let Some(after) = lines::edit(&before, &source, params.state == State::Present) else { continue };
        is_known = true;
        if after != before {
            edits.push(Edit { path, before: Some(before), after, mode: None });
        }
    }
    if params.state == State::Present && !is_known {
        let address = archive.as_ref().map_or_else(|| source.clone(), |it| format!("{}_{}", params.repo, it.codename));
        let name = params.filename.clone().unwrap_or_else(|| lines::file_name(&address));
        let path = join(FOLDER, &format!("{name}.list"));
        let before = read(target, &path)?;
        // A file outside apt's folder was not searched above.
        let text = before.as_deref().unwrap_or_default();
        let after = lines::edit(text, &source, true).unwrap_or_else(|| lines::append(text, &source));
        if after != text {
            edits.push(Edit { path, before, after, mode: params.mode.clone() });
        }
    }

    if !edits.is_empty() {
        if let Some(archive) = &archive
            && params.state == State::Present
            && !target.check_mode()
        {
            archive.trust(target, &ppa::LAUNCHPAD, params.validate_certs)?;
        }
        commit(&edits, &params, target)?;
    }
    Ok(describe(&edits, &params, target.diff_mode()))
}

fn read(target: &Target, path: &str) -> Result<Option<String>> {
    Ok(target.read_if_exists(path)?.map(|content| bytes::decode(&content).into_owned()))
}

/// `None` removes the file.
fn put(target: &mut Target, path: &str, text: Option<&str>, attributes: &FileAttributes) -> Result<()> {
    let Some(text) = text else { return target.apply(step::Remove(path)).map(drop) };
    target.apply(step::Directories(parent(path), &FileAttributes::default()))?;
    let path = target.through_link(path);
    target.apply(step::Write::bytes(&path, &bytes::encode(text), attributes).without_diff()).map(drop)
}

/// Makes all of the edits, or none.
fn commit(edits: &[Edit], params: &Params, target: &mut Target) -> Result<()> {
    let mut done = Vec::new();
    let mut attempt = || {
        for edit in edits {
            let original = target.stat(&edit.path)?.map(|stat| FileAttributes {
                mode: Some(stat.permissions().into()),
                owner: Some(stat.uid.to_string()),
                group: Some(stat.gid.to_string()),
                ..FileAttributes::default()
            });
            let text = Some(edit.after.as_str()).filter(|text| !text.is_empty());
            put(target, &edit.path, text, &FileAttributes::default().with_mode(edit.mode.clone()))?;
            done.push((edit, original.unwrap_or_default()));
        }
        if params.update_cache {
            update_lists(target, &params.retries, LOCK_TIMEOUT)?;
        }
        Ok(())
    };
    attempt().inspect_err(|_| {
        for (edit, original) in &done {
            if let Err(stuck) = put(target, &edit.path, edit.before.as_deref(), original) {
                target.warn(format!("{} could not be put back: {}", edit.path, stuck.message()));
            }
        }
    })
}

/// As in Ansible, the diff shows only the files that come or go.
fn describe(edits: &[Edit], params: &Params, diff_mode: bool) -> JsonMap {
    let (mut added, mut removed, mut diffs) = (Vec::new(), Vec::new(), Vec::new());
    for Edit { path, before, after, .. } in edits {
        let (list, headers) = match before {
            None => (&mut added, ["/dev/null", path]),
            Some(_) if after.is_empty() => (&mut removed, [path, "/dev/null"]),
            Some(_) => continue,
        };
        list.push(path.as_str());
        let (before, after) = (bytes::displayable(before.as_deref().unwrap_or_default()), bytes::displayable(after));
        diffs.push(fields! { before: before, after: after, before_header: headers[0], after_header: headers[1] });
    }
    if !diff_mode {
        diffs.clear();
    }
    fields! { repo: params.repo, state: params.state.to_string(), sources_added: added, sources_removed: removed, diff: diffs }
}
