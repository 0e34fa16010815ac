//! The content of one member: checking it, comparing it with the host's file, and writing it with holes.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::ops::Range;

use archives::{ArchiveMember, MemberKind};
use sdk::prelude::*;
use sdk::target::Staged;

use super::spool::Spool;

const CHUNK: usize = 64 << 10;

#[derive(Default)]
pub struct Examined {
    pub is_same: bool,
    /// Where it is in the spool.
    pub spooled: Option<Range<u64>>,
}

/// Reads a file's content through, so that a damaged one is found before anything is written. It is compared with
/// `counterpart`, which has the same size, or else kept in the spool.
pub fn examine(
    member: &ArchiveMember,
    content: &mut dyn Read,
    counterpart: Option<&std::path::Path>,
    spool: Option<&mut Spool>,
) -> Result<Examined> {
    let mut examined = Examined::default();
    if member.kind != MemberKind::File {
        return Ok(examined);
    }
    let mut counted = content.take(member.size);
    let mut chunks = BufReader::with_capacity(member.size.clamp(1, CHUNK as u64) as usize, &mut counted);
    // The spool would fill the holes.
    let read = match spool.filter(|_| counterpart.is_none() && !member.is_sparse) {
        Some(spool) => spool.keep(|spool| io::copy(&mut chunks, spool)).map(|place| examined.spooled = place),
        None => {
            let mut comparison =
                Comparison { file: counterpart.and_then(|path| File::open(path).ok()), own: Vec::new() };
            io::copy(&mut chunks, &mut comparison).map(|_| examined.is_same = comparison.file.is_some())
        }
    };
    read.context(format!("The member {} is damaged", member.name))?;
    if counted.limit() > 0 || !matches!(counted.into_inner().read(&mut [0]), Ok(0)) {
        bail!("The member {} is cut short or damaged.", member.name);
    }
    Ok(examined)
}

/// Lets go of the file at the first byte that differs.
struct Comparison {
    file: Option<File>,
    own: Vec<u8>,
}

impl Write for Comparison {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.take_if(|file| {
            self.own.resize(bytes.len(), 0);
            file.read_exact(&mut self.own).is_err() || self.own != bytes
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Leaves a hole for each block of zeros.
pub fn write_with_holes(content: &mut dyn Read, file: &mut Staged) -> io::Result<()> {
    const BLOCK: usize = 4096;
    let (mut chunk, zeros, mut hole) = (vec![0; CHUNK], vec![0; BLOCK], 0);
    loop {
        let length = content.read(&mut chunk)?;
        if length == 0 {
            return file.write_hole(hole);
        }
        for block in chunk[..length].chunks(BLOCK) {
            if zeros.starts_with(block) {
                hole += block.len() as u64;
                continue;
            }
            if hole > 0 {
                file.write_hole(std::mem::take(&mut hole))?;
            }
            file.write_all(block)?;
        }
    }
}
