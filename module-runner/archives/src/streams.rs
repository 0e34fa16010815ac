//! Compressed streams that follow each other in one file, which may end in zeros up to the size of a block.

use std::io::{self, BufRead, Read};

pub struct Streams<R, D> {
    /// `None` after the last stream.
    decoder: Option<D>,
    open: fn(R) -> D,
    close: fn(D) -> R,
}

impl<R, D> Streams<R, D> {
    pub fn new(file: R, open: fn(R) -> D, close: fn(D) -> R) -> Self {
        Self { decoder: Some(open(file)), open, close }
    }
}

impl<R: BufRead, D: Read> Read for Streams<R, D> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.decoder {
            let count = decoder.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(mut file) = self.decoder.take().map(self.close)
                && has_another_stream(&mut file)?
            {
                self.decoder = Some((self.open)(file));
            }
        }
        Ok(0)
    }
}

fn has_another_stream(file: &mut impl BufRead) -> io::Result<bool> {
    if file.fill_buf()?.first().is_some_and(|byte| *byte != 0) {
        return Ok(true);
    }
    // Zeros with more behind them are damage, and what they hide must not be dropped in silence.
    match file.bytes().find(|byte| !matches!(byte, Ok(0))).transpose()? {
        Some(_) => Err(io::Error::new(io::ErrorKind::InvalidData, "there is data behind the padding")),
        None => Ok(false),
    }
}

#[cfg(test)]
mod tests {
    use flate2::bufread::{GzDecoder, GzEncoder};

    use super::*;

    #[test]
    fn zeros_are_passed_over_only_at_the_end() {
        let mut one = Vec::new();
        GzEncoder::new(&b"a"[..], flate2::Compression::fast()).read_to_end(&mut one).unwrap();
        let read = |parts: &[&[u8]]| {
            io::read_to_string(Streams::new(&parts.concat()[..], GzDecoder::new, GzDecoder::into_inner)).ok()
        };
        assert_eq!(read(&[&one, &one, &[0; 3]]).as_deref(), Some("aa"));
        assert_eq!(read(&[&one, &[0; 3], &one]), None);
        assert_eq!(read(&[&one, b"junk"]), None);
    }
}
