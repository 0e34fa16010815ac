//! Sparse files in pax archives, as `tar --posix -S` and bsdtar write them. The tar crate knows only GNU's older form, and
//! would give these under a made-up name, with their map as part of the content.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;

const BLOCK: usize = 512;
/// The map is kept in memory.
const MOST_PIECES: u64 = 1 << 20;

pub struct PaxSparse {
    pub name: Option<Vec<u8>>,
    /// With the holes.
    pub size: u64,
    /// The offset and the length of each piece of data, in turn. `None` if they stand before the data.
    map: Option<Vec<u64>>,
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "the map of a sparse file is damaged")
}

fn number(digits: &[u8]) -> io::Result<u64> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or_else(damaged)
}

impl PaxSparse {
    pub fn of(entry: &mut tar::Entry<impl Read>) -> io::Result<Option<Self>> {
        if !entry.header().entry_type().is_file() {
            return Ok(None);
        }
        let (mut name, mut size, mut map, mut has_map_in_data) = (None, None, Vec::new(), false);
        for record in entry.pax_extensions()?.into_iter().flatten().flatten() {
            let value = record.value_bytes();
            match record.key_bytes().strip_prefix(b"GNU.sparse.").unwrap_or_default() {
                b"name" => name = Some(value.to_vec()),
                b"size" | b"realsize" => size = Some(number(value)?),
                b"major" => has_map_in_data = value != b"0",
                b"offset" | b"numbytes" | b"map" => {
                    value.split(|byte| *byte == b',').try_for_each(|digits| number(digits).map(|it| map.push(it)))?;
                }
                _ => {}
            }
        }
        Ok(size.map(|size| Self { name, size, map: (!has_map_in_data).then_some(map) }))
    }

    /// The whole content, from what the archive has stored.
    pub fn content<R: Read>(self, mut stored: R) -> io::Result<Filled<R>> {
        let map = self.map.map_or_else(|| read_map(&mut stored), Ok)?;
        let (mut pieces, mut end) = (VecDeque::new(), 0);
        for pair in map.chunks(2) {
            let &[offset, length] = pair else { return Err(damaged()) };
            end = offset.checked_add(length).filter(|next| offset >= end && *next <= self.size).ok_or_else(damaged)?;
            pieces.push_back(offset..end);
        }
        pieces.push_back(self.size..self.size);
        Ok(Filled { stored, pieces, position: 0 })
    }
}

/// The number of pieces and then the map, one number a line, filled up to a whole block.
fn read_map(stored: &mut impl Read) -> io::Result<Vec<u64>> {
    let (mut count, mut map, mut line, mut block) = (None, Vec::new(), Vec::new(), [0; BLOCK]);
    loop {
        stored.read_exact(&mut block)?;
        for byte in block {
            match (byte, count) {
                (b'\n', None) => count = Some(number(&std::mem::take(&mut line))?),
                (b'\n', Some(_)) => map.push(number(&std::mem::take(&mut line))?),
                _ => line.push(byte),
            }
            if line.len() > 20 || count > Some(MOST_PIECES) {
                return Err(damaged());
            } else if count.is_some_and(|count| map.len() as u64 == 2 * count) {
                return Ok(map);
            }
        }
    }
}

/// The stored pieces with zeros between them.
pub struct Filled<R> {
    stored: R,
    pieces: VecDeque<Range<u64>>,
    position: u64,
}

impl<R: Read> Read for Filled<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.pieces.front().is_some_and(|piece| piece.end <= self.position) {
            self.pieces.pop_front();
        }
        let length = match self.pieces.front() {
            None => 0,
            Some(piece) if self.position < piece.start => {
                io::repeat(0).take(piece.start - self.position).read(buffer)?
            }
            Some(piece) => self.stored.by_ref().take(piece.end - self.position).read(buffer)?,
        };
        self.position += length as u64;
        Ok(length)
    }
}
