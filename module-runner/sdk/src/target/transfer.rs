//! File bodies between the controller and the host.

use std::io::{self, Write};

use protocol::Attachment;

use super::Target;
use super::digest::{Algorithm, Hasher};
use crate::{Context, Failure, Peer, Result, failure};

/// Takes bodies one after another. A body counts only once `end` is called, which is after its checksum has held.
pub trait Receiver<'a> {
    fn begin(&mut self, target: &mut Target<'a>, attachment: usize) -> Result<()>;
    fn write(&mut self, chunk: &[u8]) -> Result<()>;
    fn end(&mut self, target: &mut Target<'a>, attachment: usize) -> Result<()>;
}

fn verify(hasher: Hasher, attachment: &Attachment) -> Result<()> {
    if hasher.finish() == attachment.sha1 {
        return Ok(());
    }
    Err(Failure::new("Copied file does not match the expected checksum. Transfer failed.")
        .hint("Nothing was written. The source may have changed while it was being sent."))
}

impl<'a> Target<'a> {
    pub fn attachment(&self, index: usize) -> Result<&'a Attachment> {
        self.request.attachments.get(index).ok_or_else(|| failure!("The request has no attachment {index}."))
    }

    /// Fetches one body from the controller.
    pub fn receive(&self, index: usize, sink: &mut dyn Write) -> Result<()> {
        let (attachment, mut hasher) = (self.attachment(index)?, Hasher::new(Algorithm::Sha1));
        let mut take = |_, chunk: &[u8]| {
            hasher.update(chunk);
            sink.write_all(chunk)
        };
        self.peer.receive(&[index], &mut take).context("Could not store the file from the controller")?;
        verify(hasher, attachment)
    }

    /// Fetches many bodies in one round trip.
    pub fn receive_all(&mut self, indices: &[usize], receiver: &mut dyn Receiver<'a>) -> Result<()> {
        let mut wanted = Vec::new();
        for &index in indices {
            // An empty body has no chunk to announce it.
            if self.attachment(index)?.size == 0 {
                receiver.begin(self, index).and_then(|()| receiver.end(self, index))?;
            } else {
                wanted.push(index);
            }
        }
        if wanted.is_empty() {
            return Ok(());
        }
        let (peer, mut current, mut completed, mut failure) = (self.peer, None, 0, None);
        let mut take = |index, chunk: &[u8]| -> Result<()> {
            let attachment = self.attachment(index)?;
            let (mut hasher, size) = match current.take() {
                Some(progress) => progress,
                None => receiver.begin(self, index).map(|()| (Hasher::new(Algorithm::Sha1), 0))?,
            };
            hasher.update(chunk);
            receiver.write(chunk)?;
            let size = size + chunk.len() as u64;
            if size < attachment.size {
                current = Some((hasher, size));
                return Ok(());
            }
            verify(hasher, attachment)?;
            completed += 1;
            receiver.end(self, index)
        };
        let received = peer.receive(&wanted, &mut |index, chunk| {
            if chunk.is_empty() {
                return Ok(());
            }
            take(index, chunk).map_err(|cause| io::Error::other(failure.insert(cause).message()))
        });
        failure.map_or(Ok(()), Err)?;
        received.context("Could not get the files from the controller")?;
        if completed == wanted.len() { Ok(()) } else { Err(failure!("The controller sent only some of the files.")) }
    }

    /// Gives the SHA-1 of what was sent.
    pub fn send_file(&self, path: &str) -> Result<String> {
        let mut sender = Sender(self.peer, Hasher::new(Algorithm::Sha1));
        self.try_read_into(path, &mut sender).map_err(|error| Failure::io("send", path, &error))?;
        Ok(sender.1.finish())
    }
}

struct Sender<'a>(&'a dyn Peer, Hasher);

impl Write for Sender<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(protocol::CHUNK_SIZE)];
        self.0.send_data(chunk)?;
        self.1.write(chunk)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
