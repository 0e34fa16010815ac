//! Decodes an LZMA stream of known size. lzma-rust2, which encodes it, needs an allocator and would make the unpacker
//! several times as large.

use core::hint::{black_box, select_unpredictable};

use super::input::Input;

/// A literal is predicted from this many bits, of its position and then of the byte before. LZMA's `lp` + `lc`.
pub const LITERAL_CONTEXT_BITS: u32 = 3;

// Where each group of probabilities starts in the one table. A state has four entries in each of the first three.
const STATES: usize = 12;
const IS_MATCH: usize = 0;
const WHICH_DISTANCE: usize = IS_MATCH + STATES * 4;
const IS_LONG_REPEAT: usize = WHICH_DISTANCE + STATES * 4;
const DISTANCE_SLOT: usize = IS_LONG_REPEAT + STATES * 4;
const SHORT_DISTANCE: usize = DISTANCE_SLOT + 4 * 64;
const DISTANCE_LOW_BITS: usize = SHORT_DISTANCE + 128;
const MATCH_LENGTH: usize = DISTANCE_LOW_BITS + 16;
const REPEAT_LENGTH: usize = MATCH_LENGTH + 512;
const LITERAL: usize = REPEAT_LENGTH + 512;
/// A power of two, so that an index needs no check.
const TABLE_SIZE: usize = (LITERAL + (0x300 << LITERAL_CONTEXT_BITS)).next_power_of_two();

/// The states from this one on follow a match.
const AFTER_MATCH: usize = 7;

struct RangeDecoder<'a, F> {
    input: &'a mut Input<F>,
    range: u32,
    code: u32,
    /// The chance of a 0, out of 2048.
    table: &'a mut [u16; TABLE_SIZE],
}

impl<F: FnMut(&mut [u8]) -> usize> RangeDecoder<'_, F> {
    #[inline(always)]
    fn widen(&mut self) {
        if self.range < 1 << 24 {
            (self.range, self.code) = (self.range << 8, self.code << 8 | u32::from(self.input.byte()));
        }
    }

    #[inline(always)]
    fn bit(&mut self, index: usize) -> usize {
        self.widen();
        let chance = &mut self.table[index % TABLE_SIZE];
        let bound = (self.range >> 11) * u32::from(*chance);
        let is_one = self.code >= bound;
        self.range = select_unpredictable(is_one, self.range - bound, bound);
        self.code -= select_unpredictable(is_one, bound, 0);
        *chance = select_unpredictable(is_one, *chance - (*chance >> 5), *chance + ((2048 - *chance) >> 5));
        usize::from(is_one)
    }

    /// A number in which each bit is predicted from those above it. `node` is a 1, followed by any that are known.
    #[inline(always)]
    fn tree(&mut self, start: usize, mut node: usize, bits: usize) -> usize {
        while node < 1 << bits {
            node = node << 1 | self.bit(start + node);
        }
        node - (1 << bits)
    }

    /// How many ones come before a zero, up to `most`.
    #[inline(always)]
    fn ones(&mut self, start: usize, most: usize) -> usize {
        let mut count = 0;
        // Hiding the bound keeps the loop from being unrolled, and the unpacker small.
        while count < black_box(most) && self.bit(start + count) == 1 {
            count += 1;
        }
        count
    }

    /// A number that comes with its lowest bit first.
    #[inline(always)]
    fn reversed_tree(&mut self, start: usize, bits: usize) -> usize {
        let number = self.tree(start, 1, bits);
        usize::from((number as u8).reverse_bits()) >> (8 - bits)
    }

    #[inline(always)]
    fn length(&mut self, start: usize, phase: usize) -> usize {
        let (offset, bits, least) = match self.ones(start, 2) {
            0 => (8 + phase * 8, 3, 2),
            1 => (64 + phase * 8, 3, 10),
            _ => (256, 8, 18),
        };
        least + self.tree(start + offset, 1, bits)
    }

    /// One less than how far back the match starts.
    #[inline(always)]
    fn distance(&mut self, length: usize) -> usize {
        let slot = self.tree(DISTANCE_SLOT + (length - 2).min(3) * 64, 1, 6);
        if slot < 4 {
            return slot;
        }
        let (mut distance, bits) = (2 | slot & 1, slot / 2 - 1);
        let (start, predicted) =
            if slot < 14 { (SHORT_DISTANCE + (distance << bits) - slot, bits) } else { (DISTANCE_LOW_BITS, 4) };
        for _ in predicted..bits {
            self.widen();
            self.range >>= 1;
            let is_one = self.code >= self.range;
            self.code -= select_unpredictable(is_one, self.range, 0);
            distance = distance << 1 | usize::from(is_one);
        }
        distance << predicted | self.reversed_tree(start, predicted)
    }

    /// After a match, the byte that would have continued it predicts the literal, up to the first bit that differs.
    #[inline(always)]
    fn literal(&mut self, start: usize, continuation: Option<u8>) -> u8 {
        let mut node = 1;
        if let Some(continuation) = continuation {
            for shift in (0..8).rev() {
                let expected = usize::from(continuation >> shift & 1);
                node = node << 1 | self.bit(start + 0x100 * (1 + expected) + node);
                if node & 1 != expected {
                    break;
                }
            }
        }
        self.tree(start, node, 8) as u8
    }
}

/// Fills `window` from `position` on. What stands before that is the dictionary. `alignment_bits` is LZMA's `lp` and `pb`.
pub fn decode(
    input: &mut Input<impl FnMut(&mut [u8]) -> usize>,
    alignment_bits: usize,
    window: &mut [u8],
    mut position: usize,
) -> Option<()> {
    let code = (0..5).fold(0, |code, _| code << 8 | u32::from(input.byte()));
    let mut decoder = RangeDecoder { input, range: u32::MAX, code, table: &mut [1024; TABLE_SIZE] };
    let (mut state, mut recent) = (0, [0_usize; 4]);
    let earlier =
        |window: &[u8], position: usize, distance: usize| window.get(position.wrapping_add(!distance)).copied();
    while position < window.len() {
        let phase = position & ((1 << alignment_bits) - 1);
        if decoder.bit(IS_MATCH + state * 4 + phase) == 0 {
            let previous = usize::from(earlier(window, position, 0).unwrap_or(0));
            let context = (phase << 8 | previous) >> (8 - LITERAL_CONTEXT_BITS as usize + alignment_bits);
            let continuation = if state < AFTER_MATCH { None } else { Some(earlier(window, position, recent[0])?) };
            window[position] = decoder.literal(LITERAL + context * 0x300, continuation);
            (position, state) = (position + 1, state.saturating_sub(if state < 10 { 3 } else { 6 }));
            continue;
        }
        let next_state = |after_literal, after_match| if state < AFTER_MATCH { after_literal } else { after_match };
        // 0 for a new distance, or else which of the last four it is.
        let which = decoder.ones(WHICH_DISTANCE + state * 4, 4);
        for index in 1..which {
            recent.swap(0, index % 4);
        }
        let mut length = 1;
        if which == 1 && decoder.bit(IS_LONG_REPEAT + state * 4 + phase) == 0 {
            state = next_state(9, 11);
        } else {
            length = decoder.length(if which == 0 { MATCH_LENGTH } else { REPEAT_LENGTH }, phase);
            state = if which == 0 { next_state(7, 10) } else { next_state(8, 11) };
        }
        if which == 0 {
            recent = [decoder.distance(length), recent[0], recent[1], recent[2]];
        }
        for _ in 0..length {
            *window.get_mut(position)? = earlier(window, position, recent[0])?;
            position += 1;
        }
    }
    Some(())
}
