mod local_work;
mod repository;

use sdk::prelude::*;

use self::repository::Repository;

module! {
    /// Clone a git repository, and keep it at a branch, a tag or a commit
    ///
    /// The host needs git. Changes to tracked files stop the task, and so do commits that only the clone has and
    /// that the checkout would drop, unless `force` discards them.
    name: "git",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell],
    returns: {
        /// The commit before, or null for a new clone.
        before: str,
        /// The commit now.
        after: str,
        /// Whether the remote's URL was changed.
        remote_url_changed: bool,
        /// Where the git folder was, if `separate_git_dir` moved it.
        git_dir_before: str,
        /// Where it is now.
        git_dir_now: str,
    },
    examples: "
- name: Check out a release
  git:
    repo: https://git.example.com/shop.git
    dest: /srv/shop
    version: v2.3.1
",
}

params! {
    Params {
        /// The repository's URL or path.
        repo["name"]: String,
        /// The folder of the clone. It is required unless `clone` is off.
        dest: Option<Path>,
        /// A branch, a tag, a commit, or `HEAD`.
        version: String = "HEAD",
        /// The remote's name.
        remote: String = "origin",
        /// One more refspec to fetch, for a commit that no branch or tag reaches.
        refspec: Option<String>,
        /// A local repository to borrow objects from when cloning.
        reference: Option<String>,
        /// Discard changes to tracked files, and local commits.
        force: bool = false,
        /// Fetch only this many commits of history.
        depth: Option<i64>,
        /// Whether to clone if `dest` has no repository yet.
        clone: bool = true,
        /// Whether to fetch into a clone that exists.
        update: bool = true,
        /// Make a bare repository.
        bare: bool = false,
        /// Whether submodules are checked out too.
        recursive: bool = true,
        /// Keep submodules at the tips of their branches, not at the recorded commits.
        track_submodules: bool = false,
        /// Clone only the branch of `version`.
        single_branch: bool = false,
        /// Require a good GPG signature on the commit or tag.
        verify_commit: bool = false,
        /// The fingerprints of the keys that may have made that signature.
        gpg_allowlist: Vec<String> = [],
        /// Accept any SSH host key.
        accept_hostkey: Option<bool>,
        /// Accept the SSH host key of a server that is not known yet.
        accept_newhostkey: Option<bool>,
        /// The private SSH key, on the host.
        key_file: Option<Path>,
        /// More options for ssh.
        ssh_opts: Option<String>,
        /// The git program, if it is not on the `PATH`.
        executable: Option<Path>,
        /// The umask for git, in quoted octal.
        umask: Option<Json>,
        /// Also save the tree in this `.zip`, `.tar`, `.tar.gz` or `.tgz` file.
        archive: Option<Path>,
        /// A prefix for each path in `archive`.
        archive_prefix: Option<String>,
        /// Keep the git folder here, outside `dest`.
        separate_git_dir: Option<Path>,
    }
    rules [
        Rule::MutuallyExclusive(&["separate_git_dir", "bare"]),
        Rule::MutuallyExclusive(&["accept_hostkey", "accept_newhostkey"]),
        Rule::RequiredBy("archive_prefix", &["archive"]),
    ]
}

fn run(params: Params, target: &mut Target) -> Result {
    if params.dest.is_none() && params.clone {
        bail!("the destination directory must be specified unless clone=no");
    }
    let repository = Repository::new(&params, target)?;
    repository.check_pointer(target)?;
    let mut result = fields! { before: () };
    if target.is_recorded() && !target.exists(&repository.dest) {
        target.set_affected(crate::shared::affected::new_folder(target, Affects::default(), &repository.dest));
    }
    let mut before = None;
    if repository.exists(target) {
        result.extend(repository.relocate(target)?);
        before = Some(repository.head(target)?);
        result.extend(fields! { before: before });
    }

    let updates = before.is_none() || params.update;
    if before.is_some() && params.update {
        if repository.has_local_changes(target)? {
            let message = format!("Local modifications exist in the destination: {}", repository.dest);
            if !params.force {
                return Err(failure!("{message} (force=no).")
                    .hint("Commit or stash them, or discard them with `force: true`.")
                    .with(result));
            }
            target.apply(&repository.git(["reset", "--hard", "HEAD"]))?.checked()?;
            result.extend(fields! { msg: message });
        }
        result.extend(fields! { remote_url_changed: repository.point_at_remote(target)? });
    }

    let predicts = target.check_mode() || (before.is_none() && !params.clone);
    let after = match &before {
        Some(before) if !updates => before.clone(),
        _ if predicts => {
            let after = repository.remote_head(target, before.as_deref())?;
            if before.is_some() {
                let local = repository.local_work(target, &repository.look_up(target)?)?;
                repository.refuse_to_drop(target, &local, &after).map_err(|failure| failure.with(result.clone()))?;
            }
            after
        }
        _ => {
            let reference = repository.look_up(target)?;
            if before.is_none() {
                repository.clone(target, &reference)?;
            } else {
                // Asked before the fetch, after which what the remote has rewritten would look like local work.
                let local = repository.local_work(target, &reference)?;
                target.without_reporting(|target| repository.fetch(target, &reference))?;
                let goal = repository.goal(target, &reference)?;
                repository.refuse_to_drop(target, &local, &goal).map_err(|failure| failure.with(result.clone()))?;
            }
            let overwrites = params.force || before.is_none();
            target.without_reporting(|target| repository.check_out(target, &reference, overwrites))?;
            if repository.update_submodules(target)? {
                result.extend(fields! { submodules_changed: true });
            }
            repository.head(target)?
        }
    };
    if before.as_ref() != Some(&after) {
        // Set by hand: only the commits tell, since a fetch and a checkout run in any case and have no dry run.
        target.report_change("another commit is checked out");
        if target.diff_mode() {
            result.extend(fields! { diff: fields! { prepared: repository.diff(target, before.as_deref(), &after)? } });
        }
    }
    if let Some(archive) = &params.archive
        && !(predicts && target.changed())
    {
        repository.archive(target, archive)?;
    }
    result.extend(fields! { after: after });
    Ok(result)
}
