//! Measurements as text.

use std::time::Duration;

/// About three digits, in milliseconds or seconds.
pub fn duration(length: Duration) -> String {
    match length.as_secs_f64() * 1e3 {
        ms if ms < 10.0 => format!("{ms:.2} ms"),
        ms if ms < 1e3 => format!("{ms:.1} ms"),
        ms => format!("{:.2} s", ms / 1e3),
    }
}

pub fn bytes(count: f64) -> String {
    match count {
        _ if count < 1e4 => format!("{count:.0} B"),
        _ if count < 1e6 => format!("{:.0} kB", count / 1e3),
        _ => format!("{:.2} MB", count / 1e6),
    }
}

/// A bar that is full for `longest`, in eighths of a character. Only no time at all has no bar.
pub fn bar(length: Duration, longest: Duration) -> String {
    const EIGHTHS: f64 = 8.0 * 24.0;
    let eighths = (length.div_duration_f64(longest.max(length)) * EIGHTHS).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn figures_choose_their_unit_and_bars_their_length() {
        let micros = Duration::from_micros;
        assert_eq!([250, 51_240, 2_500_000].map(|it| duration(micros(it))), ["0.25 ms", "51.2 ms", "2.50 s"]);
        assert_eq!([812.4, 64e3, 1.5e6].map(bytes), ["812 B", "64 kB", "1.50 MB"]);
        assert_eq!([0, 1, 500].map(|it| bar(micros(it), micros(1000))), ["", "▏", &"█".repeat(12)]);
        assert_eq!(bar(Duration::ZERO, Duration::ZERO), "");
    }
}
