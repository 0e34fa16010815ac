//! Roles and collections in git repositories.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base::diagnostic::{Context, Diagnostic, Result};
use base::open_files;

use super::{StagingDir, shown};

/// Variables that are removed for git. When a git hook calls errand, they point at the hook's own repository.
const OTHER_REPOSITORY: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

fn git() -> Command {
    let mut git = open_files::command("git");
    for name in OTHER_REPOSITORY {
        git.env_remove(name);
    }
    git
}

fn run(git: &mut Command, url: &str) -> Result<String> {
    let output = git.stdin(Stdio::null()).output().context(|| "Unable to run git")?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        false => Err(Diagnostic::new(String::from_utf8_lossy(&output.stderr).trim().replace(url, &shown(url)))),
    }
}

/// A new working tree at a branch, a tag or a commit.
pub fn check_out(
    url: &str,
    version: Option<&str>,
    verifies_certificates: bool,
    staging: &StagingDir,
) -> Result<PathBuf> {
    let (folder, mut clone) = (staging.fresh()?, git());
    if !verifies_certificates {
        clone.args(["-c", "http.sslVerify=false"]);
    }
    clone.args(["clone", "--quiet", "--", url]).arg(&folder);
    run(&mut clone, url).context(|| format!("Unable to clone {}", shown(url)))?;
    if let Some(version) = version.filter(|version| !matches!(*version, "HEAD" | "*")) {
        let failed = || format!("Unable to check out '{version}' of {}", shown(url));
        if version.starts_with('-') {
            return Err(Diagnostic::new("A version cannot start with '-'.").context(failed()));
        }
        run(git().args(["checkout", "--quiet", version, "--"]).current_dir(&folder), url).context(failed)?;
    }
    Ok(folder)
}

pub fn commit(checkout: &Path) -> Result<String> {
    run(git().args(["rev-parse", "HEAD"]).current_dir(checkout), "")
}

/// A tar file of what is checked out, less what the repository marks `export-ignore`.
pub fn export(checkout: &Path, staging: &StagingDir) -> Result<PathBuf> {
    let file = staging.fresh()?;
    run(git().args(["archive", "--format=tar", "HEAD", "--output"]).arg(&file).current_dir(checkout), "")?;
    Ok(file)
}
