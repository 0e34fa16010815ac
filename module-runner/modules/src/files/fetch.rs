use std::io::ErrorKind;

use action_params::fetch::Params;
use protocol::{ActionData, Want};
use sdk::prelude::*;

module! {
    /// Copy a file from a host to the controller
    ///
    /// The file lands in `dest`, under the host's name and its own full path. It is sent only if it differs from what
    /// is there. The copy of a file that not everybody may read is private. Check mode skips the task.
    name: "fetch",
    params: Params,
    run: run,
    features: [OverShell, OnlyReads, IgnoresOtherKeys, NoAsync, Irreplaceable],
    returns: {
        /// Where the file is on the controller.
        dest: str,
        /// Its SHA-1.
        checksum: str,
        /// Its MD5.
        md5sum: str,
    },
    examples: "
- name: Collect each host's public key
  fetch:
    src: /etc/ssh/ssh_host_ed25519_key.pub
    dest: 'keys/{{ inventory_hostname }}.pub'
    flat: true
",
}

fn run(params: Params, target: &mut Target) -> Result {
    let source = target.expand_user(&params.src);
    let obstacle = match target.try_stat(&source, true) {
        Ok(stat) if stat.is_dir() => Some("remote file is a directory, fetch cannot work on directories".to_owned()),
        Ok(_) if !target.access(&source)?[0] => Some(format!("File is not readable: {source}")),
        Ok(_) => None,
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let missing = fields! { msg: "the remote file does not exist, not transferring, ignored", file: source };
            let failure = Failure::new("the remote file does not exist, not transferring, ignored");
            return if params.fail_on_missing { Err(failure.parameter("src")) } else { Ok(missing) };
        }
        Err(error) if error.kind() == ErrorKind::PermissionDenied => Some(format!("File is not readable: {source}")),
        Err(error) => Some(Failure::io("read", &source, &error).message().to_owned()),
    };
    match obstacle {
        Some(message) if params.fail_on_missing => return Err(Failure::new(message).parameter("src")),
        Some(message) => return Ok(fields! { msg: format!("{message}, not transferring, ignored"), file: source }),
        None => {}
    }
    let checksum = match target.action_data() {
        ActionData::Fetch(Want::Unless(None)) if target.is_native() => send_in_one_reading(target, &source)?,
        ActionData::Fetch(Want::Unless(present)) => {
            let checksum = target.sha1(&source)?;
            if present.as_ref() != Some(&checksum) {
                target.send_file(&source)?;
            }
            checksum
        }
        _ => target.sha1(&source)?,
    };
    let permissions = target.stat(&source)?.map_or(0o600, |stat| stat.permissions());
    Ok(fields! { source: source, checksum: checksum, permissions: permissions })
}

/// Gives the file's checksum. A file that was written to meanwhile is read again, so that a torn copy does not pass.
fn send_in_one_reading(target: &Target, source: &str) -> Result<String> {
    let version = || target.stat(source).map(|stat| stat.map(|stat| (stat.inode, stat.size, stat.changed)));
    let (before, sent) = (version()?, target.send_file(source)?);
    if version()? == before { Ok(sent) } else { target.sha1(source) }
}
