//! The parameters of `fetch`.

use sdk::prelude::*;
use sdk::target::mode::Mode;

params! {
    Params {
        /// The file on the host.
        src: String,
        /// The folder on the controller. A relative path starts at the playbook.
        dest: String,
        /// Leave out the host's name and the path: `dest` is the file, or with a trailing slash its folder.
        flat: bool = false,
        /// Whether a file that is missing or unreadable fails the task.
        fail_on_missing: bool = true,
        /// Whether the task fails if the file changes while it is fetched.
        validate_checksum: bool = true,
        /// The copy's permissions, or `preserve` for those of the file on the host.
        mode: Option<Mode>,
    }
}
