//! The controller as a module sees it when that module runs in the controller.

use std::io::{self, Read};
use std::sync::mpsc::{self, SyncSender};

use protocol::{CHUNK_SIZE, EffectLog, Response};
use sdk::Peer;

use crate::connection::Stop;
use crate::session::call::{Body, Sinks};

enum ModuleChunk {
    Data(Vec<u8>),
    Output(bool, Vec<u8>),
}

pub struct DirectPeer<'a> {
    bodies: &'a [Body],
    stop: Stop<'a>,
    events: SyncSender<ModuleChunk>,
}

impl DirectPeer<'_> {
    /// Runs `module` on a thread of its own, since the call's sinks must stay on this one.
    pub(in crate::session) fn serve(
        bodies: &[Body],
        sinks: &mut Sinks,
        stop: Stop,
        module: impl FnOnce(&dyn Peer) -> Response + Send,
    ) -> Response {
        let (events, received) = mpsc::sync_channel(4);
        let peer = DirectPeer { bodies, stop, events };
        let (on_data, on_output) = (&mut sinks.data, sinks.output);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, move || module(&peer))?;
            let relayed = received.into_iter().try_for_each(|event| match event {
                ModuleChunk::Data(chunk) => on_data.as_mut().map_or(Ok(()), |sink| sink(&chunk)),
                ModuleChunk::Output(is_stderr, chunk) => {
                    if let Some(sink) = on_output {
                        sink(is_stderr, &chunk);
                    }
                    Ok(())
                }
            });
            let result = thread.join().map_err(|_| io::Error::other("the module crashed"));
            relayed.and(result)
        })
        .unwrap_or_else(|error| Response {
            effects: EffectLog::unknown("ran a module whose response was lost"),
            ..sdk::Failure::new(pycompat::describe_io_error(&error)).into_result().into()
        })
    }
}

impl Peer for DirectPeer<'_> {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        for &index in attachments {
            let mut body = self.bodies.get(index).ok_or(io::ErrorKind::InvalidInput)?.open()?;
            let mut chunk = Vec::new();
            while body.by_ref().take(CHUNK_SIZE as u64).read_to_end(&mut chunk)? > 0 {
                sink(index, &chunk)?;
                chunk.clear();
            }
        }
        Ok(())
    }

    fn send_data(&self, chunk: &[u8]) -> io::Result<()> {
        self.events.send(ModuleChunk::Data(chunk.into())).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn output(&self, stderr: bool, chunk: &[u8]) {
        _ = self.events.send(ModuleChunk::Output(stderr, chunk.into()));
    }

    fn cancelled(&self) -> bool {
        self.stop.check().is_err()
    }
}
