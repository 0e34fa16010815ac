//! The parameters of `unarchive`.

use sdk::prelude::*;

params! {
    Params {
        /// The archive, on the controller. With `remote_src`, a path on the host or a URL.
        src: Path,
        /// The folder to unpack into. It must exist.
        dest: Path,
        /// Whether `src` is on the host, or is to be downloaded by it.
        remote_src: Option<bool>,
        /// The opposite of `remote_src`.
        copy: Option<bool>,
        /// Do nothing if this path exists.
        creates: Option<Path>,
        /// Return the members' names as `files`.
        list_files: bool = false,
        /// Wildcard patterns of members to leave out.
        exclude: Option<Vec<String>>,
        /// The only members to unpack.
        include: Option<Vec<String>>,
        /// Leave alone the files that are newer than the archive's.
        keep_newer: bool = false,
        /// Options as for GNU tar: `--strip-components`, `--transform`, `--exclude`, `--wildcards`, `--no-anchored`,
        /// `--no-same-owner`, `--no-same-permissions`, `--numeric-owner`, `--skip-old-files`, `--keep-newer-files`,
        /// `--no-overwrite-dir`, `--one-top-level=NAME`, `--touch` and member names. Or as for unzip: `-j` and `-n`. Others are refused.
        extra_opts: Vec<String> = [],
        /// Whether the certificate of an HTTPS server must be trusted.
        validate_certs: bool = true,
        /// The size in bytes of the buffer through which members are written.
        io_buffer_size: i64 = 65536,
        /// Whether an archive on the controller that is encrypted with the vault is decrypted.
        decrypt: bool = true,
    }
    include { attributes: FileAttributes }
    rules [Rule::MutuallyExclusive(&["include", "exclude"])]
}

impl Params {
    pub fn is_on_host(&self) -> bool {
        self.remote_src.or(self.copy.map(|copy| !copy)).unwrap_or(false)
    }
}
