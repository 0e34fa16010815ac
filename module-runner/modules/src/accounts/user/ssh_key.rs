//! The user module's `generate_ssh_key` option, which makes a key pair in the user's home.

use sdk::prelude::*;
use sdk::target::User;

use super::home::owned_by;
use super::{Params, option};
use crate::shared::askpass;

pub fn generate(params: &Params, user: &User, target: &mut Target) -> Result {
    let by_default = format!(".ssh/id_{}", params.ssh_key_type);
    let private = join(&user.home, params.ssh_key_file.as_deref().unwrap_or(&by_default));
    let public = format!("{private}.pub");
    let present = [("private", &private), ("public", &public)].into_iter().filter(|(_, path)| target.exists(path));
    let present = Vec::from_iter(present.map(|(half, path)| format!("existing ssh key {half} file \"{path}\"")));
    if let Some(file) = present.first().filter(|_| !params.force) {
        target.warn(format!("Found {file}, no force, so skipping ssh-keygen generation"));
    } else {
        present.iter().for_each(|file| target.warn(format!("Overwriting {file}")));
        if !private.starts_with('/')
            || !(target.check_mode() || target.exists(&user.home) || target.exists(parent(&private)))
        {
            bail!("User {} home directory does not exist", user.name);
        }
        // The key is made in the scratch folder, so that a failure leaves the former key in place.
        let fresh = join(target.scratch()?, "key");
        target.apply(&keygen(params, &fresh, target)?.affects(Affects::default()))?.checked()?;
        if target.check_mode() {
            return Ok(fields! { ssh_key_file: private, ssh_fingerprint: "", ssh_public_key: () });
        }
        target.apply(step::Directories(parent(&private), &owned_by(user, 0o700).with_default_context()))?;
        for (source, path) in [(&fresh, &private), (&format!("{fresh}.pub"), &public)] {
            // ssh-keygen has applied the umask.
            let mode = target.stat(source)?.map_or(0o600, |file| file.permissions());
            target.apply(step::Write::new(path, step::Content::File(source), &owned_by(user, mode)))?;
        }
    }
    let fingerprint = target.output_of("ssh-keygen", &["-l", "-f", &private]);
    let key = target.peek(&public);
    Ok(fields! {
        ssh_key_file: private,
        ssh_fingerprint: fingerprint.as_deref().unwrap_or_default().trim(),
        ssh_public_key: key.as_deref().map(str::trim),
    })
}

fn keygen(params: &Params, path: &str, target: &Target) -> Result<Command> {
    let host = target.peek("/proc/sys/kernel/hostname").unwrap_or_default();
    let comment = params.ssh_key_comment.clone().unwrap_or_else(|| format!("ansible-generated on {}", host.trim()));
    let command = Command::new([&target.require_program("ssh-keygen")?, "-q", "-t", &params.ssh_key_type])
        .args(option("-b", params.ssh_key_bits.filter(|bits| *bits > 0)))
        .args(["-C", &comment, "-f", path]);
    let Some(passphrase) = params.ssh_key_passphrase.as_deref().filter(|passphrase| !passphrase.is_empty()) else {
        return Ok(command.args(["-N", ""]));
    };
    askpass::answering(command, passphrase, target)
}
