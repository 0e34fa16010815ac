//! The parameters of `reboot`.

use sdk::prelude::*;

params! {
    Params {
        /// Seconds of warning for users. `shutdown` counts in minutes, so this is rounded down.
        pre_reboot_delay["pre_reboot_delay_sec"]: i64 = 0,
        /// Seconds to wait after the command before looking for the host.
        post_reboot_delay["post_reboot_delay_sec"]: i64 = 0,
        /// Seconds to wait for the restart, and then again for `test_command`.
        reboot_timeout["reboot_timeout_sec"]: i64 = 600,
        /// Seconds to allow each attempt to connect, if not the connection's own timeout.
        connect_timeout["connect_timeout_sec"]: Option<i64>,
        /// A command that succeeds once the host is ready for more tasks.
        test_command: String = "whoami",
        /// What users who are logged in are told.
        msg: String = "Reboot initiated by Ansible",
        /// The only folders in which the command is looked for.
        search_paths: Vec<String> = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"],
        /// A command whose output changes with each start of the host, and only then.
        boot_time_command: String = "cat /proc/sys/kernel/random/boot_id",
        /// The command that restarts the host, with its arguments. It replaces `msg` and `pre_reboot_delay`.
        reboot_command: Option<String>,
    }
}
