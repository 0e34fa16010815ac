//! One request for a host that offers no stream, only commands that run to their end and whole files.
//!
//! The parcel holds the request's frames. It is the command's input where the connection allows that, and otherwise a
//! file beside the runner. Such a file is encrypted, since it holds arguments and perhaps a become password, and may
//! travel through a bucket or stay in a disk's free blocks. Its key is on the command line, and is of no use without it.
//! The runner prints the frames of its answer as text, which survives a terminal.

use std::io;
use std::time::Duration;

use aes::cipher::{KeyIvInit, StreamCipher};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::find;

/// The runner's flag, which [`Parcel::arguments`] follow.
pub const FLAG: &str = "--serve-parcel";

/// The id of the request in it.
pub const REQUEST_ID: u32 = 1;

pub type Key = [u8; 16];

pub struct Parcel {
    /// Names its files, and marks the answer.
    pub name: String,
    /// Set if the frames are in a file.
    pub key: Option<Key>,
    /// After this long the request is cancelled.
    pub time_limit: Option<Duration>,
    /// The most file content that the module may send back.
    pub fetch_limit: u64,
}

impl Parcel {
    pub fn arguments(&self) -> String {
        let key = self.key.map_or_else(|| "-".into(), hex::encode);
        let millis = self.time_limit.map_or_else(|| "-".into(), |limit| limit.as_millis().to_string());
        format!("{} {key} {millis} {}", self.name, self.fetch_limit)
    }

    pub fn from_arguments(arguments: &[String]) -> Option<Self> {
        let [name, key, millis, fetch_limit] = arguments else { return None };
        Some(Self {
            name: name.clone(),
            key: hex::decode(key).ok().and_then(|key| key.try_into().ok()),
            time_limit: millis.parse().ok().map(Duration::from_millis),
            fetch_limit: fetch_limit.parse().ok()?,
        })
    }

    /// The file with the bodies that are too large for the parcel, one after another.
    pub fn bodies_file(&self) -> String {
        format!("{}.in", self.name)
    }

    /// The file with what the module sent back, if that is too large to print. An empty `Data` frame stands for it.
    pub fn fetched_file(&self) -> String {
        format!("{}.out", self.name)
    }

    /// The frames as one line of text.
    pub fn pack(&self, mut frames: Vec<u8>) -> String {
        self.apply_key(&mut frames);
        BASE64_STANDARD.encode(frames) + "\n"
    }

    pub fn unpack(&self, line: &[u8]) -> io::Result<Vec<u8>> {
        let mut frames = decode(line)?;
        self.apply_key(&mut frames);
        Ok(frames)
    }

    /// Each key is used once, so the counter can start at zero.
    fn apply_key(&self, bytes: &mut [u8]) {
        if let Some(key) = &self.key {
            ctr::Ctr128BE::<aes::Aes128>::new(key.into(), &[0; 16].into()).apply_keystream(bytes);
        }
    }

    pub fn print_answer(&self, frames: &[u8]) -> String {
        format!("\n{0}<{1}>{0}\n", self.name, BASE64_STANDARD.encode(frames))
    }

    /// The frames in a command's output, whatever surrounds them.
    pub fn find_answer(&self, output: &[u8]) -> Option<Vec<u8>> {
        let start = format!("{}<", self.name);
        let rest = &output[find(output, &start)? + start.len()..];
        decode(&rest[..find(rest, &format!(">{}", self.name))?]).ok()
    }
}

/// A terminal may have broken the line.
fn decode(text: &[u8]) -> io::Result<Vec<u8>> {
    let joined: Vec<u8> = text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64_STANDARD.decode(joined).map_err(io::Error::other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parcel(key: Option<Key>) -> Parcel {
        Parcel { name: "errand-x".into(), key, time_limit: Some(Duration::from_secs(2)), fetch_limit: 9 }
    }

    #[test]
    fn a_file_is_of_no_use_without_the_command_line() {
        let sent = parcel(Some([7; 16]));
        let line = sent.pack(b"hunter2".into());
        let words: Vec<String> = sent.arguments().split(' ').map(str::to_owned).collect();
        assert_eq!(Parcel::from_arguments(&words).unwrap().unpack(line.as_bytes()).unwrap(), b"hunter2");
        assert_ne!(parcel(None).unpack(line.as_bytes()).unwrap(), b"hunter2");
    }

    #[test]
    fn an_answer_is_found_among_a_terminals_output_but_not_when_it_is_cut_short() {
        let parcel = parcel(None);
        let printed = parcel.print_answer(&[0xff; 30]).replace("////////", "////////\r\n");
        let output = format!("$ runner errand-x\r\nWelcome{printed}logout");
        assert_eq!(parcel.find_answer(output.as_bytes()).unwrap(), [0xff; 30]);
        assert_eq!(parcel.find_answer(&output.as_bytes()[..60]), None);
    }
}
