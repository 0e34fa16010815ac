use crate::prelude::*;

module! {
    /// Restart a host, and wait until it is back
    ///
    /// The host counts as restarted once `boot_time_command` prints something new and `test_command` succeeds.
    /// All its connections are made afresh. The command is `shutdown -r`, or `reboot` where there is no `shutdown`.
    name: "reboot",
    params: Params,
    features: [Check, OverShell],
    returns: {
        /// Whether the command to restart was given.
        rebooted: bool,
        /// The seconds from that command until the host was back.
        elapsed: int,
    },
    examples: "
- name: Start the new kernel
  reboot:
    reboot_timeout: 900
  become: true
",
}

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
