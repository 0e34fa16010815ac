use action_params::wait_for_connection::Params;
use sdk::prelude::*;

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
