//! Commits that were made in the clone, which a checkout must not drop.

use sdk::prelude::*;

use super::repository::{Reference, Repository};

impl Repository<'_> {
    /// The newest of the local commits that a checkout of `reference` puts at risk: those on the branch that it resets,
    /// and those on no branch.
    pub fn local_work(&self, target: &Target, reference: &Reference) -> Result<Vec<String>> {
        if self.params.force || self.params.bare {
            return Ok(Vec::new());
        }
        let mut tips = Vec::new();
        if let Some(branch) = self.branch(target, reference)? {
            let tip = self.unless_within(target, &format!("refs/heads/{branch}"), &["--remotes"])?;
            // The fork point also knows where the remote's branch was before somebody rewrote it.
            let upstream = format!("refs/remotes/{}/{branch}", self.params.remote);
            let fork_point = |tip: &String| self.ask(target, ["merge-base", "--fork-point", &upstream, tip]).ok();
            tips.extend(tip.filter(|tip| fork_point(tip).as_ref() != Some(tip)));
        }
        // A commit that was fetched by its hash or by a refspec is on no branch either, but was only checked out.
        let was_made_here = || {
            let last_move = self.ask(target, ["reflog", "-1", "--format=%gs"]).unwrap_or_default();
            !last_move.is_empty() && !["checkout:", "clone:", "reset:"].iter().any(|verb| last_move.starts_with(verb))
        };
        let loose = self.unless_within(target, "HEAD", &["--remotes", "--branches", "--tags"])?;
        if let Some(commit) = loose
            && was_made_here()
        {
            tips.push(commit);
        }
        Ok(tips)
    }

    /// The commit of `revision`, if there is one and it is not in the history of `others`.
    fn unless_within(&self, target: &Target, revision: &str, others: &[&str]) -> Result<Option<String>> {
        let words = [&["rev-list", "-1", "--ignore-missing", revision, "--not"], others, &["--"]].concat();
        Ok(Some(self.ask(target, words)?).filter(|commit| !commit.is_empty()))
    }

    /// Fails unless `goal` or a remote has each of the commits.
    pub fn refuse_to_drop(&self, target: &Target, commits: &[String], goal: &str) -> Result<()> {
        for commit in commits {
            if self.unless_within(target, commit, &["--remotes", goal])?.is_some() {
                return Err(failure!("Local commits exist in the destination: {} (force=no).", self.dest)
                    .hint(format!("Push {commit}, or reset the clone, or discard them with `force: true`.")));
            }
        }
        Ok(())
    }
}
