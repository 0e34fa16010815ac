//! A pack compressed with the runner as its dictionary.
//!
//! Most of a pack is the C library and the code that all modules use, which the host already has in the runner. So this
//! is a quarter to a half of the size of gzip. Making it takes seconds, so only a build does that: its script includes this file.

use std::io::{self, Read, Write};

use lzma_rust2::{Lzma2Options, Lzma2Reader, Lzma2Writer};

/// Reaches from the end of the pack to the start of the runner.
fn window(runner: &[u8], size: u64) -> u32 {
    (runner.len() as u64 + size).next_multiple_of(1 << 20).min(1 << 28) as u32
}

pub fn encode(runner: &[u8], pack: &[u8]) -> io::Result<Vec<u8>> {
    let mut options = Lzma2Options::with_preset(9);
    options.lzma_options.dict_size = window(runner, pack.len() as u64);
    options.lzma_options.preset_dict = Some(runner.into());
    let mut writer = Lzma2Writer::new(Vec::new(), options);
    writer.write_all(pack)?;
    writer.finish()
}

/// Gives the pack, which is `size` bytes long. With another runner it gives other bytes, or an error.
pub fn decode<'a>(runner: &[u8], delta: &'a [u8], size: u64) -> impl Read + use<'a> {
    Lzma2Reader::new(delta, window(runner, size), Some(runner)).take(size)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_runner_holds_is_not_sent_again() {
        let mut random = fastrand::Rng::with_seed(1);
        let runner: Vec<u8> = (0..50_001).map(|_| random.u8(..)).collect();
        let pack = [b"its own", &runner[9..40_000], b"modules"].concat();
        let (delta, mut decoded) = (encode(&runner, &pack).unwrap(), Vec::new());
        decode(&runner, &delta, pack.len() as u64).read_to_end(&mut decoded).unwrap();
        assert!(decoded == pack && delta.len() < 1000, "{}", delta.len());
    }
}
