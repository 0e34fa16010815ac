//! The runner's stdin and stdout, unbuffered.

use std::io::{self, Read, Write};
use std::os::fd::BorrowedFd;
use std::sync::Mutex;

use protocol::{Frame, FrameKind};
use rustix::event::{PollFd, PollFlags};
use rustix::io::Errno;

/// Reads stdin and writes stdout. Both block even if they were left non-blocking, as sudo's I/O logging does.
pub struct Standard;

fn blocking(fd: BorrowedFd, events: PollFlags, mut step: impl FnMut() -> Result<usize, Errno>) -> io::Result<usize> {
    loop {
        match step() {
            Err(Errno::AGAIN | Errno::INTR) => _ = rustix::event::poll(&mut [PollFd::new(&fd, events)], None),
            done => return Ok(done?),
        }
    }
}

impl Read for Standard {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = rustix::stdio::stdin();
        blocking(stdin, PollFlags::IN, || rustix::io::read(stdin, &mut *buffer))
    }
}

impl Write for Standard {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let stdout = rustix::stdio::stdout();
        blocking(stdout, PollFlags::OUT, || rustix::io::write(stdout, bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Keeps the frames of several threads apart.
#[derive(Default)]
pub struct FrameWriter(Mutex<()>);

impl FrameWriter {
    pub fn send(&self, kind: FrameKind, id: u32, payload: &[u8]) -> io::Result<()> {
        // A small frame leaves in one write, and a large one is not copied.
        let (start, rest) = payload.split_at(payload.len().min(32 << 10));
        let start = [&Frame::header(kind, id, payload.len())?, start].concat();
        let _turn = super::lock(&self.0);
        Standard.write_all(&start).and_then(|()| Standard.write_all(rest))
    }
}
