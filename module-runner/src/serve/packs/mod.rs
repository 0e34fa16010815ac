//! Modules that are in a pack, and not in the runner.
//!
//! A pack is a static program that speaks the runner's frames. A request offers the packs that it may need, each with
//! its hash. When a module does need one, the runner asks for it as for an attachment and keeps it (`store.rs`), starts
//! it (`executable.rs`), and plays the controller to it (`process.rs`). The pack's own side is in `program.rs`.
//!
//! Whoever sent the request supplies the pack: the controller, the login user's runner, or the runner above a pack that
//! needs another. So it crosses the network once, however many users run it.

mod carried;
mod executable;
mod process;
mod program;
mod store;

use std::io;
use std::sync::Arc;

pub(super) use carried::Carried;
pub use carried::execute_alone;
pub(super) use process::end_all;
pub use program::main;
use protocol::{CHUNK_SIZE, Envelope, ModuleRequest, Pack, PackOffer, Request, Response};
use sdk::{Failure, Peer, Result, describe_io_error, failure};
pub(super) use store::remember_runner;

const FLAG: &str = "--serve-pack";
/// A pack has one request at a time, so all its frames bear this.
const REQUEST_ID: u32 = 1;

/// A request's peer, with the packs that it offers.
pub(super) struct WithPacks<'a> {
    peer: &'a dyn Peer,
    offers: &'a [PackOffer],
    /// The number under which the first offer is asked for.
    first_index: usize,
}

impl<'a> WithPacks<'a> {
    pub fn offered_in(envelope: &'a Envelope, peer: &'a dyn Peer) -> Self {
        Self { peer, offers: &envelope.packs, first_index: envelope.request.attachments().count() }
    }

    /// The executable of the offer at `position`.
    fn obtain(&self, position: usize) -> io::Result<Arc<[u8]>> {
        let offer = self.offers.get(position).ok_or(io::ErrorKind::InvalidInput)?;
        store::obtain(offer, self.first_index + position, self.peer)
    }

    fn position(&self, pack: Pack) -> Result<usize> {
        self.offers.iter().position(|offer| offer.pack == pack).ok_or_else(|| {
            failure!("This task needs the program {}, which did not come with errand's runner.", pack.program()).hint(
                "Keep each errand-pack-NAME-ARCH beside errand-runner-ARCH. scripts/build-runners makes them all.",
            )
        })
    }

    /// The request for another process on this host. Bodies and packs go on only if they are wanted.
    pub fn envelope_to_hand_on(&self, mut request: Request) -> Envelope {
        request.attachments_mut().for_each(|attachment| attachment.inline = false);
        Envelope { packs: self.offers.iter().map(PackOffer::handed_on).collect(), ..request.into() }
    }

    /// Answers a `Want` frame of the process that got `envelope`. `files` has its attachments.
    pub fn hand_on(
        &self,
        envelope: &Envelope,
        wanted: &[usize],
        files: &dyn Peer,
        send: &mut dyn FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut send = |body: &[u8]| body.chunks(CHUNK_SIZE).try_for_each(&mut *send);
        // A pack is always asked for alone.
        let Some(position) = wanted.first().and_then(|it| it.checked_sub(envelope.request.attachments().count()))
        else {
            return files.receive(wanted, &mut |_, body| send(body));
        };
        match self.obtain(position) {
            // No frame refuses a `Want`. These fail the other side's own check, and so the task says what is wrong.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                send(&vec![0; self.offers[position].size as usize])
            }
            executable => send(&executable?),
        }
    }
}

/// Does `work`, and meanwhile unpacks the packs that came along for the later modules of a batch.
pub(super) fn unpack_beside<T>(envelope: &Envelope, peer: &dyn Peer, work: impl FnOnce() -> T) -> T {
    let inline = || envelope.packs.iter().enumerate().filter(|(_, offer)| offer.inline).map(|(position, _)| position);
    // The module that needs a pack tries again, and reports what is wrong.
    let unpack = || inline().for_each(|position| _ = WithPacks::offered_in(envelope, peer).obtain(position));
    std::thread::scope(|scope| {
        if inline().next().is_some() {
            _ = std::thread::Builder::new().spawn_scoped(scope, unpack);
        }
        work()
    })
}

fn unavailable(pack: Pack, error: &io::Error) -> Failure {
    failure!("Could not get errand's {} pack: {}", pack.name(), describe_io_error(error))
}

impl Peer for WithPacks<'_> {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        self.peer.receive(attachments, sink)
    }

    fn send_data(&self, chunk: &[u8]) -> io::Result<()> {
        self.peer.send_data(chunk)
    }

    fn output(&self, stderr: bool, chunk: &[u8]) {
        self.peer.output(stderr, chunk);
    }

    fn cancelled(&self) -> bool {
        self.peer.cancelled()
    }

    fn can_receive(&self) -> bool {
        self.peer.can_receive()
    }

    fn run_in_pack(&self, pack: Pack, request: &ModuleRequest, peer: &dyn Peer) -> Option<Response> {
        Some(process::run(pack, request, self, peer).unwrap_or_else(|failure| failure.into_result().into()))
    }
}
