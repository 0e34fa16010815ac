mod from_controller;
mod on_host;

use action_params::copy::Params;
use protocol::ActionData;
use sdk::prelude::*;

module! {
    /// Put a file, a folder or some text on a host
    ///
    /// Only files whose content differs are sent. Each is written beside its destination and then renamed, so a
    /// reader sees the old file or the new one, never a part.
    ///
    /// `mode: preserve` takes the source's permissions. For text with variables in it, use `template`.
    name: "copy",
    params: Params,
    run: run,
    features: [Check, Diff, OverShell, LookAhead, NoAsync, Irreplaceable, ReplaceableInAnsible, EditsOnePath],
    returns: {
        /// The file that was written or found in order.
        dest: str,
        /// The source.
        src: str,
        /// The content's SHA-1.
        checksum: str,
        /// The content's MD5, when it was written.
        md5sum: str,
        /// The path of the backup, if one was made.
        backup_file: str,
        /// The file's permissions, in octal. `owner`, `group`, `uid`, `gid`, `size` and `state` are there too.
        mode: str,
    },
    examples: "
- name: Install the sudo rules, if they parse
  copy:
    src: deploy.sudoers
    dest: /etc/sudoers.d/deploy
    mode: '0440'
    validate: visudo -cf %s

- name: Publish what is in the site folder
  copy:
    src: site/
    dest: /var/www/html
",
}

fn run(params: Params, target: &mut Target) -> Result {
    let outcome = match (target.action_data(), &params.src) {
        (ActionData::Copy(manifest), _) => from_controller::copy(manifest, &params, target),
        (_, Some(src)) if params.remote_src => on_host::copy(src, &params, target),
        _ => bail!("src (or content) is required"),
    };
    outcome.map_err(|failure| if failure.has("exit_status") { failure.reworded("failed to validate") } else { failure })
}

fn verify_checksum(params: &Params, actual: &str) -> Result<()> {
    match params.checksum.as_deref().filter(|expected| !expected.is_empty() && *expected != actual) {
        None => Ok(()),
        Some(expected) => Err(Failure::new("Copied file does not match the expected checksum. Transfer failed.")
            .with(fields! { checksum: actual, expected_checksum: expected })
            .parameter("checksum")),
    }
}

/// Files in /proc and /sys take no room, and state a size that is not that of their content.
fn true_size(stat: &Stat) -> Option<u64> {
    (stat.blocks != 0).then_some(stat.size)
}

/// Whether `path` is a plain file with this content.
fn holds(target: &Target, path: &str, stat: Option<Stat>, size: Option<u64>, sha1: &str) -> bool {
    let may_match = |stat: Stat| stat.is_file() && true_size(&stat).zip(size).is_none_or(|(own, size)| own == size);
    stat.is_some_and(may_match) && target.sha1(path).is_ok_and(|present| present == sha1)
}

fn missing_folder(path: &str) -> Failure {
    failure!("Destination directory {} does not exist", parent(path))
        .hint("Make it first with the file module, or end `dest` with a slash to copy into a new folder.")
        .parameter("dest")
}
