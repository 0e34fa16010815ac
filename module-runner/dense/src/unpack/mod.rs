//! Unpacking, with no allocator and no `std`, since the unpacker is built from these files too.

mod input;
mod lzma;

pub use input::Input;
pub use lzma::LITERAL_CONTEXT_BITS;

pub const CALL: u8 = 0xe8;

/// The kinds of branch.
pub const NONE: u8 = 0;
pub const NEAR: u8 = 1;
pub const FAR: u8 = 2;

/// Whether `byte` ends the opcode of a call, a jump or a conditional jump with a distance of four bytes.
#[inline]
pub fn may_be_branch(previous: u8, byte: u8) -> bool {
    byte & 0xfe == CALL || (previous == 0x0f && byte & 0xf0 == 0x80)
}

/// The header.
pub struct Layout {
    pub size: usize,
    parts: [Part; 4],
}

#[derive(Clone, Copy, Default)]
struct Part {
    size: usize,
    packed_size: usize,
    alignment_bits: usize,
}

impl Layout {
    pub fn read(input: &mut Input<impl FnMut(&mut [u8]) -> usize>) -> Option<Self> {
        input.begin(13 * 4);
        let mut number = || (0..4).fold(0, |number, index| number | usize::from(input.byte()) << (8 * index));
        let mut layout = Self { size: number(), parts: Default::default() };
        for part in &mut layout.parts {
            *part = Part { size: number(), packed_size: number(), alignment_bits: number() };
        }
        input.finish()?;
        layout.parts.iter().all(|part| part.size <= layout.size && part.alignment_bits <= 2).then_some(layout)
    }

    pub fn size_of_parts(&self) -> usize {
        self.parts.iter().map(|part| part.size).sum()
    }

    /// `room` must hold the parts and their dictionaries.
    pub fn unpack(
        &self,
        input: &mut Input<impl FnMut(&mut [u8]) -> usize>,
        dictionaries: [&[u8]; 4],
        mut room: &mut [u8],
        program: &mut [u8],
    ) -> Option<()> {
        let mut parts: [&[u8]; 4] = [&[]; 4];
        for ((part, dictionary), unpacked) in self.parts.iter().zip(dictionaries).zip(&mut parts) {
            let window;
            (window, room) = room.split_at_mut_checked(dictionary.len() + part.size)?;
            window.get_mut(..dictionary.len())?.copy_from_slice(dictionary);
            input.begin(part.packed_size);
            lzma::decode(input, part.alignment_bits, window, dictionary.len())?;
            input.finish()?;
            *unpacked = window.get(dictionary.len()..)?;
        }
        join(parts, program)
    }
}

/// Puts the targets of the branches back into the code.
fn join([code, mut kinds, mut far, mut near]: [&[u8]; 4], program: &mut [u8]) -> Option<()> {
    fn take<const N: usize>(part: &mut &[u8]) -> Option<[u8; N]> {
        let (first, rest) = part.split_first_chunk()?;
        *part = rest;
        Some(*first)
    }
    let (mut position, mut previous) = (0, 0);
    for &byte in code {
        *program.get_mut(position)? = byte;
        position += 1;
        if !may_be_branch(core::mem::replace(&mut previous, byte), byte) {
            continue;
        }
        let distance = match take(&mut kinds)? {
            [NEAR] => i32::from(i16::from_be_bytes(take(&mut near)?)),
            [FAR] => i32::from_be_bytes(take(&mut far)?).wrapping_sub(position as i32 + 4),
            [NONE] => continue,
            _ => return None,
        };
        *program.get_mut(position..)?.first_chunk_mut()? = distance.to_le_bytes();
        position += 4;
    }
    (position == program.len()).then_some(())
}
