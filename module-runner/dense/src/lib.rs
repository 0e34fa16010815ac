//! The compressed form in which the runner and its packs travel.
//!
//! The targets of calls and jumps are taken out of the program's code (`branches.rs`), and each of the resulting parts
//! is compressed with LZMA. Most of a pack is the C library and the code that all modules use, so a pack is compressed
//! with the runner as its dictionary.
//!
//! A host has no tool for this, so the runner is preceded by the unpacker, a program of a few kilobytes that the
//! host's shell writes. Each static runner holds the one for its architecture, where the controller finds it.

mod branches;
mod unpack;

use std::io::{self, Write};

use lzma_rust2::{LzmaOptions, LzmaWriter};
use unpack::{Input, LITERAL_CONTEXT_BITS, Layout};

const MARK: [u8; 16] = *b"errand-unpacker\0";
const UNPACKER: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/unpacker"));

#[repr(C)]
pub struct MarkedUnpacker([u8; 16], [u8; 4], [u8; UNPACKER.len()]);

/// For the runner to keep in its executable. It is empty unless the program is static.
pub const MARKED_UNPACKER: MarkedUnpacker =
    MarkedUnpacker(MARK, (UNPACKER.len() as u32).to_le_bytes(), *UNPACKER.first_chunk().unwrap());

/// The unpacker within a runner's executable. It reads [`pack`]'s bytes, and no more, and prints the program.
pub fn unpacker_in(runner: &[u8]) -> Option<&[u8]> {
    memchr::memmem::find_iter(runner, &MARK).find_map(|start| {
        let (length, rest) = runner[start + MARK.len()..].split_first_chunk()?;
        rest.get(..u32::from_le_bytes(*length) as usize).filter(|found| found.starts_with(b"\x7fELF"))
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// Takes seconds, so it is for a build.
    Best,
    Quick,
}

/// `known` is a program that the receiver has, or is empty.
pub fn pack(program: &[u8], known: &[u8], effort: Effort) -> io::Result<Vec<u8>> {
    const ARM64: &[u8] = &[183, 0];
    // How many bits of a byte's position say what kind of byte it is. All of ARM's instructions are four bytes long.
    let alignments = [if program.get(18..20) == Some(ARM64) { 2 } else { 0 }, 0, 2, 1];
    let (mut header, mut body) = (vec![program.len()], Vec::new());
    for ((part, dictionary), bits) in branches::split(program).iter().zip(branches::split(known)).zip(alignments) {
        let mut options = LzmaOptions::with_preset(if effort == Effort::Best { 9 } else { 0 });
        (options.lc, options.lp, options.pb) = (LITERAL_CONTEXT_BITS - bits, bits, bits);
        options.dict_size = (dictionary.len() + part.len() + 1).next_multiple_of(1 << 16) as u32;
        options.preset_dict = Some(dictionary).filter(|dictionary| !dictionary.is_empty());
        if effort == Effort::Best {
            options.nice_len = LzmaOptions::NICE_LEN_MAX;
        }
        let mut writer = LzmaWriter::new_no_header(Vec::new(), &options, false)?;
        writer.write_all(part)?;
        let packed = writer.finish()?;
        header.extend([part.len(), packed.len(), bits as usize]);
        body.extend(packed);
    }
    Ok(header.iter().flat_map(|number| (*number as u32).to_le_bytes()).chain(body).collect())
}

/// The program, which is `size` bytes long. Damage or another `known` gives `None` or other bytes.
pub fn unpack(mut packed: &[u8], known: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut input = Input::new(|buffer: &mut [u8]| io::Read::read(&mut packed, buffer).unwrap_or(0));
    let layout = Layout::read(&mut input).filter(|layout| layout.size == size)?;
    let (mut program, known) = (vec![0; size], branches::split(known));
    let mut room = vec![0; layout.size_of_parts() + known.iter().map(Vec::len).sum::<usize>()];
    layout.unpack(&mut input, known.each_ref().map(Vec::as_slice), &mut room, &mut program)?;
    Some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Real machine code.
    fn program() -> Vec<u8> {
        let own = std::fs::read(std::env::current_exe().unwrap()).unwrap();
        own[own.len() / 4..][..200_000].into()
    }

    #[test]
    fn any_bytes_come_back_as_they_were() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut branchy =
            |length| Vec::from_iter((0..length).map(|_| b"\xe8\xe9\x0f\x84\0\0\0\0\xff\x01"[random.usize(..10)]));
        let arm = [&[0; 18][..], &[183, 0], &program()].concat();
        for bytes in (0..20).chain([100_000]).map(&mut branchy).chain([program(), arm]) {
            for effort in [Effort::Best, Effort::Quick] {
                assert!(unpack(&pack(&bytes, &[], effort).unwrap(), &[], bytes.len()).unwrap() == bytes);
            }
        }
    }

    #[test]
    fn what_the_receiver_has_is_not_sent_again() {
        let known = program();
        let bytes = [b"its own", &known[9..150_000], b"modules"].concat();
        let (packed, alone) = (pack(&bytes, &known, Effort::Best).unwrap(), pack(&bytes, &[], Effort::Best).unwrap());
        assert!(packed.len() < alone.len() / 4, "{} {}", packed.len(), alone.len());
        assert!(unpack(&packed, &known, bytes.len()).unwrap() == bytes);
    }

    #[test]
    fn damage_causes_no_panic_and_a_cut_is_noticed() {
        let (bytes, mut random) = (&program()[..5000], fastrand::Rng::with_seed(1));
        let packed = pack(bytes, &[], Effort::Quick).unwrap();
        for _ in 0..300 {
            let mut damaged = packed.clone();
            damaged[random.usize(..packed.len()) >> random.u32(..7)] = random.u8(..);
            assert!(unpack(&damaged, &[], bytes.len()).is_none_or(|other| other.len() == bytes.len()));
            assert_eq!(unpack(&packed[..random.usize(..packed.len())], &[], bytes.len()), None);
        }
    }
}
