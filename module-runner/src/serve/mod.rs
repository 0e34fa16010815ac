//! The runner's life: it answers requests on stdin and stdout until the stream closes, finishes those that it has
//! started, and exits.
//!
//! The thread that reads a request also runs it, and leaves the reading to an idle thread meanwhile.

mod batch_worker;
mod host_lock;
mod in_flight;
mod job;
mod login;
mod outcomes;
pub mod packs;
mod parcel;
mod relay;
mod wire;

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::process::exit;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use in_flight::{Handle, InFlight};
use login::LoginState;
use packs::WithPacks;
use protocol::{
    Answer, CHUNK_SIZE, EffectLog, Envelope, Frame, FrameKind, JsonMap, LOCK_SILENCE, ModuleRequest, Program, Reply,
    Request, Response, Unserved,
};
use relay::Relays;
use sdk::system::{Native, janitor};
use sdk::{Failure, Peer, execute, failure, prepare_process};
use serde::Serialize;
use wire::{FrameWriter, Standard};

use crate::crash;
use crate::read_only::observe;

const HEARTBEAT: Duration = Duration::from_secs(1);
/// How long the cancelled requests get to stop by themselves once the stream has closed.
const GRACE: Duration = Duration::from_secs(3);
/// A link can die without the host's noticing. The controller starts another runner if it comes back after all.
const LONGEST_IDLE: Duration = Duration::from_secs(600);
/// One that holds outcomes waits longer than it takes TCP to give up on a dead link, which is when it saves them.
const LONGEST_IDLE_WITH_OUTCOMES: Duration = Duration::from_secs(3600);
/// A task that is quicker than this cannot have used much memory.
const LONG_TASK: Duration = Duration::from_millis(20);
const TICK: Duration = Duration::from_millis(2);
const STACK_SIZE: usize = 8 << 20;

struct Server {
    input: Mutex<BufReader<Standard>>,
    output: FrameWriter,
    in_flight: Mutex<HashMap<u32, Handle>>,
    idle_threads: AtomicUsize,
    last_busy: Mutex<Instant>,
    is_closing: AtomicBool,
    relays: Relays,
    login: LoginState,
    /// Whether the login user's runner has started it.
    is_relayed: bool,
}

/// Does not return if the command line is one by which a controller or another runner starts a runner.
/// Call it before the process has threads.
pub fn serve_if_asked() {
    let arguments: Vec<String> = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into()).collect();
    let [flag, relay @ ..] = &arguments[..] else { return };
    if flag == launch::parcel::FLAG {
        exit(parcel::serve(relay));
    }
    if !["--serve", "--serve-uploaded"].contains(&flag.as_str()) {
        return;
    }
    let relays = Relays::new(flag == "--serve-uploaded");
    match relay.first().map(|name| relay::join(name)) {
        None => serve(relays, LoginState::now(), false),
        Some(Ok(())) => serve(relays, LoginState::default(), true),
        Some(Err(error)) => eprintln!("Could not reach the login user's runner: {error}"),
    }
    exit(1)
}

fn serve(relays: Relays, login: LoginState, is_relayed: bool) -> ! {
    prepare_process();
    outlive_hangups();
    crash::set_hook(drop);
    janitor::start::<job::AsyncJob>();
    let server: &Server = Box::leak(Box::new(Server {
        input: Mutex::new(BufReader::with_capacity(CHUNK_SIZE, Standard)),
        output: FrameWriter::default(),
        in_flight: Mutex::default(),
        idle_threads: AtomicUsize::new(0),
        last_busy: Mutex::new(Instant::now()),
        is_closing: AtomicBool::new(false),
        relays,
        login,
        is_relayed,
    }));
    crash::set_hook(|_| server.await_sound_tasks());
    // A request may be waiting already, and its answer must not overtake the greeting.
    let unread = lock(&server.input);
    if let Err(error) = server.add_thread() {
        eprintln!("Could not start a thread: {error}");
        exit(1);
    }
    let mut sent = server.output.send(FrameKind::Ready, protocol::VERSION, &[]);
    drop(unread);
    while sent.is_ok() {
        std::thread::sleep(HEARTBEAT);
        server.relays.tidy();
        foreign::end_idle_interpreters();
        // Nobody reads an idle runner's output.
        if !lock(&server.in_flight).is_empty() {
            sent = server.output.send(FrameKind::Heartbeat, 0, &[]);
        } else if server.has_idled_enough() {
            outcomes::forget();
            break;
        }
    }
    server.close()
}

/// A runner on a terminal gets SIGHUP when the link is lost. An ignored signal would be ignored by its commands too.
fn outlive_hangups() {
    extern "C" fn do_nothing(_: libc::c_int) {}
    // SAFETY: the handler does nothing.
    unsafe { libc::signal(libc::SIGHUP, do_nothing as extern "C" fn(libc::c_int) as libc::sighandler_t) };
}

/// glibc keeps what many small values took, and a runner stays on its host for the whole run.
fn release_memory_after(task_start: Instant) {
    if task_start.elapsed() > LONG_TASK {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it touches only memory that is free.
        unsafe {
            libc::malloc_trim(0)
        };
    }
}

fn run_module(request: &ModuleRequest, peer: &dyn Peer) -> Response {
    let response = execute(request, &Native, peer);
    Response { spares_logins: login::is_spared_by(&response.effects), ..response }
}

/// A `Reply` or a `Response` as JSON. One that does not fit a frame becomes a failure.
fn encode(message: &impl Serialize, from_failure: impl FnOnce(JsonMap) -> Vec<u8>) -> Vec<u8> {
    let json = serde_json::to_vec(message).unwrap_or_default();
    if json.len() <= protocol::MAX_PAYLOAD {
        return json;
    }
    let failure = failure!("The task's result is over the limit of {} MiB.", protocol::MAX_PAYLOAD >> 20);
    from_failure(failure.hint("Send large output to a file, and use fetch.").into_result())
}

/// Stands for a response that was too large to send, and whose effects went with it.
fn with_unknown_effects(result: JsonMap) -> Response {
    Response { effects: EffectLog::unknown("ran a module whose result was too large"), ..result.into() }
}

fn encode_response(response: &Response) -> Vec<u8> {
    encode(response, |result| encode_response(&with_unknown_effects(result)))
}

fn encode_reply(answer: &Answer, micros: u64) -> Vec<u8> {
    encode(&Reply { answer, micros }, |result| match answer {
        Answer::Observed(_) => encode_reply(&Answer::Observed(None), micros),
        _ => encode_reply(&Answer::Response(with_unknown_effects(result)), micros),
    })
}

fn refusal(failure: Failure) -> Vec<u8> {
    encode_reply(&Answer::Response(failure.into_result().into()), 0)
}

/// None of these locks guards anything that a panic could leave half-made.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    fn add_thread(&'static self) -> io::Result<()> {
        self.idle_threads.fetch_add(1, Ordering::SeqCst);
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn(|| self.work());
        thread.map(drop).inspect_err(|_| _ = self.idle_threads.fetch_sub(1, Ordering::SeqCst))
    }

    fn has_idled_enough(&self) -> bool {
        let idle = lock(&self.last_busy).elapsed();
        if host_lock::is_held() {
            return idle > LOCK_SILENCE;
        }
        idle > LONGEST_IDLE && (idle > LONGEST_IDLE_WITH_OUTCOMES || !outcomes::holds_any())
    }

    fn work(&'static self) {
        loop {
            let mut input = lock(&self.input);
            let Ok(Some(task)) = self.next_request(&mut input) else { self.close() };
            drop(input);
            let started = Instant::now();
            let successor =
                if self.idle_threads.fetch_sub(1, Ordering::SeqCst) == 1 { self.add_thread() } else { Ok(()) };
            let answer = match (&task.envelope, successor) {
                (_, Err(error)) => Ok(refusal(failure!("The runner could not start a thread: {error}"))),
                (Err(error), _) => Ok(refusal(failure!("The runner could not read the request: {error}"))),
                (Ok(envelope), _) => self.answer(envelope, &task),
            };
            let (id, signals) = (task.id, task.signals.clone());
            drop(task);
            self.idle_threads.fetch_add(1, Ordering::SeqCst);
            _ = match answer {
                Ok(result) => self.output.send(FrameKind::Result, id, &result),
                Err(reason) => {
                    self.output.send(FrameKind::Unserved, id, &serde_json::to_vec(&reason).unwrap_or_default())
                }
            };
            *lock(&self.last_busy) = Instant::now();
            // The next item of a batch has the same id, and may be here already.
            lock(&self.in_flight).retain(|_, handle| !Arc::ptr_eq(&handle.signals, &signals));
            release_memory_after(started);
        }
    }

    /// The `Reply` as JSON.
    fn answer(&self, envelope: &Envelope, task: &InFlight) -> Result<Vec<u8>, Unserved> {
        if !host_lock::is_held() && self.login.has_changed() {
            return Err(Unserved::StaleLogin);
        }
        outcomes::receive(&task.receipts);
        match (&envelope.request, envelope.request.modules().next()) {
            (Request::Batch(_), _) | (_, None) => self.carry_out(envelope, task),
            (_, Some(only)) => task.with_receipt(0, &only.module, || self.carry_out(envelope, task)),
        }
    }

    fn carry_out(&self, envelope: &Envelope, task: &InFlight) -> Result<Vec<u8>, Unserved> {
        let peer = WithPacks::offered_in(envelope, task);
        let (answer, micros) = match (&envelope.request, &envelope.relay) {
            (Request::Batch(batch), _) => {
                let serve = || batch_worker::serve(batch, envelope, task, &self.relays, &self.login);
                packs::unpack_beside(envelope, task, serve)?;
                (Answer::EndOfBatch, 0)
            }
            (request, Some(relay)) => {
                let mut runner = self.relays.lend(relay, None, task)?;
                let reply = runner.serve(request.clone(), &peer, task, task);
                self.relays.take_back(runner);
                return reply;
            }
            (Request::Module(module), None) => task.timed(|| Answer::Response(run_module(module, &peer))),
            (Request::Observe(module), None) => task.timed(|| Answer::Observed(observe(module, &Native))),
            (Request::Program(module, program), None) => {
                task.timed(|| Answer::Response(self.run_program(module, program, task)))
            }
            (Request::Job(request), None) => task.timed(|| Answer::Response(job::start(request, &peer))),
            (Request::Lock(holder), None) => {
                (host_lock::take(holder).unwrap_or_else(|failure| Answer::Response(failure.into_result().into())), 0)
            }
            (Request::Ping, None) => (Answer::Response(Response::default()), 0),
        };
        if self.is_relayed {
            foreign::bytecode::take_new().iter().for_each(|code| _ = task.send(FrameKind::Bytecode, code));
        }
        Ok(encode_reply(&answer, micros))
    }

    fn run_program(&self, module: &ModuleRequest, program: &Program, task: &InFlight) -> Response {
        let started = SystemTime::now();
        let mut response = foreign::execute(module, program, &Native, task);
        // Looking takes a tenth of a task's time, and pays only where a become runner could then be kept.
        let may_keep_runner = self.is_relayed || self.relays.has_idle_runner();
        response.spares_logins &= may_keep_runner && !login::have_settings_changed_since(started);
        response
    }

    /// Reads up to the next request, and passes on the frames for those in flight. `None` means that it is over.
    fn next_request(&self, input: &mut BufReader<Standard>) -> io::Result<Option<InFlight<'_>>> {
        while let Some(frame) = Frame::read(input)? {
            match frame.kind {
                FrameKind::Request => {
                    let (task, handle) = InFlight::read(frame, input, &self.output)?;
                    let mut in_flight = lock(&self.in_flight);
                    if self.is_closing.load(Ordering::SeqCst) {
                        return Ok(None);
                    }
                    in_flight.insert(task.id, handle);
                    return Ok(Some(task));
                }
                FrameKind::Data | FrameKind::Cancel | FrameKind::WindDown => {
                    // The request is no longer in flight if it was answered while this frame was on its way.
                    let handle = lock(&self.in_flight).get(&frame.id).cloned();
                    if let Some(handle) = handle {
                        handle.accept(frame);
                    }
                }
                FrameKind::Heartbeat => *lock(&self.last_busy) = Instant::now(),
                FrameKind::Bytecode => foreign::bytecode::restore(&frame.payload),
                FrameKind::Syslog => sdk::syslog::send(&serde_json::from_slice(&frame.payload)?),
                FrameKind::Quit => {
                    outcomes::forget();
                    break;
                }
                _ => break,
            }
        }
        Ok(None)
    }

    /// For a thread that has crashed: the tasks that others have delegated to this host go on to their end.
    fn await_sound_tasks(&self) {
        let is_busy = || self.in_flight.try_lock().map(|tasks| tasks.len() > sdk::crashes());
        // This thread may be the one that holds the lock.
        while (0..1000).find_map(|_| is_busy().inspect_err(|_| std::thread::sleep(TICK)).ok()) == Some(true) {
            std::thread::sleep(TICK);
        }
    }

    fn close(&self) -> ! {
        if self.is_closing.swap(true, Ordering::SeqCst) {
            loop {
                std::thread::park();
            }
        }
        for handle in lock(&self.in_flight).values() {
            handle.lose_controller();
        }
        let start = Instant::now();
        let is_awaited = |handle: &Handle| !handle.signals.cancel.load(Ordering::Relaxed) || start.elapsed() < GRACE;
        while lock(&self.in_flight).values().any(is_awaited) {
            std::thread::sleep(start.elapsed().clamp(Duration::from_micros(50), Duration::from_millis(50)));
        }
        outcomes::save();
        self.relays.end_all_runners();
        foreign::end_all();
        packs::end_all();
        janitor::finish();
        exit(0)
    }
}
