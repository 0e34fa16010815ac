//! Bounds on what an archive may unpack to, so that a small file cannot fill a disk or the memory.

use std::cell::Cell;
use std::io::{self, Read};

/// What even an empty member takes on a disk.
pub const MEMBER_BYTES: u64 = 4096;
/// A member counts once more for each of these in its name and its link, since those are kept in memory.
const NAME_BYTES: usize = 256;
/// The long names and attributes before one member, which the tar crate reads whole.
const HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub bytes: u64,
    pub members: u64,
    /// For the window of xz or zstd.
    pub decoder_bytes: u64,
}

impl Bounds {
    pub const NONE: Self = Self { bytes: u64::MAX, members: u64::MAX, decoder_bytes: u64::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excess {
    Bytes,
    Members,
    Decoder,
    Header,
}

/// Counts one reading of an archive.
pub struct Guard {
    pub bounds: Bounds,
    bytes: Cell<u64>,
    members: Cell<u64>,
    excess: Cell<Option<Excess>>,
}

impl Guard {
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, bytes: Cell::new(0), members: Cell::new(0), excess: Cell::new(None) }
    }

    /// The bound that made the reading fail, if one did.
    pub fn excess(&self) -> Option<Excess> {
        self.excess.get()
    }

    pub fn describe(&self, excess: Excess) -> String {
        let Bounds { bytes, members, decoder_bytes } = self.bounds;
        match excess {
            Excess::Bytes => format!(
                "It unpacks to more than {} MiB, counting {} KiB more for each member.",
                bytes >> 20,
                MEMBER_BYTES >> 10
            ),
            Excess::Members => format!("It has more than {members} members."),
            Excess::Decoder => format!("Its compression needs more than {} MiB of memory.", decoder_bytes >> 20),
            Excess::Header => format!("A member's name and attributes take more than {} MiB.", HEADER_BYTES >> 20),
        }
    }

    pub(super) fn refuse(&self, excess: Excess) -> io::Error {
        self.excess.set(Some(excess));
        io::Error::other(self.describe(excess))
    }

    /// Goes by the size that a member declares, so that a huge one is refused before it is read.
    pub(super) fn admit(&self, size: u64, name_bytes: usize) -> io::Result<()> {
        let weight = 1 + (name_bytes / NAME_BYTES) as u64;
        self.members.set(self.members.get() + weight);
        if self.members.get() > self.bounds.members {
            return Err(self.refuse(Excess::Members));
        }
        self.spend(size.saturating_add(weight * MEMBER_BYTES))
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > self.bounds.bytes { Err(self.refuse(Excess::Bytes)) } else { Ok(()) }
    }
}

/// The part of a tar stream that is being read.
#[derive(Clone, Copy)]
pub enum Part {
    /// With so many bytes read.
    Header(u64),
    Content,
    Trailer,
}

/// A tar stream. What is not a member's content is counted as it is read.
pub struct Guarded<'g, R> {
    pub stream: R,
    pub guard: &'g Guard,
    pub part: &'g Cell<Part>,
}

impl<R: Read> Read for Guarded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => self.guard.refuse(Excess::Decoder),
            _ => error,
        })?;
        match self.part.get() {
            Part::Content => return Ok(length),
            Part::Header(read) if read > HEADER_BYTES => return Err(self.guard.refuse(Excess::Header)),
            Part::Header(read) => self.part.set(Part::Header(read + length as u64)),
            Part::Trailer => {}
        }
        self.guard.spend(length as u64).map(|()| length)
    }
}
