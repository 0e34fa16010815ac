//! Python's `random.Random`, number for number: seeded cron minutes must not move when a fleet changes tools.

use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use num_bigint::{BigInt, BigUint, Sign};
use sha2::{Digest, Sha512};

use super::numbers;
use crate::tracking;

const WORDS: usize = 624;
const MIDDLE: usize = 397;

pub enum Random {
    /// The Mersenne Twister, and its place in the state.
    Seeded(Box<[u32; WORDS]>, usize),
    System,
}

impl Random {
    /// Without a seed, the numbers come from the operating system.
    pub fn new(seed: Option<&Value>) -> Result<Self> {
        let from_bytes = |bytes: &[u8]| BigUint::from_bytes_be(&[bytes, &Sha512::digest(bytes)].concat());
        let number = match seed {
            None | Some(Value::None) => {
                tracking::note_impure();
                return Ok(Self::System);
            }
            Some(Value::Str(text)) => from_bytes(text.as_bytes()),
            Some(Value::Bytes(bytes)) => from_bytes(bytes),
            Some(Value::Float(number)) => float_hash(*number).into(),
            Some(other) => {
                numbers::as_big(other)
                    .ok_or_else(|| {
                        Diagnostic::new(
                            "The only supported seed types are: None, int, float, str, bytes, and bytearray.",
                        )
                    })?
                    .into_parts()
                    .1
            }
        };
        let mut key = number.to_u32_digits();
        key.resize(key.len().max(1), 0);
        Ok(Self::Seeded(initial_state(&key), WORDS))
    }

    fn word(&mut self) -> Result<u32> {
        let Self::Seeded(state, place) = self else {
            return getrandom::u32()
                .map_err(|error| Diagnostic::new(format!("no random numbers are available: {error}")));
        };
        if *place == WORDS {
            for index in 0..WORDS {
                let joined = state[index] & 0x8000_0000 | state[(index + 1) % WORDS] & 0x7fff_ffff;
                state[index] = state[(index + MIDDLE) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
            }
            *place = 0;
        }
        let mut word = state[*place];
        *place += 1;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        Ok(word ^ (word >> 18))
    }

    /// A number from 0 up to, but not including, `limit`, which is positive.
    pub fn below(&mut self, limit: &BigInt) -> Result<BigInt> {
        loop {
            let words = (0..limit.bits())
                .step_by(32)
                .map(|done| Ok(self.word()? >> 32_u64.saturating_sub(limit.bits() - done)));
            let number = BigInt::new(Sign::Plus, words.collect::<Result<_>>()?);
            if number < *limit {
                return Ok(number);
            }
        }
    }

    fn position(&mut self, length: usize) -> Result<usize> {
        Ok(usize::try_from(self.below(&length.into())?).unwrap_or(0))
    }

    pub fn choice<'a, T>(&mut self, items: &'a [T]) -> Result<&'a T> {
        if items.is_empty() {
            return Err(Diagnostic::new("Cannot choose from an empty sequence"));
        }
        Ok(&items[self.position(items.len())?])
    }

    pub fn text(&mut self, alphabet: &str, length: usize) -> Result<String> {
        tracking::spend(length)?;
        let alphabet: Vec<char> = alphabet.chars().collect();
        (0..length).map(|_| self.choice(&alphabet)).collect()
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) -> Result<()> {
        for last in (1..items.len()).rev() {
            items.swap(last, self.position(last + 1)?);
        }
        Ok(())
    }
}

fn initial_state(key: &[u32]) -> Box<[u32; WORDS]> {
    let mut state = Box::new([19_650_218_u32; WORDS]);
    let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
    for index in 1..WORDS {
        state[index] = spread(state[index - 1], 1_812_433_253).wrapping_add(index as u32);
    }
    let keyed_turns = key.len().max(WORDS);
    for turn in 0..keyed_turns + WORDS - 1 {
        let (index, key_index) = (1 + turn % (WORDS - 1), turn % key.len());
        state[index] = if turn < keyed_turns {
            (state[index] ^ spread(state[index - 1], 1_664_525))
                .wrapping_add(key[key_index])
                .wrapping_add(key_index as u32)
        } else {
            (state[index] ^ spread(state[index - 1], 1_566_083_941)).wrapping_sub(index as u32)
        };
        if index == WORDS - 1 {
            state[0] = state[index];
        }
    }
    state[0] = 0x8000_0000;
    state
}

/// Python's `hash()` of a float: its value modulo 2^61 - 1.
fn float_hash(number: f64) -> u64 {
    let (mantissa, exponent, sign) = num_traits::Float::integer_decode(number);
    let size = ((u128::from(mantissa) << exponent.rem_euclid(61)) % ((1 << 61) - 1)) as i64;
    (if sign < 0 { if size == 1 { -2 } else { -size } } else { size }) as u64
}
