//! The runner's life: it answers requests on stdin and stdout until the stream closes.
//!
//! The thread that reads a request also runs it, and leaves the reading to an idle thread meanwhile.

pub mod janitor;
pub mod job;
mod task;
mod wire;

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::process::exit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::{CHUNK_SIZE, Frame, JsonMap, Kind};
use task::{Remote, Task};
use wire::{Output, Standard};

use crate::system::Native;
use crate::{execute, failure, prepare_process};

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long the requests in flight get to stop by themselves once the stream has closed.
const GRACE: Duration = Duration::from_secs(3);
const STACK_SIZE: usize = 8 << 20;

struct Server {
    input: Mutex<BufReader<Standard>>,
    output: Output,
    in_flight: Mutex<HashMap<u32, Remote>>,
    idle_threads: AtomicUsize,
    is_closing: AtomicBool,
}

/// Call it before the process has threads.
pub fn serve() -> ! {
    prepare_process();
    // A crash becomes the task's result. On a terminal, printing it would corrupt the stream.
    std::panic::set_hook(Box::new(|_| {}));
    janitor::start();
    let server: &Server = Box::leak(Box::new(Server {
        input: Mutex::new(BufReader::with_capacity(CHUNK_SIZE, Standard)),
        output: Output::default(),
        in_flight: Mutex::default(),
        idle_threads: AtomicUsize::new(0),
        is_closing: AtomicBool::new(false),
    }));
    if let Err(error) = server.add_thread() {
        eprintln!("Could not start a thread: {error}");
        exit(1);
    }
    let mut sent = server.output.send(Kind::Ready, protocol::VERSION, &[]);
    while sent.is_ok() {
        std::thread::sleep(HEARTBEAT);
        // Nobody reads an idle runner's output.
        if !lock(&server.in_flight).is_empty() {
            sent = server.output.send(Kind::Heartbeat, 0, &[]);
        }
    }
    server.close()
}

/// Modules run under `catch_unwind`, and none of these locks guards anything that a panic could leave half-made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    fn add_thread(&'static self) -> io::Result<()> {
        self.idle_threads.fetch_add(1, Ordering::SeqCst);
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(|| self.work());
        thread.map(drop).inspect_err(|_| _ = self.idle_threads.fetch_sub(1, Ordering::SeqCst))
    }

    fn work(&'static self) {
        loop {
            let mut input = lock(&self.input);
            let Ok(Some(task)) = self.next_task(&mut input) else { self.close() };
            drop(input);
            let successor =
                if self.idle_threads.fetch_sub(1, Ordering::SeqCst) == 1 { self.add_thread() } else { Ok(()) };
            let started = Instant::now();
            let mut result = match (&task.request, successor) {
                (_, Err(error)) => failure!("The runner could not start a thread: {error}").into_result(),
                (Err(error), _) => failure!("The runner could not read the request: {error}").into_result(),
                (Ok(request), _) if request.internal.contains_key("async") => job::start(request),
                (Ok(request), _) => execute(request, &Native, &task),
            };
            let micros =
                (started.elapsed().as_micros() as u64).saturating_sub(task.link_micros.load(Ordering::Relaxed));
            result.insert(protocol::MICROS_KEY.into(), micros.into());
            let id = task.id;
            drop(task);
            self.idle_threads.fetch_add(1, Ordering::SeqCst);
            _ = self.answer(id, &result);
            lock(&self.in_flight).remove(&id);
        }
    }

    fn answer(&self, id: u32, result: &JsonMap) -> io::Result<()> {
        let mut json = serde_json::to_vec(result)?;
        if json.len() > protocol::MAX_PAYLOAD {
            let failure = failure!("The task's result is over the limit of {} MiB.", protocol::MAX_PAYLOAD >> 20);
            json = serde_json::to_vec(&failure.hint("Send large output to a file, and use fetch.").into_result())?;
        }
        self.output.send(Kind::Result, id, &json)
    }

    /// Reads up to the next request, and passes on the frames for those in flight. `None` means that it is over.
    fn next_task(&self, input: &mut BufReader<Standard>) -> io::Result<Option<Task<'_>>> {
        while let Some(frame) = Frame::read(input)? {
            match frame.kind {
                Kind::Request => {
                    let (task, remote) = Task::read(frame, input, &self.output)?;
                    let mut in_flight = lock(&self.in_flight);
                    return Ok((!self.is_closing.load(Ordering::SeqCst)).then(|| {
                        in_flight.insert(task.id, remote);
                        task
                    }));
                }
                Kind::Data | Kind::Cancel => {
                    let remote = lock(&self.in_flight).get(&frame.id).cloned();
                    match remote {
                        Some(remote) if frame.kind == Kind::Data => remote.feed(frame.payload),
                        Some(remote) => remote.cancel(),
                        // It was answered while this frame was on its way.
                        None => {}
                    }
                }
                _ => break,
            }
        }
        Ok(None)
    }

    fn close(&self) -> ! {
        if self.is_closing.swap(true, Ordering::SeqCst) {
            loop {
                std::thread::park();
            }
        }
        lock(&self.in_flight).values().for_each(Remote::cancel);
        let start = Instant::now();
        while !lock(&self.in_flight).is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(1));
        }
        janitor::finish();
        exit(0)
    }
}
