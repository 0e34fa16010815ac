//! A pack's life: it runs one module after another for the runner that started it, and exits when that has gone.
//!
//! Its frames are a runner's, except that a result is a bare `Response`. The runner sends the heartbeats.

use std::io::{self, BufReader};
use std::path::PathBuf;
use std::process::{ExitCode, exit};
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use protocol::{CHUNK_SIZE, Frame, FrameKind, Pack, Response};
use sdk::standalone::refuse;
use sdk::system::{Native, janitor};
use sdk::{Module, execute, execute_helper, failure, prepare_process, registry};
use serde::{Deserialize, Serialize};

use super::{FLAG, REQUEST_ID, WithPacks};
use crate::serve::in_flight::{Handle, InFlight};
use crate::serve::wire::{FrameWriter, Standard};
use crate::serve::{GRACE, STACK_SIZE, encode_response, outlive_hangups, release_memory_after};

/// Async jobs are the runner's, which starts a pack from within the job.
#[derive(Serialize, Deserialize)]
struct NoJob;

impl janitor::Job for NoJob {
    fn run(&self) -> ! {
        exit(1)
    }

    fn report_unstarted(&self, _: &io::Error) {}

    fn needed_folder(&self) -> Option<PathBuf> {
        None
    }
}

/// All that a pack's `main` has to call.
pub fn main(pack: Pack, modules: &'static [Module]) -> ExitCode {
    if std::env::args_os().nth(1).is_none_or(|flag| flag != FLAG) {
        return refuse(&format!("{} is started by errand-runner, and does not work alone.", pack.program()));
    }
    registry::install(modules);
    prepare_process();
    outlive_hangups();
    crate::crash::set_hook(drop);
    // Started from memory, it would show in a process list under the number of a descriptor.
    _ = std::fs::write("/proc/self/comm", "errand-pack");
    janitor::start::<NoJob>();
    let output: &FrameWriter = Box::leak(Box::default());
    let (sender, tasks) = mpsc::channel();
    let work = move || {
        for task in tasks {
            let started = Instant::now();
            let response = encode_response(&answer(&task, pack));
            drop(task);
            _ = output.send(FrameKind::Result, REQUEST_ID, &response);
            release_memory_after(started);
        }
        leave()
    };
    let worker = match std::thread::Builder::new().stack_size(STACK_SIZE).spawn(work) {
        Ok(worker) => worker,
        Err(error) => return refuse(&format!("Could not start a thread: {error}")),
    };
    _ = output.send(FrameKind::Ready, protocol::VERSION, pack.name().as_bytes());
    let last = read_frames(sender, output);
    // A module that has begun goes on to its end, unless it was cancelled. The worker then ends the process.
    last.iter().for_each(Handle::lose_controller);
    let is_cancelled = last.is_some_and(|handle| handle.signals.cancel.load(Ordering::Relaxed));
    if is_cancelled {
        std::thread::sleep(GRACE);
    } else {
        _ = worker.join();
    }
    leave()
}

fn leave() -> ! {
    super::end_all();
    janitor::finish();
    exit(0)
}

/// Returns when the runner has gone or says so, with the hold on the last request.
fn read_frames(tasks: Sender<InFlight<'static>>, output: &'static FrameWriter) -> Option<Handle> {
    let (mut input, mut last) = (BufReader::with_capacity(CHUNK_SIZE, Standard), None);
    while let Ok(Some(frame)) = Frame::read(&mut input) {
        match (frame.kind, &last) {
            (FrameKind::Request, _) => {
                let Ok((task, handle)) = InFlight::read(frame, &mut input, output) else { break };
                last = Some(handle);
                _ = tasks.send(task);
            }
            (FrameKind::Data | FrameKind::Cancel, Some(handle)) => handle.accept(frame),
            _ => break,
        }
    }
    last
}

fn answer(task: &InFlight, pack: Pack) -> Response {
    let request = task.envelope.as_ref().ok().and_then(|envelope| Some((envelope, envelope.request.modules().next()?)));
    let Some((envelope, request)) = request else {
        return failure!("The {} pack could not read the request.", pack.name()).into_result().into();
    };
    let peer = WithPacks::offered_in(envelope, task);
    match registry::find_helper(&request.module) {
        Some(helper) => execute_helper(helper, request, &Native, &peer),
        None => execute(request, &Native, &peer),
    }
}
