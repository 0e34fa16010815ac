//! Serves one [`Parcel`]: starts an ordinary runner, and stands in for the controller until it has answered.

use std::fs::{self, File};
use std::io::{self, BufRead, Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::time::{Duration, Instant};

use launch::parcel::{Parcel, REQUEST_ID};
use protocol::{Attachment, CHUNK_SIZE, Envelope, Frame, FrameKind, Layer};
use sdk::describe_io_error;
use sdk::system::exit_code;
use sdk::system::is_readable;

use super::wire::Standard;

/// File content beyond this goes back as a file, and not in the command's output.
const LARGEST_PRINTED: u64 = 512 << 10;
/// How soon the time limit is noticed.
const TICK: Duration = Duration::from_millis(50);

/// Returns the exit status.
pub fn serve(arguments: &[String]) -> i32 {
    let served = Parcel::from_arguments(arguments).ok_or(io::ErrorKind::InvalidInput.into()).and_then(|it| run(&it));
    served.unwrap_or_else(|error| {
        eprintln!("Could not serve the request: {}", describe_io_error(&error));
        1
    })
}

fn run(parcel: &Parcel) -> io::Result<i32> {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    let bodies = take_file(&program.with_file_name(parcel.bodies_file())).ok();
    let mut line = Vec::new();
    match parcel.key {
        Some(_) => take_file(&program.with_file_name(&parcel.name))?.read_to_end(&mut line)?,
        // Not every connection ends the input.
        None => io::BufReader::new(Standard).read_until(b'\n', &mut line)?,
    };
    let frames = parcel.unpack(&line)?;
    let request = Frame::read(&mut &frames[..])?.ok_or(io::ErrorKind::UnexpectedEof)?;
    let envelope: Envelope = serde_json::from_slice(&request.payload)?;

    let mut child = Command::new(&program).arg("--serve").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let mut attachments: Vec<Attachment> = envelope.request.attachments().cloned().collect();
    let layers = attachments.split_off(attachments.len().saturating_sub(envelope.request.layer_count()));
    let packs = envelope.packs.iter().map(|offer| offer.pack.program());
    let placed = layers.iter().map(|layer| Layer::file_name(&layer.sha1)).chain(packs);
    let mut conversation = Conversation {
        parcel,
        input,
        attachments,
        placed: placed.map(|name| program.with_file_name(name)).collect(),
        bodies,
        answer: Vec::new(),
        fetched: 0,
        overflow: (program.with_file_name(parcel.fetched_file()), None),
    };
    let outcome = conversation.follow(&frames, &mut OwnedFd::from(output).into());
    drop(conversation.input);
    let status = exit_code(child.wait()?);
    match outcome {
        Ok(()) => Standard.write_all(parcel.print_answer(&conversation.answer).as_bytes()).map(|()| 0),
        Err(_) if status != 0 => Ok(status),
        Err(error) => Err(error),
    }
}

/// Opens a file and removes its name, so that it goes however this process ends.
fn take_file(path: &Path) -> io::Result<File> {
    File::open(path).inspect(|_| _ = fs::remove_file(path))
}

struct Conversation<'a> {
    parcel: &'a Parcel,
    input: ChildStdin,
    attachments: Vec<Attachment>,
    /// Those that are not inline.
    bodies: Option<File>,
    /// What is asked for by the numbers after those: the layers of a lent Python and the packs, which lie beside the runner.
    placed: Vec<PathBuf>,
    /// The frames for the controller.
    answer: Vec<u8>,
    fetched: u64,
    /// Where the rest of a large file goes.
    overflow: (PathBuf, Option<File>),
}

impl Conversation<'_> {
    fn follow(&mut self, request: &[u8], output: &mut File) -> io::Result<()> {
        self.input.write_all(request)?;
        let mut deadline = self.parcel.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        loop {
            if deadline.take_if(|deadline| Instant::now() >= *deadline).is_some() {
                self.send(FrameKind::Cancel, &[])?;
            }
            if !is_readable([&*output], TICK) {
                continue;
            }
            let frame = Frame::read(output)?.ok_or(io::ErrorKind::UnexpectedEof)?;
            match frame.kind {
                FrameKind::Heartbeat => {}
                FrameKind::Want => self.send_bodies(&serde_json::from_slice::<Vec<usize>>(&frame.payload)?)?,
                FrameKind::Data => self.keep_data(&frame.payload)?,
                kind => Frame::encode(&mut self.answer, kind, frame.id, &frame.payload)?,
            }
            if matches!(frame.kind, FrameKind::Result | FrameKind::Unserved) {
                return Ok(());
            }
        }
    }

    fn send(&mut self, kind: FrameKind, payload: &[u8]) -> io::Result<()> {
        let mut frame = Vec::new();
        Frame::encode(&mut frame, kind, REQUEST_ID, payload)?;
        self.input.write_all(&frame)
    }

    fn send_bodies(&mut self, wanted: &[usize]) -> io::Result<()> {
        let mut ends = Vec::with_capacity(self.attachments.len());
        for attachment in &self.attachments {
            ends.push(ends.last().unwrap_or(&0) + if attachment.inline { 0 } else { attachment.size });
        }
        for &index in wanted {
            if let Some(file) = index.checked_sub(self.attachments.len()).and_then(|index| self.placed.get(index)) {
                fs::read(file)?.chunks(CHUNK_SIZE).try_for_each(|chunk| self.send(FrameKind::Data, chunk))?;
                continue;
            }
            let mut bodies = self.bodies.as_ref().ok_or(io::ErrorKind::NotFound)?.try_clone()?;
            let mut left = self.attachments.get(index).ok_or(io::ErrorKind::InvalidInput)?.size;
            bodies.seek(SeekFrom::Start(ends[index].saturating_sub(left)))?;
            while left > 0 {
                let mut chunk = vec![0; left.min(CHUNK_SIZE as u64) as usize];
                bodies.read_exact(&mut chunk)?;
                self.send(FrameKind::Data, &chunk)?;
                left -= chunk.len() as u64;
            }
        }
        Ok(())
    }

    fn keep_data(&mut self, chunk: &[u8]) -> io::Result<()> {
        // One chunk beyond the limit is kept, by which the controller knows.
        if self.fetched > self.parcel.fetch_limit || chunk.is_empty() {
            return Ok(());
        }
        self.fetched += chunk.len() as u64;
        if self.fetched <= LARGEST_PRINTED {
            return Frame::encode(&mut self.answer, FrameKind::Data, REQUEST_ID, chunk);
        }
        let (path, file) = &mut self.overflow;
        match file {
            Some(file) => file.write_all(chunk),
            None => {
                Frame::encode(&mut self.answer, FrameKind::Data, REQUEST_ID, &[])?;
                file.insert(File::options().write(true).create_new(true).mode(0o600).open(path)?).write_all(chunk)
            }
        }
    }
}
