//! Limits on what an archive may unpack to, so that a small file cannot fill a disk or the memory.
//!
//! An [`UnpackBudget`] is charged for each member and byte as the archive is read, and fails the reading at the first
//! limit that is passed.

use std::cell::Cell;
use std::io::{self, Read};

/// What even an empty member takes on a disk.
pub const MEMBER_BYTES: u64 = 4096;
/// A member counts once more for each of these in its name and its link, since those are kept in memory.
const NAME_BYTES: usize = 256;
/// Holes take no room, but passing over them takes time. This many bytes of them count as one.
const HOLE_DISCOUNT: u64 = 256;
/// The long names and attributes before one member, which the tar crate reads whole.
const HEADER_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct UnpackLimits {
    pub bytes: u64,
    pub members: u64,
    /// The most memory for the window of xz or zstd.
    pub decoder_bytes: u64,
}

impl UnpackLimits {
    pub const NONE: Self = Self { bytes: u64::MAX, members: u64::MAX, decoder_bytes: u64::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExceededLimit {
    Bytes,
    Members,
    Decoder,
    Header,
}

/// Counts the members and bytes of one reading of an archive against its limits.
pub struct UnpackBudget {
    pub limits: UnpackLimits,
    bytes: Cell<u64>,
    members: Cell<u64>,
    exceeded: Cell<Option<ExceededLimit>>,
    keeps_holes: bool,
}

impl UnpackBudget {
    pub fn new(limits: UnpackLimits) -> Self {
        Self { limits, bytes: Cell::new(0), members: Cell::new(0), exceeded: Cell::new(None), keeps_holes: false }
    }

    /// For a reader that does not fill the holes of sparse files.
    pub fn keeping_holes(self) -> Self {
        Self { keeps_holes: true, ..self }
    }

    pub(super) fn cost_of(&self, data: u64, holes: u64) -> u64 {
        data.saturating_add(if self.keeps_holes { holes / HOLE_DISCOUNT } else { holes })
    }

    /// The limit that made the reading fail, if one did.
    pub fn exceeded(&self) -> Option<ExceededLimit> {
        self.exceeded.get()
    }

    pub fn describe(&self, exceeded: ExceededLimit) -> String {
        let UnpackLimits { bytes, members, decoder_bytes } = self.limits;
        match exceeded {
            ExceededLimit::Bytes => format!(
                "It unpacks to more than {} MiB, counting {} KiB more for each member.",
                bytes >> 20,
                MEMBER_BYTES >> 10
            ),
            ExceededLimit::Members => format!("It has more than {members} members."),
            ExceededLimit::Decoder => format!("Its compression needs more than {} MiB of memory.", decoder_bytes >> 20),
            ExceededLimit::Header => {
                format!("A member's name and attributes take more than {} MiB.", HEADER_BYTES >> 20)
            }
        }
    }

    pub(super) fn refuse(&self, exceeded: ExceededLimit) -> io::Error {
        self.exceeded.set(Some(exceeded));
        io::Error::other(self.describe(exceeded))
    }

    /// Goes by the size that a member declares, so that a huge one is refused before it is read.
    pub(super) fn admit(&self, size: u64, name_bytes: usize) -> io::Result<()> {
        let weight = 1 + (name_bytes / NAME_BYTES) as u64;
        self.members.set(self.members.get() + weight);
        if self.members.get() > self.limits.members {
            return Err(self.refuse(ExceededLimit::Members));
        }
        self.spend(size.saturating_add(weight * MEMBER_BYTES))
    }

    fn spend(&self, bytes: u64) -> io::Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > self.limits.bytes { Err(self.refuse(ExceededLimit::Bytes)) } else { Ok(()) }
    }
}

/// The part of a tar stream that is being read.
#[derive(Clone, Copy)]
pub enum Part {
    /// A member's header, of which this many bytes have been read.
    Header(u64),
    Content,
    Trailer,
}

/// A tar stream. What is not a member's content is counted as it is read.
pub struct CountingReader<'g, R> {
    pub stream: R,
    pub budget: &'g UnpackBudget,
    pub part: &'g Cell<Part>,
}

impl<R: Read> Read for CountingReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.stream.read(buffer).map_err(|error| match error.kind() {
            io::ErrorKind::OutOfMemory => self.budget.refuse(ExceededLimit::Decoder),
            _ => error,
        })?;
        match self.part.get() {
            Part::Content => return Ok(length),
            Part::Header(read) if read > HEADER_BYTES => return Err(self.budget.refuse(ExceededLimit::Header)),
            Part::Header(read) => self.part.set(Part::Header(read + length as u64)),
            Part::Trailer => {}
        }
        self.budget.spend(length as u64).map(|()| length)
    }
}
