//! The parameters of `copy`.

use sdk::prelude::*;
use sdk::target::mode::Mode;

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

impl Placement {
    pub fn file_attributes(&self, source_mode: u32) -> FileAttributes {
        let mode = self.attributes.mode.clone();
        self.attributes.with_mode(mode.map(|mode| if mode.is_preserve() { source_mode.into() } else { mode }))
    }

    pub fn folder_attributes(&self) -> FileAttributes {
        self.attributes.with_mode(self.directory_mode.clone())
    }

    pub fn write<'c, 'a>(
        &'c self,
        path: &'c str,
        content: step::Content<'c, 'a>,
        attributes: &'c FileAttributes,
    ) -> step::Write<'c, 'a> {
        step::Write::new(path, content, attributes).backup(self.backup).validate(self.validate.as_deref())
    }
}
