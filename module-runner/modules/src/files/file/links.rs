//! `state: link` and `state: hard`.

use pycompat::path::normpath;
use sdk::prelude::*;
use sdk::target::LINK_LIMIT;

use super::{FileTask, at, changes, current_state, with_diff};

const FORCE_HINT: &str = "`force: true` replaces it.";

/// Refuses to replace `path` by a link to `src` if that is, or leads to, `path` itself.
fn refuse_loop(target: &Target, path: &str, src: &str) -> Result<()> {
    let place_of = |path: &str| {
        let path = path.trim_end_matches('/');
        normpath(&join(&target.real_path(dirname(path)), basename(path)))
    };
    let follow = |place: &String| Some(place_of(&join(dirname(place), &target.read_link(place).ok()?)));
    let own = place_of(path);
    if std::iter::successors(Some(place_of(src)), follow).take(LINK_LIMIT).any(|place| place == own) {
        return Err(at(path, format!("refusing to replace {path} by a link that leads to itself"))
            .hint("`src` is what the link points to, and `path` or `dest` is the link.")
            .parameter("src"));
    }
    Ok(())
}

impl FileTask<'_> {
    pub(super) fn symbolic_link(&self, target: &mut Target) -> Result {
        let (path, force) = (self.path.as_str(), self.params.force);
        let before = current_state(target, path)?;
        let old_src = if before == "link" { Some(target.read_link(path)?) } else { None };
        let Some(src) = self.src.or(old_src.as_deref()) else { bail!("src is required for creating new symlinks") };
        let resolved = join(if before == "directory" { path } else { dirname(path) }, src);
        if !force && self.src.is_some() && !target.exists(&resolved) {
            let message =
                format!("src file does not exist, use 'force=yes' if you really want to create the link: {resolved}");
            return Err(at(path, message).with(fields! { src: src }).parameter("src"));
        }
        if !force && !matches!(before, "absent" | "link") {
            return Err(at(path, format!("refusing to convert from {before} to symlink for {path}")).hint(FORCE_HINT));
        }
        if before == "directory" && !target.list(path)?.is_empty() {
            return Err(at(path, format!("the directory {path} is not empty, refusing to convert it")));
        }

        let differs = old_src.as_deref() != Some(src);
        if differs && before != "absent" {
            refuse_loop(target, path, &join(dirname(path), src))?;
        }
        if differs {
            target.apply(step::Link { path, to: src, hard: false })?;
        }
        if self.params.follow && !target.exists(&join(dirname(path), src)) {
            target.warn("Cannot set fs attributes on a non-existent symlink target. follow should be set to False to avoid this.");
        } else if !(differs && target.check_mode()) {
            self.set_attributes(target, &self.followed(target))?;
        }
        let mut changes = changes(target, before, "link");
        if let Some(old_src) = old_src.as_deref()
            && differs
        {
            changes.record("src", old_src, src);
        }
        let shown_src = (self.src.is_some() || (self.params.follow && target.exists(path))).then_some(src);
        with_diff(fields! { dest: path, src: shown_src }, target, path, changes)
    }

    pub(super) fn hard_link(&self, target: &mut Target) -> Result {
        let path = self.path.as_str();
        let (before, result) = (current_state(target, path)?, fields! { dest: path, src: self.src });
        let refuse = |message: &str| Failure::new(message).with(result.clone());
        let mut differs = false;
        if let Some(src) = self.src {
            let src = &if self.params.follow { target.through_link(src) } else { src.into() };
            let original = target
                .stat(src)?
                .and(target.lstat(src)?)
                .ok_or_else(|| refuse("src does not exist").parameter("src"))?;
            differs = !target.lstat(path)?.is_some_and(|stat| stat.is_same_file(&original));
            match before {
                _ if !differs || self.params.force => {}
                "absent" | "link" => {}
                "hard" => return Err(refuse("Cannot link, different hard link exists at destination").hint(FORCE_HINT)),
                _ => return Err(refuse(&format!("Cannot link, {before} exists at destination")).hint(FORCE_HINT)),
            }
            if differs {
                refuse_loop(target, path, src)?;
                target.apply(step::Link { path, to: src, hard: true })?;
            }
        } else if before != "hard" {
            bail!("src is required for creating new hardlinks");
        }
        if !(differs && target.check_mode()) {
            self.set_attributes(target, path)?;
        }
        let changes = changes(target, before, "hard");
        with_diff(result, target, path, changes)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_file_is_never_replaced_by_a_link_to_itself() {
        let host = crate::test_host();
        host.write("a", "precious").converge("file", json!({"src": "a", "path": "b", "state": "link"}));
        for (src, state) in [("a", "link"), ("./a", "link"), ("b", "link"), ("b", "hard")] {
            host.refuses(
                "file",
                json!({"src": src, "path": "a", "state": state, "force": true, "follow": state == "link"}),
            )
            .saying("leads to itself");
        }
    }
}
