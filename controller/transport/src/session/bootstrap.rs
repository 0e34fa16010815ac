//! Puts the runner on a host and starts it.
//!
//! The host names its architecture and runs `bootstrap.sh`, which finds a temporary folder. The controller sends the
//! matching runner unless the host has it cached, and the script becomes that runner. If it cannot be written or run
//! there, the next folder is tried.
//!
//! A host on the controller's own machine gets the runner as it is, since unpacking would take longer than the transfer.
//! Any other gets it packed, and no answer is waited for that the next step can do without.

use std::sync::Arc;

use base::diagnostic::{Diagnostic, trace, warn};
use base::open_files;
use launch::Bootstrap;
use launch::script::{new_marker, printf_format};

use super::binaries::{Binaries, Binary};
use super::launch::Launcher;
use super::packs::PackSupply;
use super::pipe::{Pipe, protocol_error, take_line};
use crate::connection::meter::{self, Phase};
use crate::connection::{Error, ProcessStream, Result, Stop, Wiring};

pub enum Bootstrapped {
    /// The runner's first frame is next on this pipe.
    Started(Pipe, Option<PackSupply>),
    /// The runner is on its way, and requests may follow it.
    Sent(Pipe, PackSupply, Confirmation),
    /// No runner can execute on this host, for this reason.
    Impossible(Diagnostic),
}

pub const NO_FOLDER: &str = "no temporary folder allows writing and executing a file";

/// The answer to the bootstrap's opening.
#[derive(Clone, Copy)]
pub struct HostKind<'a> {
    system: &'a str,
    pub machine: &'a str,
}

impl<'a> HostKind<'a> {
    pub fn parse(answer: &'a str) -> Result<Self> {
        let words = answer.strip_prefix("host").ok_or_else(senseless)?.trim();
        let (system, machine) = words.split_once(' ').unwrap_or((words, ""));
        Ok(Self { system, machine })
    }

    /// The inner error says that there is none for this host.
    pub fn runner(self, binaries: &Binaries) -> Result<Result<Arc<Binary>, Diagnostic>> {
        let Self { system, machine } = self;
        let hint = "Put a build for it, named errand-runner-ARCH, in the folder that ERRAND_RUNNERS_DIR names.";
        let missing = || Diagnostic::new(format!("there is no runner for {system} {machine}")).hint(hint);
        Ok(binaries.runner(system, machine)?.ok_or_else(missing))
    }
}

/// What folder.sh says.
pub struct FoundFolder<'a> {
    pub tried: Option<u32>,
    pub folder: &'a str,
}

impl<'a> FoundFolder<'a> {
    /// `None` if no folder will do.
    pub fn parse(answer: &'a str) -> Result<Option<Self>> {
        match answer.splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["nowhere"] => Ok(None),
            ["ready", tried, folder] => Ok(Some(Self { tried: tried.parse().ok(), folder })),
            _ => Err(senseless()),
        }
    }
}

pub fn senseless() -> Error {
    protocol_error("an answer to the bootstrap that makes no sense")
}

/// The script's last answers, which come before the runner's frames.
pub struct Confirmation {
    name: String,
}

impl Confirmation {
    /// Takes the lines that have come, and says whether the runner has started, once that is known. If it has not,
    /// nothing has read the requests.
    pub fn take_from(&self, output: &mut Vec<u8>) -> Option<bool> {
        loop {
            let line = take_line(output)?;
            match line.strip_prefix(&self.name).and_then(|answer| answer.split_whitespace().next()) {
                None | Some("ready") => {}
                Some(word) => return Some(word == "started"),
            }
        }
    }
}

pub fn nowhere(obstacle: &str) -> Diagnostic {
    Diagnostic::new(obstacle).hint("Set remote_tmp to a folder with room that is not noexec.")
}

pub fn unrunnable(machine: &str, why: &str) -> Diagnostic {
    Diagnostic::new(format!("the {machine} runner does not start: {why}"))
        .hint("Check what forbids it: the kernel's age, SELinux, AppArmor or fapolicyd.")
}

/// With `may_hurry`, it may return before the runner has started.
pub fn start(launcher: &Launcher, binaries: &Binaries, may_hurry: bool) -> Result<Bootstrapped> {
    if launcher.connection.route().is_local() && launcher.startup.escalation.is_none() {
        return start_own_executable(launcher).map(|pipe| Bootstrapped::Started(pipe, None));
    }
    let mut obstacle = NO_FOLDER.to_owned();
    let (mut folders_tried, mut may_pack) = (0, true);
    loop {
        let folders_skipped = folders_tried;
        let mut upload = Upload::begin(launcher, folders_tried)?;
        let answer = upload.answer()?;
        let kind = HostKind::parse(&answer)?;
        let binary = match kind.runner(binaries)? {
            Ok(binary) => binary,
            Err(reason) => {
                upload.abandon();
                return Ok(Bootstrapped::Impossible(reason));
            }
        };
        let is_far = launcher.connection.route().properties().is_remote && !launcher.connection.is_near();
        let packs = |is_cached| PackSupply { runner: binary.clone(), is_far, is_cached };
        let packed = || (is_far && may_pack).then(|| binary.with_unpacker()).flatten();
        // Only the unpacker reads no more than its own bytes. busybox's `head` would take those of a request too.
        let early = (!launcher.startup.caches_runner).then(packed).flatten();
        if early.is_some() {
            upload.send(&binary, early)?;
            if may_hurry {
                return Ok(Bootstrapped::Sent(upload.pipe, packs(false), Confirmation { name: upload.name }));
            }
        }
        let answer = upload.answer()?;
        let Some(found) = FoundFolder::parse(&answer)? else { return Ok(Bootstrapped::Impossible(nowhere(&obstacle))) };
        folders_tried = found.tried.filter(|tried| (folders_tried + 1..100).contains(tried)).unwrap_or(100);
        if launcher.startup.caches_runner && upload.starts_from_cache(binary.sha256())? {
            return Ok(Bootstrapped::Started(upload.pipe, Some(packs(true))));
        }
        upload.trace(format!("FOLDER: the host stores the runner in {}", found.folder));
        if early.is_none() {
            upload.send(&binary, packed())?;
        }
        let answer = meter::span(Phase::Upload, || upload.answer())?;
        match answer.split_once(' ').unwrap_or((&answer, "")) {
            ("started", why_not_kept) => {
                if !why_not_kept.is_empty() {
                    upload.warn_of_no_cache(why_not_kept);
                }
                let packs = packs(upload.may_cache && why_not_kept.is_empty());
                return Ok(Bootstrapped::Started(upload.pipe, Some(packs)));
            }
            ("unwritten", why) if folders_tried < 100 => obstacle = format!("the runner could not be written: {why}"),
            ("not-unpacked", why) if may_pack => {
                (folders_tried, may_pack) = (folders_skipped, false);
                obstacle = format!("the runner could not be unpacked: {why}");
            }
            ("unrunnable", why) => {
                upload.abandon();
                return Ok(Bootstrapped::Impossible(unrunnable(kind.machine, why)));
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
        let bootstrap = Bootstrap { name: &name, folders, folders_to_skip, uses_cache, is_relayed: false };
        let pipe = launcher.launch_with_opening(&bootstrap.opening(), &|_| bootstrap.script().into())?;
        Ok(Self { launcher, pipe, name, may_cache: false })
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

    /// Stops early if the script ends, which it does after any failure.
    fn send(&mut self, runner: &Binary, packed: Option<(&[u8], &[u8])>) -> Result<()> {
        let (form, unpacker, bytes) = match packed {
            Some((unpacker, bytes)) => ("packed", printf_format(unpacker), bytes),
            None => ("plain", String::new(), runner.plain()),
        };
        self.trace(format!("PUT the {} runner ({} bytes, {form})", runner.architecture, unpacker.len() + bytes.len()));
        self.pipe.queue(format!("{} {unpacker}\n", runner.size()).as_bytes());
        meter::span(Phase::Upload, || {
            for chunk in bytes.chunks(protocol::CHUNK_SIZE) {
                self.pipe.queue(chunk);
                let is_sent = |pipe: &mut Pipe| pipe.limit_noise().map(|()| (pipe.backlog() == 0).then_some(()));
                if self.pipe.pump_until(self.launcher.step_timeout(), &self.launcher.stop, is_sent)?.is_none() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Lets the script remove its folder.
    fn abandon(&mut self) {
        self.pipe.queue(b"\n");
        self.pipe.await_exit(&Stop::after(super::EXIT_TIMEOUT));
    }
}
