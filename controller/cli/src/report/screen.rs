//! Standard output, standard error and the log file. Everything that a run prints passes through here.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fs::File;
use std::io::{ErrorKind, IsTerminal, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use base::config::settings::output::*;
use base::config::{Config, Setting};
use base::diagnostic::{self, Diagnostic, DiagnosticKind, Notice, Result, secrets, status_line};
use parking_lot::Mutex;
use pycompat::bytes::escaped_byte;
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::color;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Ok,
    Changed,
    Skip,
    Included,
    Error,
    Unreachable,
    Warning,
    Deprecation,
    Verbose,
    Debug,
    DiffAdd,
    DiffRemove,
    DiffLines,
    Plain,
}

/// In the order of [`Tone`].
static TONE_SETTINGS: [&Setting; 13] = [
    &COLOR_OK,
    &COLOR_CHANGED,
    &COLOR_SKIP,
    &COLOR_INCLUDED,
    &COLOR_ERROR,
    &COLOR_UNREACHABLE,
    &COLOR_WARN,
    &COLOR_DEPRECATE,
    &COLOR_VERBOSE,
    &COLOR_DEBUG,
    &COLOR_DIFF_ADD,
    &COLOR_DIFF_REMOVE,
    &COLOR_DIFF_LINES,
];

#[derive(Default)]
pub struct Screen {
    /// Empty without colours.
    codes: Vec<String>,
    /// Whether standard output and standard error are terminals.
    terminals: [bool; 2],
    log: Option<File>,
    shows_deprecations: bool,
    verbose_to_stderr: bool,
    said: Mutex<HashSet<String>>,
    closed: AtomicBool,
    is_hurried: AtomicBool,
    /// Why some output was lost, as on a full disk. That does not stop a run halfway.
    write_fault: OnceLock<Diagnostic>,
    /// Standard output is for a document, and all else goes to standard error.
    is_reserved: AtomicBool,
    /// The `json` callback shares standard output with what Ansible prints there, and with nothing more.
    carries_document: AtomicBool,
    /// Set while escape sequences carry job events. Then no text may bring its own.
    warning_frame: OnceLock<WarningFrame>,
}

/// Takes the name of a warning's job event, and what prints the warning.
type WarningFrame = Box<dyn Fn(&str, &dyn Fn()) + Send + Sync>;

/// One line or more, in one tone.
pub type TonedText<'a> = (Tone, &'a str);

impl Screen {
    pub fn plain() -> Self {
        Self { terminals: [std::io::stdout().is_terminal(), std::io::stderr().is_terminal()], ..Self::default() }
    }

    /// It also takes over the warnings and verbose lines of every other layer.
    pub fn open(config: &Config) -> Result<Arc<Self>> {
        let plain = Self::plain();
        let declined =
            config.flag(&ANSIBLE_NOCOLOR) || std::env::var_os("NO_COLOR").is_some_and(|flag| !flag.is_empty());
        let is_capable = plain.terminals[0] && std::env::var("TERM").is_ok_and(|term| term != "dumb");
        let code = |setting: &&Setting| {
            let name = config.text(setting).unwrap_or_default();
            let refusal = || {
                Diagnostic::new(format!("{} is '{name}', which is no colour.", setting.name))
                    .with_kind(DiagnosticKind::Options)
            };
            color::code(name).ok_or_else(|| refusal().hint("Use a name such as 'bright red', or color0 to color255."))
        };
        let coloured = config.flag(&ANSIBLE_FORCE_COLOR) || (is_capable && !declined);
        let log = config
            .text(&DEFAULT_LOG_PATH)
            .map(|path| (path, File::options().create(true).append(true).mode(0o600).open(path)));
        let log_fault = log
            .as_ref()
            .and_then(|(path, file)| Some(format!("log file at '{path}' is not writeable: {}", file.as_ref().err()?)));
        let screen = Arc::new(Self {
            codes: if coloured { TONE_SETTINGS.iter().map(code).collect::<Result<_>>()? } else { Vec::new() },
            log: log.and_then(|(_, file)| file.ok()),
            shows_deprecations: config.flag(&DEPRECATION_WARNINGS),
            verbose_to_stderr: config.flag(&VERBOSE_TO_STDERR),
            ..plain
        });
        if let Some(fault) = &log_fault {
            screen.warning(&Diagnostic::new(fault));
        }
        let listener = screen.clone();
        diagnostic::set_notice_handler(move |notice| listener.notice(&notice));
        Ok(screen)
    }

    fn notice(&self, notice: &Notice) {
        if !jinja::is_rendering_quietly() {
            jinja::record_notice(notice);
        }
        match notice {
            Notice::Warning(_) | Notice::Deprecation(_) | Notice::Verbose(_) if jinja::is_rendering_quietly() => {}
            Notice::Warning(warning) => self.warning(warning),
            Notice::Deprecation(_) if !self.shows_deprecations => {}
            Notice::Deprecation(warning) => {
                self.warning(&Diagnostic::new(
                    "Deprecation warnings can be disabled by setting `deprecation_warnings=False` in ansible.cfg.",
                ));
                self.once(true, Tone::Deprecation, format!("[DEPRECATION WARNING]: {}", warning.render()))
            }
            Notice::Relayed { text, is_stderr } => self.write(*is_stderr, &[(Tone::Plain, &secrets::hide(text))]),
            Notice::Verbose(message) => self.verbose(&secrets::hide(message)),
            Notice::Trace { host, message } => self.verbose(&format!("<{host}> {}", secrets::hide(message))),
        }
    }

    /// Whether whoever read standard output has gone.
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Relaxed)
    }

    /// Whether a write to standard output would wait for its reader. It notes when that reader has gone.
    pub(super) fn is_blocked(&self) -> bool {
        let stdout = std::io::stdout();
        let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
        _ = poll(&mut watched, Some(&Timespec::default()));
        if watched[0].revents().contains(PollFlags::ERR) {
            self.closed.store(true, Ordering::Relaxed);
        }
        watched[0].revents().is_empty()
    }

    pub(super) fn has_colours(&self) -> bool {
        !self.codes.is_empty()
    }

    /// Whether standard output holds a document of errand's, which nothing else may spoil.
    pub(super) fn is_reserved(&self) -> bool {
        self.is_reserved.load(Ordering::Relaxed)
    }

    /// Says that the run is ending, so that no report should compute for long.
    pub fn hurry(&self) {
        self.is_hurried.store(true, Ordering::Relaxed);
    }

    pub(super) fn is_hurried(&self) -> bool {
        self.is_hurried.load(Ordering::Relaxed)
    }

    pub fn write_fault(&self) -> Option<&Diagnostic> {
        self.write_fault.get()
    }

    pub fn say(&self, tone: Tone, text: &str) {
        self.write(false, &[(tone, text)]);
    }

    pub fn verbose(&self, text: &str) {
        self.write(self.verbose_to_stderr, &[(Tone::Verbose, text)]);
    }

    pub fn warning(&self, warning: &Diagnostic) {
        self.once(true, Tone::Warning, format!("[WARNING]: {}", warning.render()));
    }

    pub fn error(&self, error: &Diagnostic, to_stderr: bool) {
        self.once(to_stderr, Tone::Error, format!("[ERROR]: {}", error.render()));
    }

    /// Keeps a message from being repeated, since many hosts often have the same thing to report.
    fn once(&self, to_stderr: bool, tone: Tone, text: String) {
        if !self.said.lock().insert(text.clone()) {
            return;
        }
        // A blank line sets off a message of several lines.
        let (text, end) = if text.contains('\n') { (text + "\n", "\n") } else { (text, "") };
        let print = || self.write(to_stderr, &[(tone, &text), (Tone::Plain, end)]);
        match (self.warning_frame.get(), tone) {
            (Some(frame), Tone::Warning) => frame("warning", &print),
            (Some(frame), Tone::Deprecation) => frame("deprecated", &print),
            _ => print(),
        }
    }

    /// Whether a person is watching, on a terminal that can rewrite a line.
    pub fn is_interactive(&self) -> bool {
        self.terminals == [true; 2] && std::env::var("TERM").is_ok_and(|term| term != "dumb")
    }

    pub fn reserve_stdout(&self) {
        self.is_reserved.store(true, Ordering::Relaxed);
    }

    pub(super) fn expect_document(&self) {
        self.carries_document.store(true, Ordering::Relaxed);
    }

    /// For what only errand has to say, which must not spoil a document.
    pub(super) fn write_extra(&self, spans: &[TonedText]) {
        self.write(self.carries_document.load(Ordering::Relaxed), spans);
    }

    pub(super) fn frame_warnings(&self, frame: WarningFrame) {
        _ = self.warning_frame.set(frame);
    }

    /// Prints a JSON document as it is. The caller has masked it, since a mask in the wrong place would break its
    /// syntax.
    pub(super) fn document(&self, text: &str) {
        self.put(false, &format!("{text}\n"));
        self.log(&[(Tone::Plain, text)]);
    }

    /// On standard error, and never in the log file.
    pub fn unlogged(&self, line: &str) {
        self.put(true, &format!("{line}\n"));
    }

    /// Leaves the line open for the answer.
    pub fn ask(&self, question: &str) {
        self.put(self.is_reserved.load(Ordering::Relaxed), &escape_controls(&secrets::mask(question)));
    }

    pub(super) fn width(&self) -> usize {
        const NARROWEST: usize = 79;
        let size = if self.terminals[0] { rustix::termios::tcgetwinsize(std::io::stdout()).ok() } else { None };
        size.map_or(0, |size| usize::from(size.ws_col).saturating_sub(1)).max(NARROWEST)
    }

    pub fn banner(&self, title: &str) {
        self.say(Tone::Plain, &self.banner_text(title));
    }

    pub(super) fn banner_text(&self, title: &str) -> String {
        let (width, title) = (self.width(), secrets::mask(title.trim()));
        format!("\n{title} {}", "*".repeat(width.saturating_sub(title.chars().count()).max(3)))
    }

    /// Writes `spans` and ends the line, in one piece.
    pub fn write(&self, to_stderr: bool, spans: &[TonedText]) {
        let to_stderr = to_stderr || self.is_reserved.load(Ordering::Relaxed);
        let is_steerable = self.terminals[usize::from(to_stderr)] || self.warning_frame.get().is_some();
        let mut text = String::new();
        for (tone, span) in spans {
            let span = &secrets::mask(span).replace(|character| escaped_byte(character).is_some(), "?");
            let span = if is_steerable { escape_controls(span) } else { Cow::Borrowed(&**span) };
            match self.codes.get(*tone as usize) {
                Some(code) => text.push_str(
                    &span.split('\n').map(|line| format!("\x1b[{code}m{line}\x1b[0m")).collect::<Vec<_>>().join("\n"),
                ),
                None => text.push_str(&span),
            }
        }
        if !text.ends_with('\n') {
            text.push('\n');
        }
        self.put(to_stderr, &text);
        self.log(spans);
    }

    /// Writes `text` just as it is.
    pub(super) fn put(&self, to_stderr: bool, text: &str) {
        let _hold = self.terminals[1].then(status_line::hold);
        let written = if to_stderr {
            std::io::stderr().write_all(text.as_bytes())
        } else {
            let mut stdout = std::io::stdout().lock();
            stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
        };
        match written {
            Err(error) if !to_stderr && error.kind() == ErrorKind::BrokenPipe => {
                self.closed.store(true, Ordering::Relaxed)
            }
            Err(error) if !to_stderr => {
                _ = self.write_fault.set(Diagnostic::from(error).context("Unable to write to standard output"))
            }
            _ => {}
        }
    }

    fn log(&self, spans: &[TonedText]) {
        let Some(mut log) = self.log.as_ref() else { return };
        let level = match spans.first().map(|(tone, _)| tone) {
            Some(Tone::Error | Tone::Unreachable) => "ERROR",
            Some(Tone::Warning | Tone::Deprecation) => "WARNING",
            _ => "INFO",
        };
        let time = chrono::Local::now().format("%Y-%m-%d %H:%M:%S,%3f");
        let user = ["LOGNAME", "USER"].into_iter().find_map(|name| std::env::var(name).ok());
        let user = user.or_else(|| Some(base::config::accounts::local_user()?.name.clone())).unwrap_or_default();
        let text: String = spans.iter().map(|(_, span)| secrets::mask(span)).collect();
        let line =
            format!("{time} p={} u={user} n=ansible {level}| {}\n", std::process::id(), text.trim_start_matches('\n'));
        // A full disk under the log must not stop a run halfway.
        _ = log.write_all(line.as_bytes());
    }
}

/// Makes control characters visible, so that nothing a host says can steer a terminal.
pub(super) fn escape_controls(text: &str) -> Cow<'_, str> {
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    if !text.contains(steers) {
        return text.into();
    }
    let shown = |c: char| if steers(c) { format!("\\x{:02x}", u32::from(c)) } else { c.into() };
    text.replace("\r\n", "\n").trim_end_matches('\r').chars().map(shown).collect::<String>().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn escape_sequences_become_text() {
        assert_eq!(super::escape_controls("a\x1b[2J\u{9b}\rb\r\n\tc"), "a\\x1b[2J\\x9b\\x0db\n\tc");
    }
}
