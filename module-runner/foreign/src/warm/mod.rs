//! Keeps Python warm, so that a task costs a fork and not a start.
//!
//! One interpreter, the base, imports what every module needs. For each module it forks a server, which imports what that
//! module's first lines do, and forks again for each task. A task's arguments reach only its own fork. Before a server is
//! used, the files that it has read are looked at, and if any has changed it is replaced. So a task sees what a fresh
//! process would. All of them end with their runner.

mod server;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use protocol::PythonModule;
use sdk::Peer;
use sdk::prelude::*;
use sdk::target::os_path;
pub use server::Server;

use super::files::Files;
use super::launcher::ESSENTIALS;
use super::stamps::Stamps;

const MOST_KEPT: usize = 12;
/// An interpreter takes memory, and keeps the file system that it came from busy.
const LONGEST_IDLE: Duration = Duration::from_secs(30);
/// How the names of the variables begin that Python, the C library or `module_utils` read when they start.
const READ_AT_START: &str =
    "PYTHON __PYVENV LD_ GLIBC_ MALLOC_ LANG LC_ LOCPATH GCONV_ TZ HOME PATH OPENSSL_ SSL_ ANSIBLE_ _ANSIBLE_";

pub enum Warmth {
    Warm(Arc<Server>),
    /// The module has to run in a process of its own.
    Cold,
    /// This Python cannot import `module_utils`, as when it is too old or lacks part of its library.
    Unfit,
}

impl Warmth {
    pub fn into_server(self) -> Option<Arc<Server>> {
        if let Self::Warm(server) = self { Some(server) } else { None }
    }
}

struct Entry {
    /// All that it was started with.
    key: String,
    /// `None` for a Python that is unfit.
    server: Option<Arc<Server>>,
    read_files: Arc<Stamps>,
    last_used: Instant,
}

/// The one that was used last comes last.
static ENTRIES: Mutex<Vec<Entry>> = Mutex::new(Vec::new());

fn entries() -> MutexGuard<'static, Vec<Entry>> {
    ENTRIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether these words start Python itself. A script in its place may choose anew each time, or lead to another machine.
pub fn is_plain_python(words: &[String], target: &Target) -> bool {
    program_in(words, target).is_some_and(|path| {
        let mut start = [0; 4];
        let is_read =
            std::fs::File::open(os_path(&path)).and_then(|mut it| std::io::Read::read_exact(&mut it, &mut start));
        is_read.is_ok() && start == *b"\x7fELF" && basename(&target.real_path(&path)).contains("python")
    })
}

fn program_in(words: &[String], target: &Target) -> Option<String> {
    let name = words.iter().find(|word| basename(word) != "env")?;
    if name.contains('/') { Some(target.absolute(name)) } else { target.find_program(name) }
}

/// Two tasks at once may each start one. That way neither waits for an import that hangs in the other.
pub fn server_for(
    words: &[String],
    module: &PythonModule,
    files: &Files,
    target: &Target,
    peer: &dyn Peer,
) -> Result<Warmth> {
    let environment: Vec<_> = target.added_environment().collect();
    let is_read_at_start = |(name, _): &(&str, &str)| READ_AT_START.split(' ').any(|start| name.starts_with(start));
    let at_start: Vec<_> = environment.iter().copied().filter(is_read_at_start).collect();
    let checksums: Vec<&str> = files.attachments.iter().map(|file| file.sha1.as_str()).collect();
    let essentials = checksums.get(..ESSENTIALS.end);
    let (program, folder) = (program_in(words, target), target.absolute("."));
    let base_key = format!("{:?}", (&program, words, &at_start, &folder, essentials));
    let key = format!("{base_key} {:?}", (&environment, &checksums, module));
    if let known @ Warmth::Warm(_) = find(&key) {
        return Ok(known);
    }
    let base = match find(&base_key) {
        Warmth::Cold => match Server::start(words, &at_start, files, target, peer)? {
            server::Start::Ready(base, read_files) => {
                keep(base_key, Some(base), read_files.into_iter().chain(program.map(|it| os_path(&it))))
            }
            server::Start::Failed => keep(base_key, None, installation_of(&program.unwrap_or_default(), target)),
            server::Start::Impossible => return Ok(Warmth::Cold),
        },
        known => known,
    };
    let Warmth::Warm(base) = base else { return Ok(base) };
    for imports_ahead in [true, false] {
        let settings = fields! { name: module.name, own_files: module.own_files, environment: environment, imports_ahead: imports_ahead };
        if let Some((server, read_files)) = base.branch(&settings, files, peer)? {
            return Ok(keep(key, Some(server), read_files));
        }
    }
    Ok(Warmth::Cold)
}

/// `Cold` if nothing is known that still holds.
fn find(key: &str) -> Warmth {
    let (server, read_files) = {
        let mut entries = entries();
        let Some(index) = entries.iter().position(|entry| entry.key == key) else { return Warmth::Cold };
        let entry = Entry { last_used: Instant::now(), ..entries.remove(index) };
        let found = (entry.server.clone(), entry.read_files.clone());
        entries.push(entry);
        found
    };
    if read_files.is_current() && server.as_ref().is_none_or(|server| server.is_running()) {
        return server.map_or(Warmth::Unfit, Warmth::Warm);
    }
    entries().retain(|entry| entry.key != key);
    Warmth::Cold
}

fn keep(key: String, server: Option<Server>, read_files: impl IntoIterator<Item = PathBuf>) -> Warmth {
    let (server, read_files) = (server.map(Arc::new), Stamps::of(read_files).into());
    let mut entries = entries();
    entries.retain(|entry| entry.key != key);
    if entries.len() == MOST_KEPT {
        entries.remove(0);
    }
    entries.push(Entry { key, server: server.clone(), read_files, last_used: Instant::now() });
    server.map_or(Warmth::Unfit, Warmth::Warm)
}

/// What changes when a Python is upgraded, or gets the rest of its library.
fn installation_of(program: &str, target: &Target) -> Vec<PathBuf> {
    let libraries = target.glob(&join(parent(parent(&target.real_path(program))), "lib*/python*"));
    libraries.iter().map(String::as_str).chain([program]).map(os_path).collect()
}

pub fn end_idle_interpreters() {
    entries().retain(|entry| entry.last_used.elapsed() < LONGEST_IDLE);
    server::reap(Duration::ZERO);
}

/// Waits for them, since the next task may remove their user.
pub fn end_all() {
    entries().clear();
    server::reap(Duration::from_secs(2));
}
