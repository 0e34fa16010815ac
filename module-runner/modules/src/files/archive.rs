use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};

use archives::{ArchiveFormat, MemberKind, UnpackBudget, UnpackLimits, sha1_of};
use chrono::{Datelike, Timelike};
use pycompat::fnmatch;
use sdk::prelude::*;
use sdk::target::os_path;

module! {
    /// Pack files into an archive, or compress one file
    ///
    /// The archive is made on the host and stays there. It is written again only if what would go into it has changed.
    name: "archive",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Archives,
    features: [Check],
    returns: {
        /// The paths that are in the archive.
        archived: list,
        /// The folder that their names start from.
        arcroot: str,
        /// `archive`, `compress`, `incomplete` if some paths were missing, or `absent`.
        dest_state: str,
        /// The paths that do not exist.
        missing: list,
        /// `path`, with its wildcards expanded.
        expanded_paths: list,
        /// `exclude_path`, with its wildcards expanded.
        expanded_exclude_paths: list,
    },
    examples: "
- name: Pack last month's reports
  community.general.archive:
    path: /srv/reports/2031-04*
    dest: /srv/attic/2031-04.tar.xz
    format: xz
    remove: true
",
}

choices! { Format { Bzip2 = "bz2", Gzip = "gz", Tar = "tar", Xz = "xz", Zip = "zip", Zstd = "zstd" } }

params! {
    Params {
        /// The files and folders. They may have wildcards.
        path: Vec<Path>,
        /// The archive. For a single file, the default is its name with the format added.
        dest: Option<Path>,
        /// The compression, or `zip`, or `tar` for none.
        format: Format = "gz",
        /// Paths to take out of the list that `path` expands to. They do not reach inside a folder.
        exclude_path: Vec<Path> = [],
        /// Wildcard patterns of files to leave out: for tar by their names in the archive, for zip by their paths.
        exclusion_patterns: Option<Vec<Path>>,
        /// Put even a single file in a tar archive, instead of only compressing it.
        force_archive: bool = false,
        /// Remove what has been packed. What was left out stays.
        remove: bool = false,
    }
    include { attributes: FileAttributes }
}

struct Input {
    path: String,
    name: String,
    stat: Stat,
}

fn run(params: Params, target: &mut Target) -> Result {
    let is_glob = |path: &Path| path.contains(['*', '?']);
    let expand = |paths: &[Path]| {
        paths
            .iter()
            .flat_map(|path| if is_glob(path) { target.glob(path) } else { vec![path.to_string()] })
            .collect::<Vec<_>>()
    };
    let (expanded, excluded) = (expand(&params.path), expand(&params.exclude_path));
    let paths: BTreeSet<&str> = expanded.iter().filter(|path| !excluded.contains(path)).map(String::as_str).collect();
    let given = fields! { path: params.path.iter().map(|path| &**path).collect::<Vec<_>>().join(", ") };
    let Some(first) = paths.first() else { return Err(Failure::new("Error, no source paths were found").with(given)) };
    let is_many = params.force_archive || paths.len() > 1 || params.path.iter().any(is_glob) || target.is_dir(first);
    let dest = match &params.dest {
        Some(dest) => dest.to_string(),
        None if is_many => {
            return Err(Failure::new("Error, must specify \"dest\" when archiving multiple files or trees").with(given));
        }
        None => format!("{first}.{}", params.format),
    };
    if params.remove
        && paths.iter().any(|path| join(&target.real_path(&dest), "").starts_with(&join(&target.real_path(path), "")))
    {
        return Err(
            Failure::new("Error, created archive can not be contained in source paths when remove=true").with(given)
        );
    }

    let root = common_root(&paths);
    let (found, missing): (Vec<&str>, Vec<&str>) = paths.iter().partition(|path| target.try_stat(path, false).is_ok());
    let inputs = gather(target, &params, &found, &root, &dest)?;
    let only_compresses = !is_many && !matches!(params.format, Format::Zip | Format::Tar);
    if !found.is_empty() && !is_current(target, &dest, params.format, &inputs, only_compresses).unwrap_or(false) {
        let mut staged = target.stage(&dest, params.attributes.unsafe_writes)?;
        if !target.check_mode() {
            pack(target, &mut staged, params.format, &inputs, only_compresses)
                .context(format!("Could not write '{dest}'"))?;
        }
        target.apply(step::Write::new(&dest, step::Content::Staged(staged), &params.attributes))?;
    } else if target.exists(&dest) {
        target.apply(step::Attributes(&dest, &params.attributes))?;
    }
    if params.remove {
        for path in inputs
            .iter()
            .rev()
            .map(|input| input.path.as_str())
            .chain(found.iter().copied().filter(|path| target.is_dir(path)).collect::<Vec<_>>())
        {
            if !target.lstat(path)?.is_some_and(|stat| stat.is_dir()) || target.list(path)?.is_empty() {
                target.apply(step::Remove(path))?;
            }
        }
    }

    let looks_packed =
        [".tar", ".tar.gz", ".tar.bz2", ".tar.xz", ".tgz", ".tbz2", ".zip"].iter().any(|end| dest.ends_with(end));
    let state = match (found.is_empty(), missing.is_empty()) {
        (true, _) if !target.exists(&dest) => "absent",
        (true, _) if !looks_packed => "compress",
        (false, false) => "incomplete",
        (false, true) if only_compresses => "compress",
        _ => "archive",
    };
    let listed = inputs.iter().filter(|input| params.format != Format::Zip || !input.stat.is_dir());
    Ok(fields! {
        archived: listed.map(|input| &input.path).collect::<Vec<_>>(),
        dest: dest,
        dest_state: state,
        arcroot: root,
        missing: missing,
        expanded_paths: expanded,
        expanded_exclude_paths: excluded,
    })
}

/// The deepest folder that holds all the paths, with its trailing slash.
fn common_root(paths: &BTreeSet<&str>) -> String {
    let mut root = paths.first().map_or("", |path| dirname(path));
    while root != dirname(root) && !paths.iter().all(|path| path.starts_with(&join(root, ""))) {
        root = dirname(root);
    }
    join(root, "")
}

fn gather(target: &Target, params: &Params, paths: &[&str], root: &str, dest: &str) -> Result<Vec<Input>> {
    let (mut inputs, is_zip, own) = (Vec::new(), params.format == Format::Zip, target.lstat(dest)?);
    for path in paths {
        let mut entries = if target.is_dir(path) {
            target.walk(path)?
        } else {
            target.lstat(path)?.map(|stat| ((*path).to_owned(), stat)).into_iter().collect()
        };
        entries
            .chunk_by_mut(|one, other| dirname(&one.0) == dirname(&other.0))
            .for_each(|siblings| siblings.sort_by_key(|(_, stat)| !stat.is_dir()));
        for (path, stat) in entries {
            let name = path.strip_prefix(root).unwrap_or(&path).trim_start_matches('/').to_owned();
            let is_excluded = params
                .exclusion_patterns
                .iter()
                .flatten()
                .any(|pattern| fnmatch::matches(if is_zip { &path } else { &name }, pattern));
            if !is_excluded && stat.kind() != FileKind::Socket && !own.is_some_and(|own| own.is_same_file(&stat)) {
                // A zip file gets what a link points to.
                let stat = if is_zip { target.stat(&path)?.unwrap_or(stat) } else { stat };
                inputs.push(Input { path, name, stat });
            }
        }
    }
    Ok(inputs)
}

/// Whether `dest` holds exactly the inputs.
fn is_current(target: &Target, dest: &str, format: Format, inputs: &[Input], only_compresses: bool) -> Result<bool> {
    let archive = target.system_path(dest);
    let packing = ArchiveFormat::of(&archive).context(dest)?;
    let wanted = match format {
        Format::Bzip2 => ArchiveFormat::Bzip2,
        Format::Gzip => ArchiveFormat::Gzip,
        Format::Tar => ArchiveFormat::Plain,
        Format::Xz => ArchiveFormat::Xz,
        Format::Zip => ArchiveFormat::Zip,
        Format::Zstd => ArchiveFormat::Zstd,
    };
    if packing != wanted {
        return Ok(false);
    }
    if let (true, [only]) = (only_compresses, inputs) {
        return Ok(packing
            .decompress(&archive, u64::MAX)
            .and_then(|mut content| sha1_of(&mut content))
            .context(dest)?
            == target.sha1(&only.path)?);
    }
    let mut unseen: std::collections::HashMap<_, _> = inputs.iter().map(|input| (input.name.as_str(), input)).collect();
    let mut same = true;
    packing.read(&archive, &UnpackBudget::new(UnpackLimits::NONE), &mut |member, content| {
        let Some(Input { path, stat, .. }) = unseen.remove(member.name.trim_end_matches('/')).filter(|_| same) else {
            same = false;
            return Ok(());
        };
        // Other tools round a time to the nearest second.
        same = member.owners.is_none()
            || (member.mode == Some(stat.permissions()) && member.modified.abs_diff(stat.modified.seconds) <= 1);
        same &= match member.kind {
            MemberKind::File => stat.is_file() && sha1_of(content).context(dest)? == target.sha1(path)?,
            MemberKind::Symlink(to) => target.read_link(path)? == to,
            MemberKind::HardLink(original) => {
                inputs.iter().any(|input| input.name == original && input.stat.is_same_file(stat))
            }
            MemberKind::Directory | MemberKind::Special(..) => !stat.is_file() && !stat.is_link(),
        };
        Ok(())
    })?;
    Ok(same && unseen.is_empty())
}

fn pack(
    target: &Target,
    output: &mut dyn Write,
    format: Format,
    inputs: &[Input],
    only_compresses: bool,
) -> io::Result<()> {
    let fill = |sink: &mut dyn Write| match inputs {
        [only] if only_compresses => target.try_read_into(&only.path, sink),
        _ => write_tar(target, sink, inputs),
    };
    let mut output = BufWriter::with_capacity(64 << 10, output);
    match format {
        Format::Tar => fill(&mut output)?,
        Format::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(&mut output, flate2::Compression::best());
            fill(&mut encoder).and_then(|()| encoder.finish())?;
        }
        Format::Bzip2 => {
            let mut encoder = bzip2::write::BzEncoder::new(&mut output, bzip2::Compression::best());
            fill(&mut encoder).and_then(|()| encoder.finish())?;
        }
        Format::Xz => {
            let mut encoder = lzma_rust2::XzWriter::new(&mut output, lzma_rust2::XzOptions::with_preset(6))?;
            fill(&mut encoder).and_then(|()| encoder.finish())?;
        }
        Format::Zstd => {
            let mut frames = BufWriter::with_capacity(8 << 20, ZstdFrames(&mut output));
            fill(&mut frames).and_then(|()| frames.flush())?;
        }
        Format::Zip => {
            // Some readers of zip files need sizes ahead of the content, which takes a file to seek in.
            let scratch = join(target.scratch().map_err(|failure| io::Error::other(failure.message()))?, "zip");
            write_zip(target, File::create(target.system_path(&scratch))?, inputs)?;
            target.try_read_into(&scratch, &mut output)?;
        }
    }
    output.flush()
}

/// Makes a frame of each write: the encoder can only pull its input, and panics if its output fails.
struct ZstdFrames<W>(W);

impl<W: Write> Write for ZstdFrames<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let frame = ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest);
        self.0.write_all(&frame).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn keep_going(target: &Target) -> io::Result<()> {
    target.keep_going().map_err(|failure| io::Error::other(failure.message()))
}

fn write_tar(target: &Target, output: &mut dyn Write, inputs: &[Input]) -> io::Result<()> {
    let mut builder = tar::Builder::new(output);
    builder.follow_symlinks(false);
    for Input { path, name, stat } in inputs {
        keep_going(target)?;
        let source = target.system_path(path);
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&source.symlink_metadata()?);
        header.set_mode(stat.permissions());
        // A name that is too long for the header is left out, and readers then use the number.
        _ = header.set_username(&target.user_by_id(stat.uid).map(|user| user.name).unwrap_or_default());
        _ = header.set_groupname(&target.group_by_id(stat.gid).map(|group| group.name).unwrap_or_default());
        match stat.kind() {
            FileKind::File => {
                // The header has the size already, so a file that shrinks meanwhile would put the archive out of step.
                let mut content = io::Read::take(File::open(&source)?, header.size()?);
                builder.append_data(&mut header, os_path(name), &mut content)?;
                if content.limit() > 0 {
                    return Err(io::Error::other(format!("{path} shrank while it was being read")));
                }
            }
            FileKind::Directory => builder.append_data(&mut header, os_path(&join(name, "")), io::empty())?,
            FileKind::Link => builder.append_link(&mut header, os_path(name), source.read_link()?)?,
            _ => builder.append_data(&mut header, os_path(name), io::empty())?,
        }
    }
    builder.finish()
}

fn write_zip(target: &Target, output: File, inputs: &[Input]) -> io::Result<()> {
    let mut writer = zip::ZipWriter::new(output);
    for Input { path, name, stat } in inputs {
        keep_going(target)?;
        let time = chrono::DateTime::from_timestamp(stat.modified.seconds, 0)
            .unwrap_or_default()
            .with_timezone(&chrono::Local);
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()].map(|part| part as u8);
        let time =
            zip::DateTime::from_date_and_time(time.year() as u16, month, day, hour, minute, second).unwrap_or_default();
        let options = zip::write::SimpleFileOptions::default()
            .unix_permissions(stat.permissions())
            .last_modified_time(time)
            .large_file(stat.size >> 31 > 0);
        match stat.kind() {
            FileKind::Directory => writer.add_directory(name, options)?,
            FileKind::File => writer
                .start_file(name, options)
                .map_err(Into::into)
                .and_then(|()| target.try_read_into(path, &mut writer))?,
            _ => return Err(io::Error::other(format!("{path} is neither a file nor a folder"))),
        }
    }
    Ok(writer.finish().map(drop)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_format_converges_and_unpacks_again() {
        for format in ["gz", "bz2", "xz", "zstd", "tar", "zip"] {
            let host = crate::test_host();
            let args = json!({"path": "tree", "dest": "packed", "format": format});
            host.write("tree/sub/f", "one").write("out/.keep", "").converge("archive", args.clone());
            host.write("tree/sub/f", "two").converge("archive", args);
            let unpacked = host.run("unarchive", json!({"src": "packed", "dest": "out", "remote_src": true}));
            assert_eq!(unpacked["changed"], true, "{unpacked}");
            assert_eq!(host.read("out/tree/sub/f"), "two", "{format}");
            host.converge("archive", json!({"path": "tree/sub/f", "format": format}));
        }
    }

    #[test]
    fn remove_spares_what_was_left_out() {
        let host = crate::test_host();
        host.write("tree/sub/a.log", "").write("tree/b.key", "");
        let result = host
            .run("archive", json!({"path": "tree", "dest": "t.tgz", "exclusion_patterns": "*.key", "remove": true}));
        assert_eq!(result["changed"], true, "{result}");
        assert_eq!(["tree/sub", "tree/b.key"].map(|name| host.path(name).exists()), [false, true]);
    }
}
