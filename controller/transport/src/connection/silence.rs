//! How long a host may stay silent. A host that stalls, as during a live migration, comes back with its task
//! still running, so the limit is generous.

use std::time::Duration;

use base::config::settings::connection::SILENCE_TIMEOUT;
use base::diagnostic::{Diagnostic, Result};

use super::{Error, HostSettings};

/// A link that was idle for this long is tried before it gets a command, which could not be sent a second time.
pub const STALE_AFTER: Duration = Duration::from_secs(5);

pub const DEFAULT_LIMIT: Duration = Duration::from_secs(300);

/// Twice the shortest interval at which ssh2 sends keep-alives.
const SHORTEST_LIMIT: Duration = Duration::from_secs(4);

/// Short enough for gateways that forget an idle flow after half a minute.
const DEFAULT_INTERVAL: Duration = Duration::from_secs(15);

/// `errand_silence_timeout`, if it is set.
pub fn chosen_limit(settings: &HostSettings) -> Result<Option<Duration>> {
    let found = settings.get(&SILENCE_TIMEOUT)?;
    if found.text()?.is_none() {
        return Ok(None);
    }
    Ok(Some(found.seconds()?.max(SHORTEST_LIMIT)))
}

pub fn exceeded(limit: Duration) -> Error {
    let message = format!("The host has given no sign of life for {} seconds.", limit.as_secs());
    Error::Unreachable(Diagnostic::new(message).hint("If it is only slow, raise errand_silence_timeout."))
}

#[derive(Clone, Copy, Debug)]
pub struct KeepAlive {
    /// A link that is quiet for this long is asked for a sign of life.
    pub interval: Duration,
    /// One that shows none for this long is lost.
    pub limit: Duration,
}

impl KeepAlive {
    /// `errand_silence_timeout` beats `ServerAliveInterval` and `ServerAliveCountMax`.
    pub fn new(chosen_limit: Option<Duration>, interval: Option<Duration>, count_max: Option<u32>) -> Self {
        let interval = interval.filter(|interval| !interval.is_zero());
        // ssh gives up one interval after the last of its messages.
        let by_ssh = interval.map(|interval| interval.saturating_mul(count_max.unwrap_or(3).saturating_add(1)));
        let limit = chosen_limit.or(by_ssh).unwrap_or(DEFAULT_LIMIT).max(SHORTEST_LIMIT);
        let seconds = interval.unwrap_or(DEFAULT_INTERVAL).min(limit / 4).as_secs();
        Self { interval: Duration::from_secs(seconds), limit }
    }

    /// The `ServerAliveCountMax` at which ssh gives up at the limit.
    pub fn count_max(&self) -> u64 {
        (self.limit.as_secs().div_ceil(self.interval.as_secs()) - 1).min(i32::MAX as u64)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_setting_beats_the_ssh_options_which_beat_five_minutes() {
        let rule = |chosen: Option<u64>, interval: Option<u64>, count_max| {
            let rule = KeepAlive::new(chosen.map(Duration::from_secs), interval.map(Duration::from_secs), count_max);
            (rule.limit.as_secs(), rule.interval.as_secs(), rule.count_max())
        };
        assert_eq!(rule(None, None, None), (300, 15, 19));
        assert_eq!(rule(None, Some(0), Some(1)), (300, 15, 19));
        assert_eq!(rule(None, Some(10), None), (40, 10, 3));
        assert_eq!(rule(None, Some(60), Some(29)), (1800, 60, 29));
        assert_eq!(rule(None, Some(1), Some(0)), (4, 1, 3));
        assert_eq!(rule(Some(600), Some(2), Some(3)), (600, 2, 299));
        assert_eq!(rule(Some(20), Some(60), None), (20, 5, 3));
    }
}
