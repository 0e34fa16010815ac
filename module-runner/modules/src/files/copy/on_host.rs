//! `remote_src`: the source is on the host already.

use sdk::prelude::*;
use sdk::target::digest::Algorithm;
use sdk::target::step::When;

use super::{Params, holds, missing_folder, true_size, verify_checksum};

pub fn copy(src: &str, params: &Params, target: &mut Target) -> Result {
    let placement = &params.placement;
    let source = target.try_stat(src, true).map_err(|error| {
        failure!("Source {src} not found").hint(format!("{}.", sdk::describe_io_error(&error))).parameter("src")
    })?;
    if !target.access(src)?[0] {
        return Err(failure!("Source {src} not readable").parameter("src"));
    }
    let digest = |algorithm| source.is_file().then(|| target.digest(src, algorithm)).transpose();
    let (checksum, md5sum) = (digest(Algorithm::Sha1)?, digest(Algorithm::Md5)?);
    verify_checksum(params, checksum.as_deref().unwrap_or_default())?;

    let mut dest =
        if placement.dest.contains('/') { placement.dest.to_string() } else { format!("./{}", placement.dest) };
    if dest.ends_with('/')
        && target.apply(step::Directories(&dest, &placement.folder_attributes()))?
        && target.check_mode()
    {
        return Ok(fields! { msg: format!("dest directory {} would be created", dirname(&dest)), src: src });
    }
    let into_folder = target.is_dir(&dest);
    if into_folder {
        dest = join(&dest, basename(src));
    }
    if target.exists(&dest) {
        if placement.follow {
            dest = target.through_link(&dest);
        }
        if !placement.force {
            return Ok(fields! { msg: "file already exists", src: src, dest: dest });
        }
    } else {
        let inaccessible = format!("Destination directory {} is not accessible", parent(&dest));
        target
            .stat(parent(&dest))
            .map_err(|cause| cause.reworded(inaccessible))?
            .ok_or_else(|| missing_folder(&dest))?;
    }

    let attributes = placement.file_attributes(source.permissions());
    let mut result = fields! { dest: dest, src: src, md5sum: md5sum, checksum: checksum };
    if source.is_dir() {
        let root = if into_folder { dest.clone() } else { join(&dest, basename(src)) };
        copy_tree(src, &root, params, target)?;
        let attributes = if placement.directory_mode.is_some() { placement.folder_attributes() } else { attributes };
        target.apply(step::Attributes(&dest, &attributes))?;
    } else if let Some(checksum) = checksum {
        if holds(target, &dest, target.lstat(&dest)?, true_size(&source), &checksum) {
            target.apply(step::Attributes(&dest, &attributes))?;
        } else {
            let written =
                target.apply(placement.write(&dest, step::Content::File(src), &attributes).modelled_on(src))?;
            result.extend(written.backup_field());
        }
    } else {
        bail!("Cannot copy invalid source '{src}': not a file");
    }
    Ok(result)
}

/// What is copied keeps the source's permissions and times. `owner` and `group` go to everything under `root`.
fn copy_tree(src: &str, root: &str, params: &Params, target: &mut Target) -> Result<()> {
    if join(&target.real_path(root), "").starts_with(&join(&target.real_path(src), ""))
        && target.real_path(root) != target.real_path(src)
    {
        return Err(failure!("Cannot copy '{src}' into itself, at '{root}'.").parameter("dest"));
    }
    let ownership = params.placement.attributes.ownership();
    if !target.check_mode() {
        target.check_attributes(&ownership)?;
    }
    target.apply(step::Directories(parent(root.trim_end_matches('/')), &FileAttributes::default()))?;
    copy_entry(src, root, &mut Vec::new(), params, target)?;
    if (ownership.owner.is_some() || ownership.group.is_some()) && target.is_dir(root) {
        for path in target.walk(root)?.into_iter().map(|(path, _)| path).chain([root.to_owned()]) {
            target.apply(step::Attributes(&path, &ownership))?;
        }
    }
    Ok(())
}

fn copy_entry(src: &str, dest: &str, ancestors: &mut Vec<Stat>, params: &Params, target: &mut Target) -> Result<()> {
    target.keep_going()?;
    let follow = ancestors.is_empty() || params.local_follow == Some(true);
    let is_ancestor = |stat: &Stat| ancestors.iter().any(|ancestor| ancestor.is_same_file(stat));
    let followed = if follow { target.stat(src)?.filter(|stat| !is_ancestor(stat)) } else { None };
    let Some(source) = followed.or(target.lstat(src)?) else { return Ok(()) };
    let ownership = params.placement.attributes.ownership();
    let attributes = ownership.with_mode(Some(source.permissions().into()));
    match source.kind() {
        FileKind::Link => {
            let to = target.read_link(src)?;
            if !target.read_link(dest).is_ok_and(|present| present == to) {
                target.apply(step::Link { path: dest, to: &to, hard: false })?;
            }
        }
        FileKind::Directory => {
            // The folder gets its own permissions only once it is filled, since they may not allow writing.
            let made = target.apply(step::Directories(dest, &FileAttributes::of_mode(0o700)))?;
            ancestors.push(source);
            for name in target.list(src)? {
                copy_entry(&join(src, &name), &join(dest, &name), ancestors, params, target)?;
            }
            ancestors.pop();
            if made && !target.check_mode() {
                target.apply(step::Attributes(dest, &attributes))?;
                target.apply(step::Times {
                    path: dest,
                    accessed: When::At(source.accessed),
                    modified: When::At(source.modified),
                })?;
            }
        }
        FileKind::File => {
            if !holds(target, dest, target.lstat(dest)?, true_size(&source), &target.sha1(src)?) {
                target.apply(params.placement.write(dest, step::Content::File(src), &attributes).modelled_on(src))?;
            }
        }
        _ => bail!("Cannot copy invalid source '{src}': not a file"),
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_file_and_a_tree_converge() {
        let host = crate::test_host();
        host.write("s/a", "1").write("s/sub/b", "2");
        host.converge("copy", json!({"src": "s/a", "dest": "f", "remote_src": true, "mode": "0600"}));
        assert_eq!((host.read("f"), host.mode("f")), ("1".into(), 0o600));
        let tree = json!({"src": "s", "dest": "d", "remote_src": true});
        host.converge("copy", tree.clone());
        host.write("s/sub/b", "3").converge("copy", tree);
        assert_eq!(host.read("d/s/sub/b"), "3");
        host.refuses("copy", json!({"src": "s", "dest": "s/sub", "remote_src": true})).saying("into itself");
    }
}
