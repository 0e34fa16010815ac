//! How much of its window an OpenSSH server is sent ahead.
//!
//! sshd copies its whole buffer each time that grows, which for a reader slower than the link costs more than the
//! transfer.

use std::time::{Duration, Instant};

/// No more is sent ahead than keeps a link of this speed busy.
const BYTES_PER_SECOND: f64 = 200e6;
/// Well above the 96 KiB after which sshd reopens its window.
const LEAST_AHEAD: u32 = 256 << 10;
/// A server that has not reopened it by then may be waiting for more.
const LONGEST_HOLD: Duration = Duration::from_millis(200);

pub struct Pacing {
    /// The part of the server's window that is left unused.
    spared_window: u32,
    last_sent: Instant,
}

impl Pacing {
    pub fn none() -> Self {
        Self { spared_window: 0, last_sent: Instant::now() }
    }

    pub fn new(window: u32, round_trip: Duration) -> Self {
        let ahead = LEAST_AHEAD.max((round_trip.as_secs_f64() * BYTES_PER_SECOND) as u32);
        Self { spared_window: window.saturating_sub(ahead), ..Self::none() }
    }

    pub fn has_room(&self, window: u32) -> bool {
        window > self.spared_window
    }

    pub fn note_sent(&mut self, now: Instant) {
        self.last_sent = now;
    }

    pub fn end_if_stalled(&mut self, window: u32, now: Instant) {
        if !self.has_room(window) && now.duration_since(self.last_sent) > LONGEST_HOLD {
            self.spared_window = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: u32 = 2 << 20;
    const HELD: u32 = WINDOW - LEAST_AHEAD;

    #[test]
    fn a_longer_link_gets_more_ahead() {
        let has_room = |millis| Pacing::new(WINDOW, Duration::from_millis(millis)).has_room(HELD);
        assert_eq!([0, 5].map(has_room), [false, true]);
    }

    #[test]
    fn only_a_server_that_keeps_its_window_shut_ends_the_pacing() {
        let (mut pacing, sent) = (Pacing::new(WINDOW, Duration::ZERO), Instant::now());
        pacing.note_sent(sent);
        pacing.end_if_stalled(HELD, sent + LONGEST_HOLD / 2);
        // A channel that was merely idle has room.
        pacing.end_if_stalled(WINDOW, sent + LONGEST_HOLD * 2);
        assert!(!pacing.has_room(HELD));
        pacing.end_if_stalled(HELD, sent + LONGEST_HOLD * 2);
        assert!(pacing.has_room(1) && !pacing.has_room(0));
    }
}
