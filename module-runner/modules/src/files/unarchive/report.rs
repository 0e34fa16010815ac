//! `extract_results`, in which Ansible tells of its run of tar or unzip.

use archives::{ArchiveFormat, ArchiveMember, MemberKind};
use sdk::prelude::*;

use super::Params;

/// `outcome` is the members that were written, or why that failed.
pub fn extract_results(
    params: &Params,
    src: &str,
    packing: ArchiveFormat,
    outcome: std::result::Result<&[(&ArchiveMember, &str)], &str>,
) -> JsonMap {
    let is_zip = packing == ArchiveFormat::Zip;
    let cmd = if is_zip { unzip(params, src) } else { tar(params, src, packing) };
    let (rc, out, err) = match outcome {
        Ok(written) if is_zip => (0, listing(src, written), ""),
        Ok(_) => (0, String::new(), ""),
        Err(why) => (2, String::new(), why),
    };
    fields! { extract_results: fields! { cmd: cmd.words(), rc: rc, out: out, err: err } }
}

fn tar(params: &Params, src: &str, packing: ArchiveFormat) -> Command {
    Command::new(["/usr/bin/tar", "--extract", "-C", &params.dest])
        .arg_if(packing == ArchiveFormat::Gzip, "-z")
        .arg_if(!params.extra_opts.is_empty(), "--show-transformed-names")
        .args(&params.extra_opts)
        .args(params.attributes.owner.iter().map(|owner| format!("--owner={owner}")))
        .args(params.attributes.group.iter().map(|group| format!("--group={group}")))
        .arg_if(params.keep_newer, "--keep-newer-files")
        .args(params.exclude.iter().flatten().map(|pattern| format!("--exclude={pattern}")))
        .args(["-f", src])
        .args(params.include.iter().flatten())
}

fn unzip(params: &Params, src: &str) -> Command {
    let excludes = params.exclude.as_deref().unwrap_or_default();
    Command::new(["/usr/bin/unzip", "-o"])
        .args(&params.extra_opts)
        .args([src])
        .args(params.include.iter().flatten())
        .arg_if(!excludes.is_empty(), "-x")
        .args(excludes)
        .args(["-d", &params.dest])
}

fn listing(src: &str, written: &[(&ArchiveMember, &str)]) -> String {
    let lines = written.iter().map(|(member, path)| match &member.kind {
        MemberKind::Directory => format!("   creating: {path}/\n"),
        MemberKind::Symlink(to) => format!("    linking: {path:22}  -> {to} \n"),
        _ => format!("  inflating: {path:22}  \n"),
    });
    std::iter::once(format!("Archive:  {src}\n")).chain(lines).collect()
}
