//! Running programs. [`Target::query`] is for those that only look; one that changes something is a step.
//!
//! As a step, a [`Command`] counts as a change and is left out in check mode. A program that can tell more is given
//! [`Command::dry_run_args`], with which check mode runs it, and [`Command::changed_if`], which judges its output.

use std::io;
use std::time::Duration;

use protocol::{Effect, EffectStatus};
use pycompat::path::join;
use pycompat::{bytes, shlex};

use super::{Step, Target, os_path};
use crate::system::{Exit, Process, Terminal};
use crate::undo::Affects;
use crate::{Failure, Result, failure, fields};

/// Searched as well, since the `PATH` of an SSH command often lacks them.
const SBIN_FOLDERS: [&str; 3] = ["/sbin", "/usr/sbin", "/usr/local/sbin"];

#[derive(Clone, Debug, Default)]
pub struct Command {
    argv: Vec<String>,
    /// What check mode runs in place of `argv`.
    dry_run: Option<Vec<String>>,
    reverse: Option<Vec<String>>,
    affects: Option<Affects>,
    hides_live_output: bool,
    cwd: Option<String>,
    environment: Vec<(String, String)>,
    stdin: Option<Vec<u8>>,
    umask: Option<u32>,
    timeout: Option<Duration>,
}

impl Command {
    pub fn new<S: AsRef<str>>(argv: impl IntoIterator<Item = S>) -> Self {
        Self::default().args(argv)
    }

    pub fn args<S: AsRef<str>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        let start = self.argv.len();
        self.argv.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        if let Some(dry_run) = &mut self.dry_run {
            dry_run.extend_from_slice(&self.argv[start..]);
        }
        self
    }

    /// Arguments that are added, at this place, only in check mode. They must keep the program from changing anything,
    /// because check mode then runs it.
    pub fn dry_run_args<S: AsRef<str>>(mut self, arguments: impl IntoIterator<Item = S>) -> Self {
        let dry_run = self.dry_run.get_or_insert_with(|| self.argv.clone());
        dry_run.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    /// The command that takes this one back. It is only logged.
    pub fn reversed_by(self, reverse: &Command) -> Self {
        Self { reverse: Some(reverse.argv.clone()), ..self }
    }

    /// Lets a recorded run take this command back. Without it, its task is named as one that cannot be reversed.
    pub fn affects(self, affects: Affects) -> Self {
        Self { affects: Some(affects), ..self }
    }

    pub fn words(&self) -> &[String] {
        &self.argv
    }

    /// Keeps the output from being shown while the step runs.
    pub fn without_live_output(self) -> Self {
        Self { hides_live_output: true, ..self }
    }

    /// A step that counts as a change only if `test` says so, of the real run or of the dry run. In check mode, a
    /// command that has no dry run is taken to change something.
    pub fn changed_if<'c>(&'c self, test: &'c ChangeTest<'c>) -> ChangedIf<'c> {
        ChangedIf { command: self, test }
    }

    pub fn arg_if(self, wanted: bool, argument: &str) -> Self {
        self.args(wanted.then_some(argument))
    }

    pub fn cwd(self, folder: &str) -> Self {
        Self { cwd: Some(folder.into()), ..self }
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// For a program whose messages are to be parsed.
    pub fn untranslated(self) -> Self {
        self.env("LC_ALL", "C.UTF-8").env("LANGUAGE", "C")
    }

    pub fn stdin(self, input: impl Into<Vec<u8>>) -> Self {
        Self { stdin: Some(input.into()), ..self }
    }

    pub fn umask(self, umask: Option<u32>) -> Self {
        Self { umask, ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    pub fn line(&self) -> String {
        shlex::join(&self.argv)
    }
}

/// Is given a program's output, whatever its exit code, and the host as the program left it.
pub type ChangeTest<'t> = dyn Fn(&Output, &Target) -> Result<bool> + 't;

/// See [`Command::changed_if`].
#[derive(Clone, Copy)]
pub struct ChangedIf<'c> {
    command: &'c Command,
    test: &'c ChangeTest<'c>,
}

/// Bytes that are not UTF-8 are escaped, and come back when the text is used as a path or as content.
#[derive(Clone, Debug, Default)]
pub struct Output {
    pub rc: i32,
    pub stdout: String,
    pub stderr: String,
    /// Whether the step changed something, or would have. False for a query.
    pub changed: bool,
    argv: Vec<String>,
}

impl Output {
    fn new(argv: &[String], exit: Exit) -> Self {
        let text = bytes::decode_owned;
        Self { rc: exit.code, stdout: text(exit.stdout), stderr: text(exit.stderr), changed: false, argv: argv.into() }
    }

    /// What was run. For a dry run, that includes the dry run's arguments.
    pub fn argv(&self) -> &[String] {
        &self.argv
    }

    pub fn command_line(&self) -> String {
        shlex::join(&self.argv)
    }

    pub fn succeeded(&self) -> bool {
        self.rc == 0
    }

    /// A failure that carries the command line and all that the program said.
    pub fn failure(&self, message: impl Into<String>) -> Failure {
        Failure::new(message)
            .with(fields! { cmd: self.command_line(), rc: self.rc, stdout: self.stdout, stderr: self.stderr })
    }

    /// Fails with the program's own complaint unless it succeeded.
    pub fn checked(self) -> Result<Self> {
        if self.succeeded() { Ok(self) } else { Err(self.failure(self.stderr.trim_end())) }
    }
}

impl Target<'_> {
    /// Runs a program that changes nothing, in check mode too. Any exit code is an answer.
    pub fn query(&self, command: &Command) -> Result<Output> {
        Ok(Output::new(self.argv_of(command), self.query_bytes(command)?))
    }

    pub fn query_bytes(&self, command: &Command) -> Result<Exit> {
        self.run(command, Process { is_query: true, ..self.process(command, false) })
    }

    /// What a program prints, if it is installed and succeeds.
    pub fn output_of(&self, program: &str, arguments: &[&str]) -> Option<String> {
        let output = self.query(&Command::new([self.find_program(program)?]).args(arguments)).ok()?;
        output.succeeded().then_some(output.stdout)
    }

    fn program_folders(&self) -> Vec<&str> {
        let mut folders: Vec<_> = self.env("PATH").unwrap_or("/usr/bin:/bin").split(':').collect();
        folders.retain(|folder| !folder.is_empty());
        let missing: Vec<_> = SBIN_FOLDERS.into_iter().filter(|folder| !folders.contains(folder)).collect();
        [folders, missing].concat()
    }

    pub fn find_program(&self, name: &str) -> Option<String> {
        let mut paths = Vec::from_iter(self.program_folders().into_iter().map(|folder| join(folder, name)));
        let found = self.system.first_program(&Vec::from_iter(paths.iter().map(|path| self.system_path(path))))?;
        Some(paths.swap_remove(found))
    }

    pub fn require_program(&self, name: &str) -> Result<String> {
        self.find_program(name).ok_or_else(|| {
            failure!("Failed to find required executable \"{name}\" in paths: {}", self.program_folders().join(":"))
                .hint(format!("Install {name} on the host, or add its folder to PATH with `environment`."))
        })
    }

    /// For use inside a [`super::step::Custom`], on a native target.
    pub fn spawn_on_terminal(&self, command: &Command, echo: bool) -> Result<Terminal> {
        let program = command.argv.first().map_or("", String::as_str);
        Terminal::spawn(&self.process(command, false), echo).map_err(|error| Failure::io("run", program, &error))
    }

    fn argv_of<'c>(&self, command: &'c Command) -> &'c [String] {
        match &command.dry_run {
            Some(dry_run) if self.check_mode() => dry_run,
            _ => &command.argv,
        }
    }

    fn process<'c>(&self, command: &'c Command, live: bool) -> Process<'c> {
        let added = self.added_environment().map(|(name, value)| (name.to_owned(), value.to_owned()));
        Process {
            argv: self.argv_of(command).iter().map(|argument| os_path(argument).into()).collect(),
            cwd: self.system_path(command.cwd.as_deref().unwrap_or(&self.cwd)),
            environment: added.chain(command.environment.iter().cloned()).collect(),
            stdin: command.stdin.as_deref(),
            umask: command.umask,
            timeout: command.timeout,
            live,
            is_query: false,
        }
    }

    fn run(&self, command: &Command, process: Process) -> Result<Exit> {
        self.system.run(&process, self.peer).map_err(|error| {
            let program = command.argv.first().map_or("", String::as_str);
            let failure = match error.kind() {
                io::ErrorKind::Interrupted => Failure::new("The task was cancelled, and its command was ended."),
                io::ErrorKind::TimedOut => failure!("{program} did not finish in time, and was ended."),
                io::ErrorKind::FileTooLarge => {
                    failure!("{program} printed more than {} MiB, and was ended.", protocol::MAX_PAYLOAD >> 20)
                        .hint("Send large output to a file, and use fetch.")
                }
                _ => Failure::new("Error executing command.")
                    .hint(format!("Could not run '{program}': {}.", crate::describe_io_error(&error))),
            };
            let line = shlex::join(self.argv_of(command));
            failure.with(fields! { rc: error.raw_os_error().unwrap_or(257), cmd: line, stdout: "", stderr: "" })
        })
    }
}

/// Counts as a change whatever its exit code. Where check mode leaves it out, its output is that of a silent success.
impl Step for &Command {
    type Done = Output;

    fn apply_to(self, target: &mut Target) -> Result<Output> {
        target.apply(self.changed_if(&|_, _| Ok(true)))
    }
}

impl Step for ChangedIf<'_> {
    type Done = Output;

    fn apply_to(self, target: &mut Target) -> Result<Output> {
        let Self { command, test } = self;
        let effect = |_: &Target| Effect::Ran { argv: command.argv.clone(), reverse: command.reverse.clone() };
        if target.check_mode() {
            let mut output = Output { changed: true, ..Output::new(&command.argv, Exit::default()) };
            if command.dry_run.is_some() {
                output = target.query(command)?;
                output.changed = test(&output, target)?;
            }
            if output.changed {
                target.record(EffectStatus::Predicted, effect);
            }
            return Ok(output);
        }
        let is_live = target.request.live_output && !command.hides_live_output;
        let begun = match &command.affects {
            // Such as the refresh of an index.
            None if target.log.is_unreported => None,
            own => target.begin_recorded(own.as_ref().or(target.affected.as_ref()))?,
        };
        let exit = target.run(command, target.process(command, is_live));
        // The program may have added or changed users and groups.
        target.accounts = Default::default();
        let judged = exit.and_then(|exit| {
            let output = Output::new(&command.argv, exit);
            Ok(Output { changed: test(&output, target)?, ..output })
        });
        let status = match &judged {
            Ok(output) if output.changed => EffectStatus::Changed,
            Ok(output) if output.succeeded() => EffectStatus::Unchanged,
            _ => EffectStatus::Failed,
        };
        target.end_recorded(begun, status == EffectStatus::Unchanged);
        target.record(status, effect);
        judged
    }
}
