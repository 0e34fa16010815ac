use crate::prelude::*;

module! {
    /// Wait until a host can be reached and can run modules
    ///
    /// Every attempt logs in afresh. If the time runs out the task fails, and the host does not count as unreachable.
    name: "wait_for_connection",
    params: Params,
    features: [OverShell],
    returns: {
        /// The seconds that it took.
        elapsed: int,
    },
    examples: "
- name: Wait for the new machine
  wait_for_connection:
    delay: 10
    timeout: 300
",
}

params! {
    Params {
        /// Seconds to allow each attempt to connect.
        connect_timeout: i64 = 5,
        /// Seconds to wait before the first attempt.
        delay: i64 = 0,
        /// Seconds between attempts.
        sleep: i64 = 1,
        /// Seconds to keep trying, after the delay.
        timeout: i64 = 600,
    }
}
