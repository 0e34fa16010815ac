//! The terminal's last line. Whoever writes to the terminal or asks a question takes it away first.

use std::io::Write;

use parking_lot::Mutex;

struct StatusLine {
    is_shown: bool,
    holds: usize,
}

static LINE: Mutex<StatusLine> = Mutex::new(StatusLine { is_shown: false, holds: 0 });

/// A terminal that was made narrower has folded the line, so all below the cursor is erased.
const ERASE: &str = "\r\x1b[J";

/// Keeps the status line away until it is dropped.
pub struct Hold(());

pub fn hold() -> Hold {
    let mut line = LINE.lock();
    line.holds += 1;
    if std::mem::take(&mut line.is_shown) {
        _ = std::io::stderr().write_all(ERASE.as_bytes());
    }
    Hold(())
}

impl Drop for Hold {
    fn drop(&mut self) {
        LINE.lock().holds -= 1;
    }
}

/// Wrapping is off meanwhile and the cursor returns, so that the text takes one line whatever its width.
pub fn show(text: &str) {
    let mut line = LINE.lock();
    if line.holds == 0 {
        line.is_shown = true;
        _ = std::io::stderr().write_all(format!("{ERASE}\x1b[?7l{text}\x1b[?7h\r").as_bytes());
    }
}
