use action_params::reboot::Params;
use sdk::prelude::*;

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
