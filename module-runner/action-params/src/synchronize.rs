//! The parameters of `synchronize`.

use sdk::prelude::*;

choices! { Direction { Pull = "pull", Push = "push" } }

params! {
    Params {
        /// What to copy. With a trailing slash, a folder stands for what is in it.
        src: Path,
        /// Where to copy it.
        dest: Path,
        /// `push` copies to the task's host, and `pull` from it.
        mode: Direction = "push",
        /// Recurse, and keep links, permissions, times, owners and devices.
        archive: bool = true,
        /// Go into folders. By default, as `archive`.
        recursive: Option<bool>,
        /// Copy links as links. By default, as `archive`.
        links: Option<bool>,
        /// Keep permissions. By default, as `archive`.
        perms: Option<bool>,
        /// Keep modification times. By default, as `archive`.
        times: Option<bool>,
        /// Keep owners. By default, as `archive`.
        owner: Option<bool>,
        /// Keep groups. By default, as `archive`.
        group: Option<bool>,
        /// Copy what a link points to.
        copy_links: bool = false,
        /// Copy folders without going into them.
        dirs: bool = false,
        /// Compare content, not sizes and times.
        checksum: bool = false,
        /// Compress on the way.
        compress: bool = true,
        /// Afterwards, remove from `dest` what `src` lacks.
        delete: bool = false,
        /// Update only the files that `dest` has.
        existing_only: bool = false,
        /// Put all new files in place at the end, and heed `.rsync-filter` files.
        delay_updates: bool = true,
        /// Keep a file whose transfer broke off, for the next one to go on from.
        partial: bool = false,
        /// Folders whose unchanged files are hard-linked, instead of copied.
        link_dest: Option<Vec<Path>>,
        /// More arguments for rsync. Each is split into words as a shell would.
        rsync_opts: Vec<String> = [],
        /// The command that starts rsync at the other end. It takes the place of `become`.
        rsync_path: Option<String>,
        /// The seconds of silence after which rsync gives up. 0 means never.
        rsync_timeout: i64 = 0,
        /// The SSH port, if it is not the host's.
        dest_port: Option<i64>,
        /// The SSH key, if it is not the host's.
        private_key: Option<Path>,
        /// Log in as the task's remote user. Without it, ssh's configuration decides.
        set_remote_user: bool = true,
        /// Give ssh the host's `ssh_args`, `ssh_common_args` and `ssh_extra_args`.
        use_ssh_args: bool = false,
        /// Let ssh share a connection, where its configuration says so.
        ssh_connection_multiplexing: bool = false,
        /// Check the host's key. By default, as in Ansible, any key is accepted.
        verify_host: bool = false,
    }
}
