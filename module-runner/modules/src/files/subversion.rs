use sdk::prelude::*;

module! {
    /// Check out or export a Subversion repository
    ///
    /// The host needs svn 1.10 or later. Local changes stop the task, unless `force` discards them.
    name: "subversion",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {
        /// The revision and the URL before, as `svn info` words them.
        before: list,
        /// The same, now.
        after: list,
    },
    examples: "
- name: Check out the trunk
  subversion:
    repo: https://svn.example.com/shop/trunk
    dest: /srv/shop
",
}

params! {
    Params {
        /// The repository's URL.
        repo["name", "repository"]: String,
        /// The folder. It is required unless `checkout`, `update` and `export` are all off.
        dest: Option<Path>,
        /// The revision.
        revision["rev", "version"]: String = "HEAD",
        /// Discard local changes, or export over a folder that exists.
        force: bool = false,
        /// Check out over a folder that exists and is no working copy.
        in_place: bool = false,
        /// Whether to check out if `dest` is missing.
        checkout: bool = true,
        /// Whether to update a working copy that exists.
        update: bool = true,
        /// Export the files, with no working copy.
        export: bool = false,
        /// Whether a working copy of another URL is switched to `repo`.
        switch: bool = true,
        /// The user.
        username: Option<String>,
        /// That user's password. It is passed on standard input.
        password: Option<Secret>,
        /// Whether the server's certificate must be trusted.
        validate_certs: bool = false,
        /// The svn program, if it is not on the `PATH`.
        executable: Option<Path>,
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let program =
        params.executable.as_ref().map_or_else(|| target.require_program("svn"), |path| Ok(path.to_string()))?;
    let mut base = Command::new([&program, "--non-interactive", "--no-auth-cache"])
        .untranslated()
        .arg_if(!params.validate_certs, "--trust-server-cert")
        .args(params.username.iter().map(|user| format!("--username={user}")));
    if let Some(password) = &params.password {
        base = base.args(["--password-from-stdin"]).stdin(&**password);
    }
    let svn = |arguments: &[&str]| base.clone().args(arguments);
    let info = |target: &Target, arguments: &[&str]| -> Result<[String; 2]> {
        let text = target.query(&svn(&["info"]).args(arguments))?.checked()?.stdout;
        Ok(["Revision: ", "URL: "]
            .map(|label| text.lines().find(|line| line.starts_with(label)).unwrap_or_default().into()))
    };
    let (repo, revision) = (params.repo.as_str(), params.revision.as_str());
    if !(params.checkout || params.update || params.export) {
        return Ok(fields! { after: info(target, &["--", repo])?[0] });
    }
    let Some(dest) = params.dest.as_deref() else {
        bail!("the destination directory must be specified unless checkout=no, update=no, and export=no");
    };

    if params.export {
        target
            .apply(&svn(&["export"]).arg_if(params.force, "--force").args(["-r", revision, "--", repo, dest]))?
            .checked()?;
        return Ok(JsonMap::new());
    }
    let before = info(target, &["--", dest]).ok();
    let is_dirty = |target: &Target| -> Result<bool> {
        let status = target.query(&svn(&["status", "--quiet", "--ignore-externals", "--", dest]))?.checked()?.stdout;
        Ok(status.lines().any(|line| !line.is_empty() && !line.starts_with(['?', 'X'])))
    };

    match &before {
        None if target.exists(dest) && !params.in_place => {
            bail!("ERROR: {dest} folder already exists, but its not a subversion repository.")
        }
        None if !params.checkout => return Ok(JsonMap::new()),
        None => {
            target
                .apply(&svn(&["checkout"]).arg_if(params.in_place, "--force").args(["-r", revision, "--", repo, dest]))?
                .checked()?;
        }
        Some(_) if !params.update => return Ok(JsonMap::new()),
        Some(_) if !params.force && is_dirty(target)? => bail!("ERROR: modified files exist in the repository."),
        Some(_) => {}
    }
    if params.force && target.exists(&join(dest, ".svn")) && is_dirty(target)? {
        target.apply(&svn(&["revert", "-R", "--", dest]))?.checked()?;
    }
    if target.check_mode() {
        let Some(before) = before else { return Ok(JsonMap::new()) };
        let after = info(target, &["-r", revision, "--", if params.switch { repo } else { dest }])?;
        note_revision(target, &before, &after);
        return Ok(fields! { before: before[0], after: after[0] });
    }
    if before.is_some() {
        let command = if params.switch {
            svn(&["switch", "-r", revision, "--", repo, dest])
        } else {
            svn(&["update", "-r", revision, "--", dest])
        };
        let is_update =
            |line: &str| line.starts_with(['A', 'B', 'D', 'U', 'C', 'G', 'E']) && line.get(1..2) == Some(" ");
        target.apply(command.changed_if(&|output, _| Ok(output.stdout.lines().any(is_update))))?.checked()?;
    }
    let after = info(target, &["--", dest])?;
    if let Some(before) = &before {
        note_revision(target, before, &after);
    }
    Ok(fields! { before: before, after: after })
}

fn note_revision(target: &mut Target, before: &[String; 2], after: &[String; 2]) {
    if after != before {
        // Set by hand: svn has no dry run for an update, and a new revision need not touch any file.
        target.report_change("another revision or URL is checked out");
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use sdk::testing::Host;
    use serde_json::json;

    #[test]
    fn a_working_copy_converges_and_local_changes_are_kept_unless_forced() {
        let host = crate::test_host();
        if Command::new("svnadmin").arg("create").arg(host.path("repo")).status().is_err() {
            assert_ne!(std::env::var("CI").as_deref(), Ok("true"), "subversion is not installed");
            return eprintln!("skipped: subversion is not installed");
        }
        let url = format!("file://{}", host.path("repo").display());
        let import = Command::new("svn")
            .args(["import", "-qm", "one"])
            .arg(host.write("new/f", "one").path("new"))
            .arg(&url)
            .status();
        assert!(import.unwrap().success());
        let changes = |host: &Host, force| {
            let result = host.run("subversion", json!({"repo": url, "dest": "copy", "force": force}));
            result["changed"].as_bool().unwrap_or_else(|| panic!("{result}"))
        };

        assert!(changes(&host.checking(), false) && !host.path("copy").exists());
        assert!(changes(&host, false) && !changes(&host, false));
        host.write("copy/f", "edited")
            .refuses("subversion", json!({"repo": url, "dest": "copy"}))
            .saying("modified files exist");
        assert!(changes(&host, true) && host.read("copy/f") == "one");
    }
}
