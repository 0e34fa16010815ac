mod links;
mod times;

use std::collections::HashSet;
use std::io::ErrorKind;

use sdk::prelude::*;
use sdk::target::{PropertyDiff, state_name};

use self::times::Times;

module! {
    /// Make or remove folders, links and empty files, and set their attributes
    ///
    /// This never writes a file's content: `copy` and `template` do that, and take the same attributes.
    name: "file",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell, LookAhead, EditsOnePath],
    returns: {
        /// The path, with `state` `absent`, `directory` or `file`.
        path: str,
        /// The path, with `state` `touch`, `link` or `hard`.
        dest: str,
        /// What the path is now.
        state: str,
        /// Its permissions, in octal. `owner`, `group`, `uid`, `gid` and `size` are there too.
        mode: str,
    },
    examples: "
- name: Make the data folder
  file:
    path: /srv/app/data
    state: directory
    owner: app
    mode: '0750'

- name: Point at the new release
  file:
    path: /srv/app/current
    src: releases/42
    state: link
",
}

choices! {
    State { Absent = "absent", Directory = "directory", File = "file", Hard = "hard", Link = "link", Touch = "touch" }
}

params! {
    Params {
        /// The path to manage.
        path["dest", "name"]: Path,
        /// `absent` removes it, with all that is inside. `directory` makes it, with its parents. `file` only sets the
        /// attributes of a file that exists. `touch` also creates it. `link` and `hard` make a link to `src`.
        /// Without this, the path stays what it is.
        state: Option<State>,
        /// What a link points to. For a symbolic link, a relative path starts at the link.
        src: Option<Path>,
        /// Set the attributes of everything inside a folder too.
        recurse: bool = false,
        /// Make a link even if `src` is missing, or a file or an empty folder is in the way.
        force: bool = false,
        /// Whether attributes go to what a link points to, rather than to the link.
        follow: bool = true,
        /// `now`, `preserve` or a local time. The default is `now` with `state: touch`, otherwise `preserve`.
        modification_time: Option<String>,
        /// The strptime format of `modification_time`.
        modification_time_format: String = "%Y%m%d%H%M.%S",
        /// As `modification_time`, for the time of the last access.
        access_time: Option<String>,
        /// The strptime format of `access_time`.
        access_time_format: String = "%Y%m%d%H%M.%S",
        /// Set by action plugins: the file's name, if `path` is a folder.
        _original_basename: Option<String>,
        /// Set by action plugins: only say whether the file `appears_binary`.
        _diff_peek: Option<bool>,
    }
    include { attributes: FileAttributes }
}

/// One task, with its defaults settled.
struct FileTask<'p> {
    params: &'p Params,
    path: String,
    src: Option<&'p str>,
    times: Times,
}

fn run(params: Params, target: &mut Target) -> Result {
    let src = params.src.as_deref().filter(|src| !src.is_empty());
    let path = match params._original_basename.as_deref().or(src.map(basename)) {
        Some(name) if !matches!(params.state, Some(State::Link | State::Absent)) && target.is_dir(&params.path) => {
            join(&params.path, name)
        }
        _ => params.path.to_string(),
    };
    if params._diff_peek.is_some() {
        let mut start = [1; 8192];
        // The reading ends in an error once the buffer is full.
        _ = target.try_read_into(&path, &mut start.as_mut_slice());
        return Ok(fields! { path: path, appears_binary: start.contains(&0) });
    }
    if target.check_mode() && params.state != Some(State::Absent) {
        warn_of_missing_owners(&params.attributes, target);
    }
    let state = params.state.map_or_else(|| implied_state(target, &path, params.recurse), Ok)?;
    if params.recurse && state != State::Directory {
        return Err(at(&path, "recurse option requires state to be 'directory'").parameter("recurse"));
    }
    if src.is_some() && !matches!(state, State::Link | State::Hard) {
        return Err(at(&path, "src option requires state to be 'link' or 'hard'").parameter("src"));
    }
    let task = FileTask { times: Times::wanted(&params, state == State::Touch)?, params: &params, path, src };
    match state {
        State::Absent => task.remove(target),
        State::Directory => task.directory(target),
        State::File => task.file(target),
        State::Touch => task.touch(target),
        State::Link => task.symbolic_link(target),
        State::Hard => task.hard_link(target),
    }
}

fn warn_of_missing_owners(attributes: &FileAttributes, target: &Target) {
    let warn = |noun: &str, id: &str, name: &str| {
        let name = if name.parse::<u32>().is_ok() { &format!("with {id} {name}") } else { name };
        target.warn(format!("failed to look up {noun} {name}. Create {noun} up to this point in real play"));
    };
    if let Some(name) = attributes.owner.as_deref().filter(|name| !name.is_empty())
        && name.parse().map_or_else(|_| target.user_by_name(name), |uid| target.user_by_id(uid)).is_none()
    {
        warn("user", "uid", name);
    }
    if let Some(name) = attributes.group.as_deref().filter(|name| !name.is_empty())
        && name.parse().map_or_else(|_| target.group_by_name(name), |gid| target.group_by_id(gid)).is_none()
    {
        warn("group", "gid", name);
    }
}

fn at(path: &str, message: impl Into<String>) -> Failure {
    Failure::new(message).with(fields! { path: path })
}

/// Warns if the path may not be looked at. Ansible then takes it for absent.
fn is_closed_off(target: &Target, path: &str) -> bool {
    let is_closed = target.try_stat(path, false).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    if is_closed {
        target.warn(format!("Insufficient permissions to access {path}. Treating as absent"));
    }
    is_closed
}

fn current_state(target: &Target, path: &str) -> Result<&'static str> {
    match target.lstat(path) {
        // A real run fails at its next step. Check mode would predict that it works.
        Err(_) if !target.check_mode() && is_closed_off(target, path) => Ok("absent"),
        found => Ok(found?.as_ref().map_or("absent", state_name)),
    }
}

fn implied_state(target: &Target, path: &str, recurse: bool) -> Result<State> {
    Ok(match current_state(target, path)? {
        "directory" => State::Directory,
        "absent" if recurse => State::Directory,
        "link" => State::Link,
        "hard" => State::Hard,
        _ => State::File,
    })
}

/// What the steps have changed, and the change of state.
fn changes(target: &mut Target, before: &str, after: &str) -> PropertyDiff {
    let mut properties = target.take_properties();
    if before != after {
        properties.record("state", before, after);
    }
    properties
}

fn with_diff(mut result: JsonMap, target: &Target, path: &str, properties: PropertyDiff) -> Result {
    if target.diff_mode() {
        result.extend(fields! { diff: properties.into_diff(path) });
    }
    Ok(result)
}

impl FileTask<'_> {
    /// The path that attributes go to.
    fn followed(&self, target: &Target) -> String {
        if self.params.follow { target.through_link(&self.path) } else { self.path.clone() }
    }

    fn set_attributes(&self, target: &mut Target, path: &str) -> Result<()> {
        target.apply(step::Attributes(path, &self.params.attributes))?;
        self.times.apply(target, path)
    }

    fn file(&self, target: &mut Target) -> Result {
        let path = self.followed(target);
        let before = current_state(target, &path)?;
        if !matches!(before, "file" | "hard") {
            let failure =
                at(&path, format!("file ({path}) is {before}, cannot continue")).with(fields! { state: before });
            return Err(failure.hint("`state: file` creates nothing. `touch`, `directory` and the copy module do."));
        }
        self.set_attributes(target, &path)?;
        let changes = changes(target, before, "file");
        with_diff(fields! { path: path }, target, &path, changes)
    }

    fn touch(&self, target: &mut Target) -> Result {
        let before = current_state(target, &self.path)?;
        if before == "absent" {
            if !target.check_mode() {
                let checked = target.check_attributes(&self.params.attributes);
                checked.map_err(|failure| failure.with(fields! { path: self.path }))?;
            }
            let created = target.apply(step::Create(&self.path));
            created.map_err(|cause| at(&self.path, "Error, could not touch target.").hint(cause.message()))?;
            if target.check_mode() {
                return Ok(fields! { dest: self.path });
            }
        }
        let followed = self.followed(target);
        if before == "link" && !target.exists(&followed) {
            // This fails, and says why.
            self.times.apply(target, &followed)?;
        }
        if let Err(failure) = self.set_attributes(target, &followed) {
            if before == "absent" {
                // A later task would take the file for one that was made as asked.
                _ = target.apply(step::Remove(&self.path));
            }
            return Err(failure);
        }
        let changes = changes(target, before, "touch");
        with_diff(fields! { dest: self.path }, target, &self.path, changes)
    }

    fn directory(&self, target: &mut Target) -> Result {
        let path = self.followed(target);
        let before = current_state(target, &path)?;
        match before {
            "absent" => {
                let created = target.apply(step::Directories(&path, &self.params.attributes));
                created.map_err(|failure| failure.with(fields! { path: path }))?;
                if !target.check_mode() {
                    self.times.apply(target, &path)?;
                }
            }
            "directory" => self.set_attributes(target, &path)?,
            _ => return Err(at(&path, format!("{path} already exists as a {before}"))),
        }
        let changes = changes(target, before, "directory");
        if self.params.recurse && before == "directory" {
            self.recurse(target, &path)?;
        }
        with_diff(fields! { path: path }, target, &path, changes)
    }

    fn recurse(&self, target: &mut Target, root: &str) -> Result<()> {
        let (mut pending, mut seen) = (vec![root.to_owned()], HashSet::from([target.real_path(root)]));
        while let Some(folder) = pending.pop() {
            for (path, stat) in target.walk(&folder)? {
                target.apply(step::Attributes(&path, &self.params.attributes))?;
                if !stat.is_link() {
                    self.times.apply(target, &path)?;
                } else if self.params.follow && target.exists(&path) {
                    let real = target.real_path(&path);
                    self.set_attributes(target, &real)?;
                    if target.is_dir(&real) && seen.insert(real.clone()) {
                        pending.push(real);
                    }
                }
            }
        }
        Ok(())
    }

    fn remove(&self, target: &mut Target) -> Result {
        let result = fields! { path: self.path, state: "absent" };
        let before = match target.lstat(&self.path) {
            Err(_) if is_closed_off(target, &self.path) => return Ok(result),
            found => found?.as_ref().map_or("absent", state_name),
        };
        let mut changes = changes(target, before, "absent");
        if before == "directory" && target.diff_mode() {
            let (mut directories, mut files) = (Vec::new(), Vec::new());
            for (path, _) in target.walk(&self.path).unwrap_or_default() {
                if target.is_dir(&path) { &mut directories } else { &mut files }.push(path);
            }
            changes.before.extend(fields! { path_content: fields! { directories: directories, files: files } });
        }
        let removed = target.apply(step::Remove(&self.path)).map_err(|cause| match before {
            "file" | "hard" => at(&self.path, "Unlinking failed.").hint(cause.message()),
            _ => cause,
        });
        if removed? { with_diff(result, target, &self.path, changes) } else { Ok(result) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_state_converges() {
        let host = crate::test_host();
        host.converge("file", json!({"path": "a/b", "state": "directory", "mode": "0710"}));
        assert_eq!([host.mode("a"), host.mode("a/b")], [0o710; 2]);
        let time = "200102030405.06";
        host.converge(
            "file",
            json!({"path": "a/f", "state": "touch", "modification_time": time, "access_time": "preserve"}),
        );
        host.converge("file", json!({"path": "l", "state": "link", "src": "a/f"}));
        host.converge("file", json!({"path": "l", "state": "link", "src": "a"}));
        host.converge("file", json!({"path": "h", "state": "hard", "src": "a/f", "mode": "0600"}));
        assert_eq!(host.mode("a/f"), 0o600);
        host.converge("file", json!({"path": "l", "state": "absent"}));
        assert!(host.path("a/f").exists());
        host.converge("file", json!({"path": "a", "state": "absent"}));
    }

    #[test]
    fn recursion_survives_a_loop_of_links() {
        let host = crate::test_host();
        host.write("d/sub/f", "").run("file", json!({"path": "d/sub/up", "state": "link", "src": ".."}));
        host.converge("file", json!({"path": "d", "recurse": true, "mode": "u=rwX,go="}));
        assert_eq!([host.mode("d/sub"), host.mode("d/sub/f")], [0o700, 0o600]);
    }

    #[test]
    fn nothing_is_made_with_the_wrong_owner_or_removed_through_a_link() {
        let host = crate::test_host();
        host.write("d/f", "").converge("file", json!({"path": "l", "state": "link", "src": "d"}));
        for state in ["directory", "touch"] {
            host.refuses("file", json!({"path": "new", "state": state, "owner": "no-such-user"}))
                .saying("failed to look up user no-such-user");
        }
        host.refuses("file", json!({"path": "l/", "state": "absent"})).saying("it is a symbolic link");
        assert_eq!(host.run("file", json!({"path": "", "state": "absent"}))["changed"], false);
    }
}
