mod from_controller;
mod on_host;

pub use from_controller::{Entry, MANIFEST_KEY, Manifest};

use crate::prelude::*;
use crate::target::mode::Mode;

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
    features: [Check, Diff, OverShell],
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

params! {
    Params {
        /// A file or folder on the controller; a relative path is looked for in `files`. A folder with a trailing
        /// slash stands for what is in it.
        src: Option<Path>,
        /// The file's content, in place of `src`. A list or a mapping is written as JSON.
        content: Option<String>,
        /// Whether `src` is on the host.
        remote_src: bool = false,
        /// Whether links inside a source folder are replaced by what they point to. The default is true for a
        /// folder on the controller, and false for one on the host.
        local_follow: Option<bool>,
        /// The SHA-1 that the source must have.
        checksum: Option<String>,
        /// Whether a source that is encrypted with the vault is decrypted.
        decrypt: bool = true,
    }
    include { placement: Placement }
}

params! {
    Placement {
        /// Where it goes. If this is a folder, or ends in a slash, the source keeps its name inside. Missing folders
        /// are made only in that case, or when the source is a folder.
        dest: Path,
        /// Before replacing a file, keep the old one beside it, with the time in its name.
        backup: bool = false,
        /// Whether a file that exists is replaced when its content differs.
        force: bool = true,
        /// A command that must accept the new file before it is put in place. `%s` stands for its path.
        validate: Option<String>,
        /// The permissions of the folders that are made.
        directory_mode: Option<Mode>,
        /// If `dest` is a link, write to what it points to instead of replacing it.
        follow: bool = false,
    }
    include { attributes: FileAttributes }
}

fn run(params: Params, target: &mut Target) -> Result {
    let outcome = match (target.internal::<Manifest>(MANIFEST_KEY)?, &params.src) {
        (Some(manifest), _) => from_controller::copy(&manifest, &params, target),
        (None, Some(src)) if params.remote_src => on_host::copy(src, &params, target),
        (None, _) => bail!("src (or content) is required"),
    };
    outcome.map_err(|failure| if failure.has("exit_status") { failure.reworded("failed to validate") } else { failure })
}

impl Placement {
    fn file_attributes(&self, source_mode: u32) -> FileAttributes {
        let mode = self.attributes.mode.clone();
        self.attributes.with_mode(mode.map(|mode| if mode.is_preserve() { source_mode.into() } else { mode }))
    }

    fn folder_attributes(&self) -> FileAttributes {
        self.attributes.with_mode(self.directory_mode.clone())
    }

    fn write<'c, 'a>(
        &'c self,
        path: &'c str,
        content: step::Content<'c, 'a>,
        attributes: &'c FileAttributes,
    ) -> step::Write<'c, 'a> {
        step::Write::new(path, content, attributes).backup(self.backup).validate(self.validate.as_deref())
    }
}

fn verify_checksum(params: &Params, actual: &str) -> Result<()> {
    match params.checksum.as_deref().filter(|expected| !expected.is_empty() && *expected != actual) {
        None => Ok(()),
        Some(expected) => Err(Failure::new("Copied file does not match the expected checksum. Transfer failed.")
            .with(fields! { checksum: actual, expected_checksum: expected })
            .parameter("checksum")),
    }
}

/// Whether `path` is a plain file with this content.
fn holds(target: &Target, path: &str, stat: Option<Stat>, size: u64, sha1: &str) -> bool {
    // Files in /proc and /sys do not tell their size.
    let may_match = |stat: Stat| stat.is_file() && (stat.size == size || stat.blocks == 0);
    stat.is_some_and(may_match) && target.sha1(path).is_ok_and(|present| present == sha1)
}

fn missing_folder(path: &str) -> Failure {
    failure!("Destination directory {} does not exist", parent(path))
        .hint("Make it first with the file module, or end `dest` with a slash to copy into a new folder.")
        .parameter("dest")
}
