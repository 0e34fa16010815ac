mod content;
mod extract;
mod options;
mod report;
mod spool;

use action_params::unarchive::Params;
use archives::{ArchiveFormat, ExceededLimit, MEMBER_BYTES, UnpackBudget, UnpackLimits};
use protocol::ActionData;
use sdk::prelude::*;

use self::options::TarOptions;
use crate::shared::download;

const DEFAULT_SIZE_LIMIT: u64 = 512;
/// Software packs to about a fifth of its size, and logs to a fiftieth.
const RATIO_LIMIT: u64 = 200;
const MEMBER_LIMIT: u64 = 1_000_000;

module! {
    /// Unpack a tar or zip archive on a host
    ///
    /// It reads zip, and tar that is plain or compressed with gzip, bzip2, xz or zstd; the host needs none of those
    /// programs. The whole archive is checked first, and then only the members that differ are written. No member can
    /// land outside `dest`. Check mode skips a tar archive.
    ///
    /// An archive may unpack to 512 MiB, or to 200 times its own size if that is more. The variable
    /// `errand_unarchive_size_limit` raises the first figure. Sparse files keep their holes, which count for
    /// a 256th of their size.
    name: "unarchive",
    params: Params,
    run: run,
    pack: Archives,
    features: [PartialCheck, Diff, NoAsync, Irreplaceable, ReplaceableInAnsible, Downloads],
    returns: {
        /// The folder.
        dest: str,
        /// The members' names, with `list_files`.
        files: list,
        /// After a change: `cmd`, a tar or unzip command that would do the same, with `rc`, `err` and, for a zip
        /// archive, what was written in `out`.
        extract_results: dict,
        /// `ZipArchive`, `TgzArchive` or `TarArchive`.
        handler: str,
    },
    examples: "
- name: Unpack a release without its top folder
  unarchive:
    src: https://example.com/tool-1.4.tar.gz
    dest: /opt/tool
    remote_src: true
    extra_opts: [--strip-components=1]
",
}

fn run(params: Params, target: &mut Target) -> Result {
    if params.copy.is_some() && params.remote_src.is_some() {
        return Err(Failure::new("parameters are mutually exclusive: ('copy', 'remote_src')").parameter("copy"));
    }
    if let Some(path) = params.creates.as_ref().filter(|path| target.exists(path)) {
        return Ok(fields! { skipped: true, msg: format!("skipped, since {path} exists") });
    }
    if !target.is_dir(&params.dest) {
        return Err(failure!("dest '{}' must be an existing dir", params.dest)
            .hint("Make it first with the file module.")
            .parameter("dest"));
    }
    if !params.dest.starts_with('/') {
        let absolute = target.absolute(&params.dest);
        target.warn(format!("Relative destination path '{}' was resolved to absolute path '{absolute}'.", params.dest));
    }
    let src = obtain(&params, target)?;
    let unreadable = |failure: Failure| {
        let (name, reason) = (&params.src, failure.message());
        let message = format!("Failed to find handler for \"{name}\". Unable to list files in the archive: {reason}");
        failure.reworded(message).parameter("src")
    };
    let packing = ArchiveFormat::of(&target.system_path(&src));
    let packing = packing.map_err(|error| unreadable(Failure::io("read", &src, &error)))?;
    let options = TarOptions::new(&params, packing == ArchiveFormat::Zip, target.login().uid == 0);
    let options = options.map_err(|failure| unreadable(failure).parameter("extra_opts"))?;
    if target.check_mode() && packing != ArchiveFormat::Zip {
        let msg = "remote module (ansible.legacy.unarchive) does not support check mode when using gtar";
        return Ok(fields! { skipped: true, msg: msg });
    }

    let budget = UnpackBudget::new(limits(target, &src)?).keeping_holes();
    let extraction =
        extract::Extraction::new(target, &src, packing, &budget, &params, &options).map_err(|failure| {
            if let Some(exceeded) = budget.exceeded() {
                let refusal =
                    failure!("The archive \"{}\" is beyond a limit. {}", params.src, budget.describe(exceeded));
                return refusal.parameter("src").hint(match exceeded {
                    ExceededLimit::Header => "Nothing was written. The archive is probably damaged.",
                    _ => "Nothing was written. If the archive is sound, raise errand_unarchive_size_limit, in MiB.",
                });
            }
            unreadable(failure)
        })?;
    let handler = match packing {
        ArchiveFormat::Zip => "ZipArchive",
        ArchiveFormat::Gzip => "TgzArchive",
        _ => "TarArchive",
    };
    if !target.check_mode() {
        target.check_attributes(&params.attributes)?;
    }
    let mut result = fields! { handler: handler, dest: params.dest, src: src };
    extraction.write_members(target).map_err(|cause| {
        let details = report::extract_results(&params, &src, packing, Err(cause.message()));
        failure!("failed to unpack {src} to {}", params.dest).hint(cause.message()).with(details).with(result.clone())
    })?;
    extraction.set_attributes(target)?;
    if params.list_files {
        result.extend(fields! { files: extraction.names() });
    }
    if let Some(summary) = extraction.summary(target)
        && packing == ArchiveFormat::Zip
    {
        result.extend(fields! { diff: fields! { prepared: summary } });
    }
    if target.changed() && !target.check_mode() {
        result.extend(report::extract_results(&params, &src, packing, Ok(&extraction.written())));
    }
    Ok(result)
}

fn limits(target: &Target, src: &str) -> Result<UnpackLimits> {
    let mebibytes = if let ActionData::UnpackLimit(limit) = target.action_data() { *limit } else { DEFAULT_SIZE_LIMIT };
    let bytes = mebibytes.saturating_mul(1 << 20);
    let packed = target.stat(src)?.map_or(0, |stat| stat.size);
    Ok(UnpackLimits {
        bytes: bytes.max(packed.saturating_mul(RATIO_LIMIT)),
        members: MEMBER_LIMIT.max(bytes / MEMBER_BYTES),
        decoder_bytes: bytes.max(DEFAULT_SIZE_LIMIT << 20) / 2,
    })
}

/// The archive's path on the host.
fn obtain(params: &Params, target: &Target) -> Result<String> {
    let src = &*params.src;
    let path = if !params.is_on_host() {
        target.scratch_file("source", 0o600, |file| target.receive(0, file))?
    } else if target.exists(src) {
        target.absolute(src)
    } else if src.contains("://") {
        download::save(target, src, params.validate_certs, Some("source")).map_err(|why| why.parameter("src"))?
    } else {
        return Err(failure!("Source '{src}' does not exist").parameter("src"));
    };
    if target.stat(&path)?.is_some_and(|stat| stat.size == 0) {
        return Err(failure!("Invalid archive '{src}', the file is 0 bytes").parameter("src"));
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    /// Members as name, link target and content. Names are written raw, since a careful writer refuses bad ones.
    fn tar(members: &[(&str, &str, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, link, content) in members {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(link).unwrap();
            header.set_entry_type(if link.is_empty() { tar::EntryType::Regular } else { tar::EntryType::Symlink });
            header.set_size(content.len() as u64);
            header.set_mode(0o640);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn drift_in_content_is_seen_even_with_the_same_size_and_time() {
        let host = crate::test_host();
        let args = json!({"src": "a.tar", "dest": ".", "remote_src": true, "extra_opts": ["--strip-components=1"]});
        for (content, changed) in [("one", true), ("one", false), ("two", true)] {
            let result = host
                .write("a.tar", tar(&[("top/f", "", "superseded"), ("top/f", "", content)]))
                .run("unarchive", args.clone());
            assert_eq!((&result["changed"], host.read("f").as_str()), (&json!(changed), content), "{result}");
        }
    }

    #[test]
    fn a_pax_time_counts_and_only_an_empty_folder_gives_way() {
        let host = crate::test_host();
        let mut builder = tar::Builder::new(Vec::new());
        builder.append_pax_extensions([("mtime", &b"1000000000.25"[..])]).unwrap();
        let archive = [builder.get_ref().clone(), tar(&[("f", "", "new")])].concat();
        let args = json!({"src": "a.tar", "dest": ".", "remote_src": true});
        host.write("a.tar", archive).write("f/mine", "").refuses("unarchive", args.clone()).saying("failed to unpack");
        std::fs::remove_file(host.path("f/mine")).unwrap();
        assert_eq!(host.run("unarchive", args)["changed"], true);
        assert_eq!(host.run("stat", json!({"path": "f"}))["stat"]["mtime"], 1_000_000_000.25);
    }

    #[test]
    fn a_hostile_or_broken_archive_writes_nothing() {
        let host = crate::test_host();
        std::os::unix::fs::symlink("..", host.write("d/keep", "").path("d/left")).unwrap();
        let good = ("good", "", "content");
        for (archive, message) in [
            (tar(&[good, ("../escaped", "", "x")]), "../escaped would land outside dest"),
            (tar(&[good, ("up", "..", ""), ("up/escaped", "", "x")]), "through a link"),
            (tar(&[good, ("left/escaped", "", "x")]), "through a link"),
            (tar(&[good, good])[..1540].into(), "cut short or damaged"),
        ] {
            host.write("a.tar", archive)
                .refuses("unarchive", json!({"src": "a.tar", "dest": "d", "remote_src": true}))
                .saying(message);
        }
    }
}
