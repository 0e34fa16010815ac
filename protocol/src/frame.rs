//! The unit on the wire: `[payload length: u32][kind: u8][request id: u32][payload]`, big-endian.

use std::io::{self, Read};

const HEADER_SIZE: usize = 9;

/// The largest payload that either side accepts, which bounds what a hostile peer can make us allocate.
pub const MAX_PAYLOAD: usize = 256 << 20;

/// The most file content that one `Data` frame carries.
pub const CHUNK_SIZE: usize = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum FrameKind {
    /// Runner, once: it has started. The id is its [`crate::VERSION`].
    Ready = 1,
    /// Controller: an [`crate::Envelope`] as JSON. The bodies of its inline attachments follow as `Data`.
    Request = 2,
    /// Runner: a [`crate::Reply`] as JSON. It ends the request.
    Result = 3,
    /// Either side: the next bytes of a file. Bodies are sent whole and in order, so their sizes delimit them.
    Data = 4,
    /// Runner: a JSON list of the attachments, by index, whose bodies it needs.
    Want = 5,
    /// Runner: a running command's output. The first byte is its descriptor, 1 or 2.
    Output = 6,
    /// Runner: it is alive, though it has nothing to say.
    Heartbeat = 7,
    /// Controller: end this request's commands and answer.
    Cancel = 8,
    /// Controller: finish what has started and exit, as at the end of the stream, which a terminal cannot pass on.
    Quit = 9,
    /// Runner: the [`crate::Reply`] to the next item of a batch, as JSON.
    Part = 10,
    /// Controller: start no further item of this batch.
    WindDown = 11,
    /// Runner: a [`crate::Unserved`] as JSON. It ends the request, in place of a result.
    Unserved = 12,
    /// Controller: a [`crate::SyslogLine`] as JSON, for a task whose result came from look-ahead. It gets no answer.
    Syslog = 13,
    /// Between two runners: a file's SHA-1 in hex, and what a become user's Python has compiled from that file.
    Bytecode = 14,
}

impl FrameKind {
    fn from_byte(byte: u8) -> Option<Self> {
        use FrameKind::*;
        [
            Ready, Request, Result, Data, Want, Output, Heartbeat, Cancel, Quit, Part, WindDown, Unserved, Syslog,
            Bytecode,
        ]
        .into_iter()
        .find(|kind| *kind as u8 == byte)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: FrameKind,
    pub id: u32,
    pub payload: Vec<u8>,
}

impl Frame {
    /// Appends a frame to `buffer`, so that several can leave in one write.
    pub fn encode(buffer: &mut Vec<u8>, kind: FrameKind, id: u32, payload: &[u8]) -> io::Result<()> {
        buffer.extend_from_slice(&Self::header(kind, id, payload.len())?);
        buffer.extend_from_slice(payload);
        Ok(())
    }

    /// What goes before a payload of this length.
    pub fn header(kind: FrameKind, id: u32, length: usize) -> io::Result<[u8; HEADER_SIZE]> {
        check_length(length)?;
        let ([l0, l1, l2, l3], [i0, i1, i2, i3]) = ((length as u32).to_be_bytes(), id.to_be_bytes());
        Ok([l0, l1, l2, l3, kind as u8, i0, i1, i2, i3])
    }

    /// Reads one frame. `None` means that the stream ended between two frames.
    pub fn read(stream: &mut impl Read) -> io::Result<Option<Self>> {
        let mut header = Vec::with_capacity(HEADER_SIZE);
        stream.take(HEADER_SIZE as u64).read_to_end(&mut header)?;
        if header.is_empty() {
            return Ok(None);
        }
        let (length, kind, id) = parse_header(header.first_chunk().ok_or(io::ErrorKind::UnexpectedEof)?)?;
        // Grown as bytes arrive: the length alone is not reason enough to allocate.
        let mut payload = Vec::with_capacity(length.min(CHUNK_SIZE));
        if stream.take(length as u64).read_to_end(&mut payload)? < length {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(Some(Self { kind, id, payload }))
    }

    /// Removes the first frame from bytes received so far, if it is complete.
    pub fn take(received: &mut Vec<u8>) -> io::Result<Option<Self>> {
        let Some(header) = received.first_chunk() else { return Ok(None) };
        let (length, kind, id) = parse_header(header)?;
        let Some(payload) = received.get(HEADER_SIZE..HEADER_SIZE + length) else { return Ok(None) };
        if length > CHUNK_SIZE {
            // A result may take a quarter of a gigabyte, so it keeps the buffer and is not copied.
            let rest = received.split_off(HEADER_SIZE + length);
            let mut payload = std::mem::replace(received, rest);
            payload.drain(..HEADER_SIZE);
            return Ok(Some(Self { kind, id, payload }));
        }
        let frame = Self { kind, id, payload: payload.to_vec() };
        received.drain(..HEADER_SIZE + length);
        Ok(Some(frame))
    }
}

fn parse_header(header: &[u8; HEADER_SIZE]) -> io::Result<(usize, FrameKind, u32)> {
    let [l0, l1, l2, l3, kind, id @ ..] = *header;
    let kind = FrameKind::from_byte(kind).ok_or_else(|| invalid(format!("a frame of unknown kind {kind}")))?;
    let length = u32::from_be_bytes([l0, l1, l2, l3]) as usize;
    check_length(length)?;
    Ok((length, kind, u32::from_be_bytes(id)))
}

fn check_length(length: usize) -> io::Result<()> {
    if length > MAX_PAYLOAD {
        return Err(invalid(format!("a message of {length} bytes, over the limit of {} MiB", MAX_PAYLOAD >> 20)));
    }
    Ok(())
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn two_frames() -> Vec<u8> {
        let mut bytes = Vec::new();
        Frame::encode(&mut bytes, FrameKind::Request, 7, b"{}").unwrap();
        Frame::encode(&mut bytes, FrameKind::Heartbeat, 0, b"").unwrap();
        bytes
    }

    #[test]
    fn frames_are_read_back_in_order() {
        let bytes = two_frames();
        let mut stream = bytes.as_slice();
        assert_eq!(
            Frame::read(&mut stream).unwrap(),
            Some(Frame { kind: FrameKind::Request, id: 7, payload: b"{}".into() })
        );
        assert_eq!(Frame::read(&mut stream).unwrap().unwrap().kind, FrameKind::Heartbeat);
        assert_eq!(Frame::read(&mut stream).unwrap(), None);
    }

    #[test]
    fn frames_that_arrive_byte_by_byte_are_taken_when_whole() {
        let (mut received, mut kinds) = (Vec::new(), Vec::new());
        for byte in two_frames() {
            received.push(byte);
            kinds.extend(Frame::take(&mut received).unwrap().map(|frame| frame.kind));
        }
        assert_eq!(kinds, [FrameKind::Request, FrameKind::Heartbeat]);
    }

    #[test]
    fn a_large_frame_leaves_what_follows_it() {
        let (mut received, large) = (Vec::new(), vec![7; CHUNK_SIZE + 1]);
        Frame::encode(&mut received, FrameKind::Result, 1, &large).unwrap();
        received.extend(two_frames());
        assert_eq!(Frame::take(&mut received).unwrap().unwrap().payload, large);
        assert_eq!(received, two_frames());
    }

    #[test]
    fn a_stream_cut_inside_a_frame_is_an_error() {
        for length in 1..HEADER_SIZE + 2 {
            assert_eq!(Frame::read(&mut &two_frames()[..length]).unwrap_err().kind(), io::ErrorKind::UnexpectedEof);
        }
    }

    #[test]
    fn junk_and_oversized_frames_are_refused() {
        assert!(Frame::take(&mut b"Welcome to this host".to_vec()).unwrap_err().to_string().contains("unknown kind"));
        assert!(
            Frame::take(&mut vec![0xff, 0, 0, 0, FrameKind::Result as u8, 0, 0, 0, 1])
                .unwrap_err()
                .to_string()
                .contains("over the limit")
        );
    }
}
