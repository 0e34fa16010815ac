//! Puts the runner on a host and starts it.
//!
//! The host runs `bootstrap.sh`, which finds a temporary folder and reports the architecture. The controller sends the
//! matching runner unless the host has it cached, and the script becomes that runner. If it cannot be written or run
//! there, the next folder is tried.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace, warn};
use base::open_files;
use launch::Bootstrap;
use launch::script::new_marker;

use super::binaries::{Binaries, Binary};
use super::launch::Launcher;
use super::packs::PackSupply;
use super::pipe::{Pipe, protocol_error};
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, ProcessStream, Result, Stop, Wiring};

pub enum Bootstrapped {
    /// The runner's first frame is next on this pipe.
    Started(Pipe, Option<PackSupply>),
    /// No runner can execute on this host, for this reason.
    Impossible(Diagnostic),
}

pub const NO_FOLDER: &str = "no temporary folder allows writing and executing a file";

/// What folder.sh says of the host.
#[derive(Clone, Copy)]
pub struct FoundFolder<'a> {
    pub tried: Option<u32>,
    pub has_gzip: bool,
    system: &'a str,
    pub machine: &'a str,
    pub folder: &'a str,
}

impl<'a> FoundFolder<'a> {
    /// `None` if no folder will do.
    pub fn parse(answer: &'a str) -> Result<Option<Self>> {
        match answer.splitn(6, ' ').collect::<Vec<_>>()[..] {
            ["nowhere"] => Ok(None),
            ["ready", tried, unpacker, system, machine, folder] => {
                Ok(Some(Self { tried: tried.parse().ok(), has_gzip: unpacker == "gzip", system, machine, folder }))
            }
            _ => Err(protocol_error("an answer to the bootstrap that makes no sense")),
        }
    }

    /// The inner error says that there is none for this host.
    pub fn runner(&self, binaries: &Binaries) -> Result<Result<Arc<Binary>, Diagnostic>> {
        let Self { system, machine, .. } = self;
        let hint = "Put a build for it, named errand-runner-ARCH, in the folder that ERRAND_RUNNERS_DIR names.";
        let missing = || Diagnostic::new(format!("there is no runner for {system} {machine}")).hint(hint);
        Ok(binaries.find(system, machine)?.ok_or_else(missing))
    }
}

pub fn nowhere(obstacle: &str) -> Diagnostic {
    Diagnostic::new(obstacle).hint("Set remote_tmp to a folder with room that is not noexec.")
}

pub fn unrunnable(machine: &str, why: &str) -> Diagnostic {
    Diagnostic::new(format!("the {machine} runner does not start: {why}"))
        .hint("Check what forbids it: the kernel's age, SELinux, AppArmor or fapolicyd.")
}

pub fn start(launcher: &Launcher, binaries: &Binaries) -> Result<Bootstrapped> {
    if launcher.connection.route().is_local() && launcher.startup.escalation.is_none() {
        return start_own_executable(launcher).map(|pipe| Bootstrapped::Started(pipe, None));
    }
    let mut obstacle = NO_FOLDER.to_owned();
    let mut folders_tried = 0;
    loop {
        let mut upload = Upload::begin(launcher, folders_tried)?;
        let answer = upload.answer()?;
        let Some(found) = FoundFolder::parse(&answer)? else { return Ok(Bootstrapped::Impossible(nowhere(&obstacle))) };
        let FoundFolder { tried, has_gzip, machine, folder, .. } = found;
        folders_tried = tried.filter(|tried| (folders_tried + 1..100).contains(tried)).unwrap_or(100);
        let binary = match found.runner(binaries)? {
            Ok(binary) => binary,
            Err(reason) => {
                upload.abandon();
                return Ok(Bootstrapped::Impossible(reason));
            }
        };
        // Only a remote host gets it compressed: locally, unpacking takes longer than the transfer.
        let is_far = launcher.connection.route().properties().is_remote;
        let packs = |is_cached| Some(PackSupply { runner: binary.clone(), is_compressed: is_far, is_cached });
        if launcher.startup.caches_runner && upload.starts_from_cache(binary.sha256())? {
            return Ok(Bootstrapped::Started(upload.pipe, packs(true)));
        }
        let (format, bytes) = if has_gzip && is_far { ("gzip", binary.gzipped()) } else { ("plain", binary.plain()) };
        upload.trace(format!("PUT the {machine} runner in {folder} ({} bytes, {format})", bytes.len()));
        let announcement = format!("{format} {} {}\n", bytes.len(), binary.size());
        let answer = meter::span(Phase::Upload, || upload.send(&announcement, bytes))?;
        match answer.split_once(' ').unwrap_or((&answer, "")) {
            ("started", why_not_kept) => {
                if !why_not_kept.is_empty() {
                    upload.warn_of_no_cache(why_not_kept);
                }
                return Ok(Bootstrapped::Started(upload.pipe, packs(upload.may_cache && why_not_kept.is_empty())));
            }
            ("unwritten", why) if folders_tried < 100 => obstacle = format!("the runner could not be written: {why}"),
            ("unrunnable", why) => {
                upload.abandon();
                return Ok(Bootstrapped::Impossible(unrunnable(machine, why)));
            }
            _ => return Err(protocol_error("an answer to the upload that makes no sense")),
        }
        upload.trace(obstacle.clone());
        upload.abandon();
    }
}

fn start_own_executable(launcher: &Launcher) -> Result<Pipe> {
    // This name stays valid when an upgrade replaces the file during a run.
    let running = Some("/proc/self/exe".into()).filter(|path: &std::path::PathBuf| path.exists());
    let path = running.map_or_else(std::env::current_exe, Ok).map_err(|error| Error::Failed(error.into()))?;
    trace(launcher.connection.host(), || "START a local runner".into());
    let mut command = open_files::command(path);
    std::os::unix::process::CommandExt::arg0(&mut command, launch::PROGRAM).arg("--serve");
    Ok(Pipe::new(Box::new(ProcessStream::spawn(command, Wiring::Pipes)?), false))
}

/// The controller's side of bootstrap.sh.
struct Upload<'a> {
    launcher: &'a Launcher<'a>,
    pipe: Pipe,
    name: String,
    /// The host has found nothing wrong with its cache folder.
    may_cache: bool,
}

impl<'a> Upload<'a> {
    fn begin(launcher: &'a Launcher<'a>, folders_to_skip: u32) -> Result<Self> {
        let name = new_marker();
        let (folders, uses_cache) = (&launcher.startup.temp_folders, launcher.startup.caches_runner);
        let script = Bootstrap { name: &name, folders, folders_to_skip, uses_cache, is_relayed: false }.script();
        Ok(Self { launcher, pipe: launcher.launch(&|_| script.clone().into())?, name, may_cache: false })
    }

    fn trace(&self, message: String) {
        trace(self.launcher.connection.host(), || message);
    }

    /// The script's next line. On a terminal, stray errors come between them.
    fn answer(&mut self) -> Result<String> {
        for _ in 0..100 {
            let Some(line) = self.pipe.read_line(self.launcher.step_timeout(), &self.launcher.stop)? else {
                let message = format!("The upload of the runner was cut short. {}", self.pipe.unread_output());
                return Err(self.launcher.explain_exit(Diagnostic::new(message.trim_end())));
            };
            if let Some(answer) = line.strip_prefix(&self.name) {
                return Ok(answer.trim_start().into());
            }
        }
        Err(protocol_error("endless output in place of an answer to the bootstrap"))
    }

    fn starts_from_cache(&mut self, hash: &str) -> Result<bool> {
        self.pipe.queue(format!("{hash}\n").as_bytes());
        let answer = self.answer()?;
        match answer.split_once(' ').unwrap_or((&answer, "")) {
            ("started", _) => self.trace(format!("CACHED runner-{hash} is intact")),
            ("absent", _) => self.trace("CACHE: it has no intact copy of this runner".into()),
            ("refused", why) => self.warn_of_no_cache(why),
            _ => return Err(protocol_error("an answer about its cache that makes no sense")),
        }
        self.may_cache = answer == "absent";
        Ok(answer == "started")
    }

    fn warn_of_no_cache(&self, why: &str) {
        let context = format!("Not caching the runner on {}", self.launcher.connection.host());
        warn(Diagnostic::new(why).context(context).hint("Mend that, or turn errand_runner_cache off for this host."));
    }

    /// Nothing may follow the bytes until the answer is here, since busybox's `head` reads ahead.
    fn send(&mut self, announcement: &str, bytes: &[u8]) -> Result<String> {
        self.pipe.queue(announcement.as_bytes());
        for chunk in bytes.chunks(protocol::CHUNK_SIZE) {
            self.pipe.queue(chunk);
            let has_answered = self.pipe.pump_until(self.launcher.step_timeout(), &self.launcher.stop, |pipe| {
                pipe.limit_noise()?;
                let has_answered = pipe.received.stdout.contains(&b'\n');
                Ok((has_answered || pipe.backlog() == 0).then_some(has_answered))
            })?;
            if has_answered != Some(false) {
                break;
            }
        }
        self.answer()
    }

    /// Lets the script remove its folder.
    fn abandon(&mut self) {
        self.pipe.queue(b"\n");
        self.pipe.await_exit(&Stop::after(super::EXIT_TIMEOUT));
    }
}
