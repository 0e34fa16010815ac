//! The parameters of `wait_for_connection`.

use sdk::prelude::*;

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
