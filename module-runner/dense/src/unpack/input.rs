//! Reads pieces of known length, and never a byte more: on a host, the runner's first request comes next.

const BUFFER_SIZE: usize = 1 << 15;

pub struct Input<F> {
    /// Gives the number of bytes read, or 0 at the end.
    read: F,
    buffer: [u8; BUFFER_SIZE],
    position: usize,
    filled: usize,
    /// How much of the piece is not yet in the buffer.
    unread: usize,
    has_run_dry: bool,
}

impl<F: FnMut(&mut [u8]) -> usize> Input<F> {
    pub fn new(read: F) -> Self {
        Self { read, buffer: [0; BUFFER_SIZE], position: 0, filled: 0, unread: 0, has_run_dry: false }
    }

    pub fn begin(&mut self, length: usize) {
        (self.position, self.filled, self.unread) = (0, 0, length);
    }

    /// Past the end it is arbitrary, and [`Self::finish`] fails.
    #[inline(always)]
    pub fn byte(&mut self) -> u8 {
        if self.position >= self.filled {
            self.refill();
        }
        self.position += 1;
        self.buffer[(self.position - 1) % BUFFER_SIZE]
    }

    /// Skips the rest of the piece.
    pub fn finish(&mut self) -> Option<()> {
        while self.unread > 0 && !self.has_run_dry {
            self.refill();
        }
        (!self.has_run_dry).then_some(())
    }

    #[cold]
    #[inline(never)]
    fn refill(&mut self) {
        let room = &mut self.buffer[..self.unread.min(BUFFER_SIZE)];
        (self.position, self.filled) = (0, if room.is_empty() || self.has_run_dry { 0 } else { (self.read)(room) });
        self.unread -= self.filled;
        self.has_run_dry |= self.filled == 0;
    }
}
