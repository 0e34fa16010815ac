//! Copying what the controller offers: first compare everything, then ask once for the bodies that differ.

use std::collections::HashMap;
use std::io::{ErrorKind, Write};

use protocol::{CopyEntry, CopyManifest};
use sdk::prelude::*;
use sdk::target::digest::{Algorithm, ParallelHasher};
use sdk::target::{Receiver, Staged};

use super::{Params, holds, missing_folder, verify_checksum};

/// A file whose content differs.
struct DifferingFile {
    /// As the task names it, and where the write lands.
    shown: String,
    path: String,
    attributes: FileAttributes,
}

enum Comparison {
    /// The file is left as it is, since it exists and `force` is off.
    Kept,
    Same(String),
    Differs(Box<DifferingFile>),
}

pub fn copy(manifest: &CopyManifest, params: &Params, target: &mut Target) -> Result {
    let is_single = manifest.entries.iter().filter(|entry| matches!(entry, CopyEntry::File { .. })).count() == 1;
    let makes_folders = manifest.is_tree || params.placement.dest.ends_with('/');
    let mut writer =
        Writer { params, makes_folders, wanted: HashMap::new(), current: None, result: JsonMap::new(), is_single };
    let mut order = Vec::new();
    for entry in &manifest.entries {
        let &CopyEntry::File { ref name, attachment, mode } = entry else { continue };
        target.keep_going()?;
        let checksum = &target.attachment(attachment)?.sha1;
        match compare(target, params, makes_folders, name, attachment, mode)? {
            Comparison::Kept => {}
            Comparison::Same(path) => {
                let properties = target.take_properties();
                let diff =
                    if target.diff_mode() { properties.into_diff(&path).into() } else { Json::Array(Vec::new()) };
                writer.result = fields! { diff: diff, path: path, dest: path, checksum: checksum };
            }
            Comparison::Differs(wanted) => {
                let diff =
                    (is_single && target.diff_mode()).then(|| present_content(target, &wanted, manifest.diff_limit));
                writer.result = fields! { diff: diff.as_slice() };
                if target.check_mode() {
                    target.apply(params.placement.write(
                        &wanted.path,
                        step::Content::File(""),
                        &FileAttributes::default(),
                    ))?;
                } else {
                    writer.result.extend(fields! { checksum: checksum });
                    order.push(attachment);
                    writer.wanted.insert(attachment, *wanted);
                }
            }
        }
    }
    let prepared = order.iter().try_for_each(|attachment| writer.prepare(target, *attachment));
    prepared.and_then(|()| target.receive_all(&order, &mut writer)).map_err(|failure| match is_single {
        true => failure.with(writer.result.clone()),
        false => failure,
    })?;
    for entry in &manifest.entries {
        place_other(entry, params, target)?;
    }
    Ok(if is_single { writer.result } else { JsonMap::new() })
}

fn compare(
    target: &mut Target,
    params: &Params,
    into_folder: bool,
    name: &str,
    attachment: usize,
    mode: u32,
) -> Result<Comparison> {
    let placement = &params.placement;
    let into_folder = into_folder || target.is_dir(&placement.dest);
    if into_folder && name.is_empty() {
        return Err(Failure::new("can not use content with a dir as dest").parameter("dest"));
    }
    let shown = if into_folder { join(&placement.dest, name) } else { placement.dest.to_string() };
    let present = match target.try_stat(&shown, placement.follow) {
        Ok(stat) => Some(stat),
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => {
            let message =
                format!("Failed to get information on remote file ({shown}): {}", sdk::describe_io_error(&error));
            return Err(Failure::io("examine", &shown, &error).reworded(message));
        }
    };
    if present.is_some() && !placement.force {
        return Ok(Comparison::Kept);
    }
    let path = if placement.follow && present.is_some() { target.through_link(&shown) } else { shown.clone() };
    let (attributes, body) = (placement.file_attributes(mode), target.attachment(attachment)?);
    if !holds(target, &path, present, Some(body.size), &body.sha1) {
        return Ok(Comparison::Differs(Box::new(DifferingFile { shown, path, attributes })));
    }
    target.apply(step::Attributes(&path, &attributes))?;
    Ok(Comparison::Same(path))
}

/// The host's half of a diff. The controller adds the new content.
fn present_content(target: &Target, wanted: &DifferingFile, limit: u64) -> JsonMap {
    match target.try_stat(&wanted.shown, true).ok().filter(Stat::is_file) {
        None => fields! { before: "" },
        Some(stat) if limit > 0 && stat.size > limit => fields! { dst_larger: limit },
        Some(_) => match target.try_read(&wanted.shown).unwrap_or_default() {
            content if content.iter().take(8192).any(|byte| *byte == 0) => fields! { dst_binary: 1 },
            content => fields! { before_header: wanted.shown, before: String::from_utf8_lossy(&content) },
        },
    }
}

fn place_other(entry: &CopyEntry, params: &Params, target: &mut Target) -> Result<()> {
    let (dest, folder_attributes) = (&params.placement.dest, params.placement.folder_attributes());
    match entry {
        CopyEntry::File { .. } => {}
        CopyEntry::Directory { name } => {
            let path = join(dest, name);
            if !target.apply(step::Directories(&path, &folder_attributes))? {
                target.apply(step::Attributes(&target.through_link(&path), &folder_attributes))?;
            }
        }
        CopyEntry::Link { name, to } => {
            let path = join(dest, name);
            if !target.read_link(&path).is_ok_and(|present| present == *to) {
                if !params.placement.force && target.lstat(&path)?.is_some() {
                    return Ok(());
                }
                target.apply(step::Directories(parent(&path), &folder_attributes))?;
                target.apply(step::Link { path: &path, to, hard: false })?;
            }
            target.apply(step::Attributes(&path, &params.placement.attributes.with_mode(None)))?;
        }
    }
    Ok(())
}

struct Writer<'p, 'a> {
    params: &'p Params,
    makes_folders: bool,
    is_single: bool,
    wanted: HashMap<usize, DifferingFile>,
    current: Option<(Staged<'a>, ParallelHasher)>,
    result: JsonMap,
}

impl Writer<'_, '_> {
    fn wanted(&self, attachment: usize) -> Result<&DifferingFile> {
        self.wanted.get(&attachment).ok_or_else(|| failure!("The controller sent a file that was not asked for."))
    }

    /// Makes the checks and folders that need no body, so that a failure comes before anything is transferred.
    fn prepare(&self, target: &mut Target, attachment: usize) -> Result<()> {
        let wanted = self.wanted(attachment)?;
        verify_checksum(self.params, &target.attachment(attachment)?.sha1)?;
        target.check_attributes(&wanted.attributes)?;
        if self.makes_folders {
            target.apply(step::Directories(parent(&wanted.path), &self.params.placement.folder_attributes()))?;
        } else if target.stat(parent(&wanted.path))?.is_none() {
            return Err(missing_folder(&wanted.path));
        }
        Ok(())
    }
}

impl<'a> Receiver<'a> for Writer<'_, 'a> {
    fn begin(&mut self, target: &mut Target<'a>, attachment: usize) -> Result<()> {
        let wanted = self.wanted(attachment)?;
        self.current =
            Some((target.stage(&wanted.path, wanted.attributes.unsafe_writes)?, ParallelHasher::new(Algorithm::Md5)));
        Ok(())
    }

    fn write(&mut self, chunk: &[u8]) -> Result<()> {
        let Some((staged, md5)) = &mut self.current else { return Ok(()) };
        if self.is_single {
            md5.update(chunk);
        }
        staged.write_all(chunk).map_err(|error| Failure::io("write to", &self.params.placement.dest, &error))
    }

    fn end(&mut self, target: &mut Target<'a>, attachment: usize) -> Result<()> {
        let Some((staged, md5)) = self.current.take() else { return Ok(()) };
        let DifferingFile { path, attributes, .. } = self.wanted(attachment)?;
        let written = target.apply(self.params.placement.write(path, step::Content::Staged(staged), attributes))?;
        let is_bare = !self.params.placement.dest.contains('/') && !path.starts_with('/');
        let dest = if is_bare { format!("./{path}") } else { path.clone() };
        self.result.extend(fields! { dest: dest, md5sum: md5.finish() });
        self.result.extend(written.backup_field());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::io;
    use std::sync::Mutex;

    use protocol::Attachment;
    use sdk::Peer;
    use sdk::system::Native;
    use sdk::testing::Host;
    use serde_json::json;

    use super::*;

    /// Sends bodies a byte at a time, and notes what it was asked for.
    struct Controller {
        bodies: Vec<&'static str>,
        asked: Mutex<Vec<Vec<usize>>>,
    }

    impl Peer for Controller {
        fn receive(&self, wanted: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
            self.asked.lock().unwrap().push(wanted.into());
            wanted
                .iter()
                .try_for_each(|&index| self.bodies[index].as_bytes().chunks(1).try_for_each(|byte| sink(index, byte)))
        }

        fn send_data(&self, _: &[u8]) -> io::Result<()> {
            Ok(())
        }

        fn output(&self, _: bool, _: &[u8]) {}

        fn cancelled(&self) -> bool {
            false
        }
    }

    fn copy_tree(host: &Host, announced: [&str; 3], sent: [&'static str; 3]) -> (JsonMap, Vec<Vec<usize>>) {
        let mut request = host.request("copy", json!({"dest": "d"}));
        let attach = |body: &str| Attachment {
            size: body.len() as u64,
            sha1: Algorithm::Sha1.of(body.as_bytes()),
            inline: false,
        };
        request.attachments = announced.map(attach).into();
        let file = |(attachment, name): (usize, &str)| CopyEntry::File { name: name.into(), attachment, mode: 0o644 };
        let entries = ["a", "sub/b", "c"].into_iter().enumerate().map(file).collect();
        request.action_data = protocol::ActionData::Copy(CopyManifest { is_tree: true, entries, diff_limit: 0 });
        let controller = Controller { bodies: sent.into(), asked: Mutex::default() };
        (sdk::execute(&request, &Native, &controller).result, controller.asked.into_inner().unwrap())
    }

    #[test]
    fn only_bodies_that_differ_are_asked_for_and_in_one_go() {
        let (host, bodies) = (crate::test_host(), ["one", "two", "three"]);
        host.write("d/a", "one").write("d/c", "tree!");
        assert_eq!(copy_tree(&host.checking(), bodies, bodies), (fields! { changed: true }, vec![]));
        assert_eq!(copy_tree(&host, bodies, bodies), (fields! { changed: true }, vec![vec![1, 2]]));
        assert_eq!(["d/sub/b", "d/c"].map(|name| host.read(name)), ["two", "three"]);
        assert_eq!(copy_tree(&host, bodies, bodies), (fields! { changed: false }, vec![]));
    }

    #[test]
    fn a_body_that_is_damaged_or_cut_short_replaces_nothing() {
        let host = crate::test_host();
        let before = host.write("d/a", "old").write("d/sub/b", "").write("d/c", "").snapshot();
        for (sent, message) in [
            ("nEw", "Copied file does not match the expected checksum. Transfer failed."),
            ("ne", "The controller sent only some of the files."),
        ] {
            assert_eq!(copy_tree(&host, ["new", "", ""], [sent, "", ""]).0["msg"], message);
            assert_eq!(host.snapshot(), before);
        }
    }
}
