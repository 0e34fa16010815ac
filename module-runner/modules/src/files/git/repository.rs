//! The git commands behind the module.

use pycompat::shlex;
use sdk::prelude::*;

use super::Params;

pub struct Repository<'p> {
    pub params: &'p Params,
    /// The program, with its environment and umask.
    base: Command,
    url: String,
    pub dest: String,
}

/// What `version` is on the remote.
pub enum Reference {
    Head,
    Branch(String),
    Tag(String),
    /// Neither a branch nor a tag, so presumably a commit.
    Other,
}

fn ssh_options(params: &Params) -> Vec<String> {
    let given = params.ssh_opts.clone().unwrap_or_default();
    let key = params.key_file.as_ref().map(|key| format!("-i {} -o IdentitiesOnly=yes", shlex::quote(key)));
    let checking = match (params.accept_hostkey, params.accept_newhostkey) {
        (Some(true), _) => Some("-o StrictHostKeyChecking=no".into()),
        (_, Some(true)) => Some("-o StrictHostKeyChecking=accept-new".into()),
        _ => None,
    };
    [given].into_iter().chain(checking).chain(key).chain(["-o BatchMode=yes".into()]).collect()
}

impl<'p> Repository<'p> {
    pub fn new(params: &'p Params, target: &Target) -> Result<Self> {
        let umask = params.umask.as_ref().map(|umask| {
            let text = umask.as_str().ok_or_else(|| Failure::new("umask must be defined as a quoted octal integer"))?;
            u32::from_str_radix(text, 8).map_err(|_| Failure::new("umask must be an octal integer"))
        });
        let umask = umask.transpose().map_err(|failure| failure.parameter("umask"))?;
        for (option, value) in [("repo", &params.repo), ("version", &params.version), ("remote", &params.remote)] {
            if value.starts_with('-') {
                return Err(
                    failure!("{option} cannot start with a dash: git would take it for an option.").parameter(option)
                );
            }
        }
        let program =
            params.executable.as_ref().map_or_else(|| target.require_program("git"), |path| Ok(path.to_string()))?;
        let ssh = target
            .env("GIT_SSH_COMMAND")
            .map(str::to_owned)
            .or(target.env("GIT_SSH").map(|ssh| shlex::quote(ssh).into()));
        let ssh = format!("{} {}", ssh.as_deref().unwrap_or("ssh"), ssh_options(params).join(" "));
        // A prompt for a password would wait for ever.
        let base = Command::new([program])
            .untranslated()
            .umask(umask)
            .env("GIT_SSH_COMMAND", &ssh)
            .env("GIT_TERMINAL_PROMPT", "0");
        let url = target.expand_user(&params.repo);
        let url = if url.starts_with('/') { format!("file://{url}") } else { url };
        Ok(Self { params, base, url, dest: params.dest.as_ref().map(|dest| target.absolute(dest)).unwrap_or_default() })
    }

    pub fn git<S: AsRef<str>>(&self, arguments: impl IntoIterator<Item = S>) -> Command {
        self.base.clone().args(arguments).cwd(&self.dest)
    }

    pub fn ask<S: AsRef<str>>(&self, target: &Target, arguments: impl IntoIterator<Item = S>) -> Result<String> {
        Ok(target.query(&self.git(arguments))?.checked()?.stdout.trim_end().into())
    }

    /// The folder that holds the repository's data, which `.git` may only point to.
    fn git_folder(&self, target: &Target) -> String {
        let folder = if self.params.bare { self.dest.clone() } else { join(&self.dest, ".git") };
        let pointer = target.peek(&folder).and_then(|text| Some(text.strip_prefix("gitdir: ")?.trim_end().to_owned()));
        pointer.map_or(folder, |pointer| join(&self.dest, &pointer))
    }

    pub fn exists(&self, target: &Target) -> bool {
        !self.dest.is_empty() && target.exists(&join(&self.git_folder(target), "HEAD"))
    }

    /// Fails if `.git` is a file that leads to no repository.
    pub fn check_pointer(&self, target: &Target) -> Result<()> {
        let (pointer, folder) = (join(&self.dest, ".git"), self.git_folder(target));
        if self.dest.is_empty() || !target.is_file(&pointer) || target.is_dir(&folder) {
            return Ok(());
        }
        let message =
            "Current repo does not have a valid reference to a separate Git dir or it refers to the invalid path";
        Err(Failure::new(message).with(fields! { details: format!("{folder} is not a directory") }).parameter("dest"))
    }

    pub fn relocate(&self, target: &mut Target) -> Result {
        let before = self.git_folder(target);
        let wanted = self.params.separate_git_dir.as_ref().map(|folder| target.real_path(folder));
        let Some(now) = wanted.filter(|wanted| *wanted != target.real_path(&before)) else { return Ok(JsonMap::new()) };
        if target.exists(&now) {
            bail!("Separate-git-dir path {now} already exists.");
        }
        target.apply(&self.git(["init", "--quiet", &format!("--separate-git-dir={now}")]))?.checked()?;
        Ok(fields! { git_dir_before: before, git_dir_now: now })
    }

    pub fn head(&self, target: &Target) -> Result<String> {
        Ok(target.query(&self.git(["rev-parse", "HEAD"]))?.stdout.trim_end().into())
    }

    pub fn has_local_changes(&self, target: &Target) -> Result<bool> {
        Ok(!self.params.bare
            && !self.ask(target, ["--no-optional-locks", "status", "--porcelain", "--untracked-files=no"])?.is_empty())
    }

    /// Sets the remote's URL, and returns whether it had to.
    pub fn point_at_remote(&self, target: &mut Target) -> Result<bool> {
        let remote = &self.params.remote;
        let present = self.ask(target, ["config", "--get", &format!("remote.{remote}.url")]).ok();
        let plain = |url: &str| url.trim_start_matches("file://").trim_end_matches('/').to_owned();
        // git records a relative path as an absolute one.
        let url = if self.url.contains(':') { self.url.clone() } else { target.absolute(&self.url) };
        if present.as_ref().is_some_and(|present| plain(present) == plain(&url) || target.absolute(present) == url) {
            return Ok(false);
        }
        target
            .apply(&self.git(["remote", if present.is_some() { "set-url" } else { "add" }, remote, &url]))?
            .checked()?;
        Ok(true)
    }

    /// The commit of the first of these references that the remote has, with that reference's place in the list.
    fn list_remote(&self, target: &Target, references: &[String]) -> Result<Option<(usize, String)>> {
        let command = self.base.clone().args(["ls-remote", &self.url]).args(references);
        let command = if self.exists(target) && self.url.contains(':') { command.cwd(&self.dest) } else { command };
        let listing = target.query(&command)?.checked()?.stdout;
        let commit = |name: &String| {
            listing.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix('\t').map(str::to_owned))
        };
        Ok(references.iter().enumerate().find_map(|(index, name)| Some((index, commit(name)?))))
    }

    pub fn look_up(&self, target: &Target) -> Result<Reference> {
        let version = &self.params.version;
        if version == "HEAD" {
            return Ok(Reference::Head);
        }
        let references =
            [format!("refs/heads/{version}"), format!("refs/tags/{version}^{{}}"), format!("refs/tags/{version}")];
        Ok(match self.list_remote(target, &references)? {
            Some((0, commit)) => Reference::Branch(commit),
            Some((_, commit)) => Reference::Tag(commit),
            None => Reference::Other,
        })
    }

    /// The branch that `HEAD` means: the one that is checked out, or else the remote's default.
    fn head_branch(&self, target: &Target) -> Result<String> {
        let prefix = format!("refs/remotes/{}/", self.params.remote);
        let own = self
            .ask(target, ["symbolic-ref", "-q", "HEAD"])
            .or_else(|_| self.ask(target, ["symbolic-ref", "-q", &format!("{prefix}HEAD")]));
        let own = own.map_err(|_| {
            Failure::new("Could not tell which branch HEAD stands for.").hint("Name the branch in `version`.")
        })?;
        Ok(own.strip_prefix("refs/heads/").or(own.strip_prefix(&prefix)).unwrap_or(&own).into())
    }

    /// The commit that a real run would end on.
    pub fn remote_head(&self, target: &Target, before: Option<&str>) -> Result<String> {
        let version = &self.params.version;
        let found = match self.look_up(target)? {
            Reference::Branch(commit) | Reference::Tag(commit) => Some(commit),
            Reference::Other
                if version.bytes().all(|digit| digit.is_ascii_hexdigit()) || self.params.refspec.is_some() =>
            {
                Some(before.filter(|before| before.starts_with(version)).unwrap_or(version).into())
            }
            Reference::Other => None,
            Reference::Head => {
                let name =
                    if before.is_some() { format!("refs/heads/{}", self.head_branch(target)?) } else { "HEAD".into() };
                self.list_remote(target, &[name])?.map(|(_, commit)| commit)
            }
        };
        found.ok_or_else(|| failure!("Could not determine remote revision for {version}").parameter("version"))
    }

    fn depth(&self) -> Option<String> {
        self.params.depth.filter(|depth| *depth > 0).map(|depth| format!("--depth={depth}"))
    }

    pub fn clone(&self, target: &mut Target, reference: &Reference) -> Result<()> {
        let params = self.params;
        let mut depth = self.depth();
        if matches!(reference, Reference::Other) && params.refspec.is_none() && depth.take().is_some() {
            target.warn("Ignoring depth argument. Shallow clones are only available for HEAD, branches, tags or in combination with refspec.");
        }
        let names_branch =
            matches!(reference, Reference::Branch(_) | Reference::Tag(_)) && (depth.is_some() || params.single_branch);
        let layout = if params.bare { vec!["--bare"] } else { vec!["--origin", &params.remote] };
        let command = (self.base.clone().args(["clone", "--quiet"]).args(layout).args(&depth))
            .arg_if(params.single_branch, "--single-branch")
            .arg_if(names_branch, &format!("--branch={}", params.version))
            .args(params.reference.iter().map(|reference| format!("--reference={reference}")))
            .args(params.separate_git_dir.iter().map(|folder| format!("--separate-git-dir={folder}")));
        target.apply(&command.args([&self.url, &self.dest]))?.checked()?;
        if params.bare && params.remote != "origin" {
            self.point_at_remote(target)?;
        }
        if let Some(refspec) = &params.refspec {
            target.apply(&self.git(["fetch"]).args(&depth).args(["--", &params.remote, refspec]))?.checked()?;
        }
        Ok(())
    }

    pub fn fetch(&self, target: &mut Target, reference: &Reference) -> Result<()> {
        let Params { remote, version, refspec, bare, force, .. } = self.params;
        let branch = |name: &str| match bare {
            true => format!("+refs/heads/{name}:refs/heads/{name}"),
            false => format!("+refs/heads/{name}:refs/remotes/{remote}/{name}"),
        };
        let narrow = match reference {
            _ if self.depth().is_none() => None,
            _ if refspec.is_some() => refspec.clone(),
            Reference::Head => Some(branch(&self.head_branch(target)?)),
            Reference::Branch(_) => Some(branch(version)),
            Reference::Tag(_) => Some(format!("+refs/tags/{version}:refs/tags/{version}")),
            Reference::Other => None,
        };
        let command = self.git(["fetch"]).arg_if(*force, "--force");
        let command = match narrow {
            Some(narrow) => command.args(self.depth()).args(["--", remote, &narrow]),
            None if *bare => command.args(["--", remote, &branch("*"), "+refs/tags/*:refs/tags/*"]).args(refspec),
            None => {
                // Naming one refspec stands in for the configured ones, so the wanted branch is named too.
                let wanted = matches!(reference, Reference::Branch(_)).then(|| branch(version));
                let configured =
                    self.ask(target, ["config", "--get-all", &format!("remote.{remote}.fetch")]).unwrap_or_default();
                command.args(["--tags", "--", remote]).args(configured.lines()).args(wanted).args(refspec)
            }
        };
        let output = target.apply(&command)?;
        if !output.succeeded() {
            let message = format!("Failed to download remote objects and refs: {} {}", output.stdout, output.stderr);
            return Err(output.failure(message));
        }
        Ok(())
    }

    /// The local branch that a checkout moves, if it moves one.
    pub fn branch(&self, target: &Target, reference: &Reference) -> Result<Option<String>> {
        Ok(match reference {
            // A bare clone of a tag is on no branch, and nothing is checked out in it.
            Reference::Head if self.params.bare => None,
            Reference::Head => Some(self.head_branch(target)?),
            Reference::Branch(_) => Some(self.params.version.clone()),
            _ => None,
        })
    }

    /// The revision that a checkout ends on.
    pub fn goal(&self, target: &Target, reference: &Reference) -> Result<String> {
        let Params { remote, version, bare, .. } = self.params;
        let branch = self.branch(target, reference)?.filter(|_| !bare);
        Ok(branch.map_or(version.clone(), |branch| format!("refs/remotes/{remote}/{branch}")))
    }

    /// Unless it `overwrites`, it fails where an untracked file, ignored or not, is in the way of a tracked one.
    pub fn check_out(&self, target: &mut Target, reference: &Reference, overwrites: bool) -> Result<()> {
        let manner = if overwrites { "--force" } else { "--no-overwrite-ignore" };
        let version = &self.params.version;
        let (branch, goal) = (self.branch(target, reference)?, self.goal(target, reference)?);
        // What fails the check must never reach the working tree of a clone that is in use.
        self.verify(target, &goal)?;
        let command = match &branch {
            _ if self.params.bare => return Ok(()),
            Some(branch) => self.git(["checkout", manner, "-B", branch, &goal]),
            None => self.git(["checkout", manner, version]),
        };
        let output = target.apply(&command)?;
        if !output.succeeded() && output.stderr.contains("untracked") {
            return Err(output
                .failure(format!("Untracked files would be overwritten in the destination: {} (force=no).", self.dest))
                .hint("Move them away, or discard them with `force: true`."));
        }
        if !output.succeeded() {
            let what = branch.map_or(version.clone(), |branch| format!("branch {branch}"));
            return Err(output.failure(format!("Failed to checkout {what}")).parameter("version"));
        }
        Ok(())
    }

    fn verify(&self, target: &Target, revision: &str) -> Result<()> {
        let Params { verify_commit, gpg_allowlist, version, .. } = self.params;
        if !verify_commit {
            return Ok(());
        }
        let is_tag = self.ask(target, ["cat-file", "-t", revision])? == "tag";
        let output =
            target.query(&self.git([if is_tag { "verify-tag" } else { "verify-commit" }, "--raw", revision]))?;
        let signer =
            output.stderr.lines().find(|line| line.contains(" VALIDSIG ")).and_then(|line| line.split(' ').next_back());
        if !output.succeeded() {
            return Err(output.failure(format!("Failed to verify GPG signature of commit/tag \"{version}\"")));
        } else if !gpg_allowlist.is_empty() && !gpg_allowlist.iter().any(|allowed| Some(allowed.as_str()) == signer) {
            return Err(output.failure(format!(
                "The gpg_allowlist does not include the public key \"{}\" for this commit",
                signer.unwrap_or_default()
            )));
        }
        Ok(())
    }

    /// Returns whether any of them moved.
    pub fn update_submodules(&self, target: &mut Target) -> Result<bool> {
        if !self.params.recursive || self.params.bare || !target.exists(&join(&self.dest, ".gitmodules")) {
            return Ok(false);
        }
        let state = |target: &Target| {
            self.ask(target, ["submodule", "foreach", "--quiet", "--recursive", "git rev-parse HEAD"])
        };
        let before = state(target)?;
        let sync = self.git(["submodule", "sync", "--recursive"]);
        target.without_reporting(|target| target.apply(&sync))?.checked()?;
        let update = self
            .git(["submodule", "update", "--init", "--recursive"])
            .arg_if(self.params.track_submodules, "--remote")
            .arg_if(self.params.force, "--force");
        let output =
            target.apply(update.changed_if(&|output, target| Ok(output.succeeded() && state(target)? != before)))?;
        if !output.succeeded() {
            return Err(output.failure(format!("Failed to init/update submodules: {}{}", output.stdout, output.stderr)));
        }
        Ok(output.changed)
    }

    pub fn diff(&self, target: &Target, before: Option<&str>, after: &str) -> Result<String> {
        let Some(before) = before else { return Ok(format!(">> Newly checked out {after}")) };
        if target.check_mode() {
            // This only adds objects that nothing refers to; a failure shows in the diff below.
            target.query(&self.git(["fetch", "--no-tags", "--refmap=", "--", &self.params.remote, after]))?;
        }
        let output = target.query(&self.git(["diff", before, after]))?;
        Ok(if output.succeeded() {
            output.stdout
        } else {
            format!(">> Failed to get proper diff between {before} and {after}:\n>> {}", output.stderr)
        })
    }

    pub fn archive(&self, target: &mut Target, path: &str) -> Result<()> {
        let Some(format) =
            ["tar.gz", "tgz", "tar", "zip"].into_iter().find(|format| path.ends_with(&format!(".{format}")))
        else {
            let details = "Please specify archive as filename with extension. File extension can be one of ['tar', 'tar.gz', 'zip', 'tgz']";
            return Err(failure!("Unable to get file extension from archive file name : {path}")
                .with(fields! { details: details })
                .parameter("archive"));
        };
        let fresh = join(target.scratch()?, "archive");
        let prefix = self.params.archive_prefix.iter().map(|prefix| format!("--prefix={prefix}"));
        target
            .query(
                &self
                    .git(["archive", "--format", format, "--output", &fresh])
                    .args(prefix)
                    .args([&self.params.version]),
            )?
            .checked()?;
        if target.is_file(path) && target.sha1(path)? == target.sha1(&fresh)? {
            return Ok(());
        }
        let written = target.apply(step::Write::new(path, step::Content::File(&fresh), &FileAttributes::default()));
        written.map(drop).map_err(|cause| {
            let failure = Failure::new("Failed to perform archive operation").hint(cause.message());
            failure.with(fields! { details: cause.message() }).parameter("archive")
        })
    }
}
