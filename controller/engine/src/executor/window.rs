//! How many requests of later tasks go along with one. It grows while their answers are used, and backs off when none is.

const FIRST_SIZE: usize = 64;
const SMALLEST: usize = 16;
const LARGEST: usize = 256;
const MAX_BACKOFF: usize = 16;

#[derive(Default)]
pub struct Window {
    /// How many requests were sent last time, and how many of those answers were used.
    pub sent: usize,
    pub used: usize,
    size: Option<usize>,
    misses: u32,
    /// How many requests are still to go alone.
    backoff: usize,
}

impl Window {
    /// How many items of the current loop may go together. Without it, a loop whose batches all end at their first item would
    /// have the largest one rendered for each. Ask before [`Self::next_size`].
    pub fn items(&self) -> usize {
        if self.used == 0 && self.sent >= SMALLEST - 1 { SMALLEST } else { LARGEST }
    }

    pub fn next_size(&mut self) -> usize {
        let (sent, used) = (std::mem::take(&mut self.sent), std::mem::take(&mut self.used));
        let size = self.size.get_or_insert(FIRST_SIZE);
        *size = (4 * used).max(if used > 0 || sent == 0 { *size } else { SMALLEST }).min(LARGEST);
        if used > 0 {
            self.misses = 0;
            // Each batch that ends early has had much rendered for nothing.
            if 4 * used < sent {
                *size = SMALLEST.max(*size / 2);
            }
        } else if sent > 0 {
            self.backoff = MAX_BACKOFF.min((1 << self.misses.min(8)) - 1);
            self.misses += 1;
        }
        if self.backoff > 0 {
            self.backoff -= 1;
            return 0;
        }
        *size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_grows_with_use_and_backs_off_after_misses() {
        let mut window = Window::default();
        let mut after = |used| {
            let size = window.next_size();
            (window.sent, window.used) = (size, size.min(used));
            size
        };
        assert_eq!([usize::MAX, 1, 1, 0].map(&mut after), [64, 256, 128, 64]);
        assert_eq!([0; 8].map(&mut after), [16, 0, 16, 0, 0, 0, 16, 0]);
    }
}
