//! Starting a script on a host, as the become user if there is one. The controller does this over its connection,
//! and the login user's runner does it on the host. Each moves the bytes itself, and asks [`Launch`] what they mean.
//!
//! The command line is the same short loader every time, and the script follows on stdin. So no login shell has to
//! quote it, and neither sudo's log of commands nor a process list shows it.

mod escalation;
pub mod parcel;
pub mod script;

use std::time::Duration;

pub use escalation::last_line;
use protocol::{Escalation, Method, PluginCommand, Refusal, TempFolders};
use pycompat::shlex::quote;
use script::{expanding, new_marker, one_line, without_comments};

/// The name of the runner's executable.
pub const PROGRAM: &str = "errand-runner";

/// How long a line that looks like a prompt must stay unfinished to count as one.
pub const PROMPT_PAUSE: Duration = Duration::from_millis(50);

/// A become user is often not allowed into the folder of the user who logged in, and no program could start there.
const LEAVE_CLOSED_FOLDER: &str = "[ -r \"$PWD/.\" ] || cd \"${HOME:-/}\" 2>&- || cd /\n";

/// Makes a terminal pass all bytes on as they are.
const RAW_TERMINAL: &str = "stty raw -echo -iexten";

/// One attempt to reach the loader.
pub struct Launch<'a> {
    escalation: Option<&'a Escalation>,
    opening: &'a str,
    marker: String,
    prompt: String,
    password_sent: bool,
}

pub enum Next {
    /// The loader waits for [`Launch::input`].
    Started,
    Wait,
    TypePassword(String),
    /// Only the become plugin can say whether this output is a prompt. If so, [`Launch::answer_prompt`] is next.
    Judge(String),
}

impl<'a> Launch<'a> {
    pub fn new(escalation: Option<&'a Escalation>) -> Self {
        let built = escalation.and_then(|escalation| escalation.command.as_ref());
        let marker = built.map_or_else(new_marker, |command| command.marker.clone());
        Self { escalation, opening: "", marker, prompt: format!("[{}] password:", new_marker()), password_sent: false }
    }

    /// Has a short command, which ends in `;`, run before the script. Without become it is in the command line, so its
    /// output takes no round trip. The limits on [`loader`] hold for it.
    pub fn opening_with(self, opening: &'a str) -> Self {
        Self { opening, ..self }
    }

    pub fn command_line(&self, shell: &str, terminal: bool) -> String {
        let opening = if self.escalation.is_some() { "" } else { self.opening };
        let mut line = in_shell(shell, &loader(&self.marker, opening));
        let mut before = if terminal { format!("{RAW_TERMINAL} && ") } else { String::new() };
        if let Some(escalation) = self.escalation {
            line = match &escalation.command {
                Some(command) => in_shell(shell, command.line.reveal()),
                None => escalation::wrap(escalation, &line, &self.prompt),
            };
            before.extend(escalation.folders.iter().map(|folder| format!("cd -- {} && ", quote(folder))));
        }
        if !before.is_empty() {
            line = in_shell(shell, &format!("{before}exec {line}"));
        }
        format!("exec {line}")
    }

    /// What makes the loader run `script`. Without become it can be sent at once.
    pub fn input(&self, script: &[u8]) -> String {
        let preface =
            if self.escalation.is_some() { [LEAVE_CLOSED_FOLDER, self.opening].concat() } else { String::new() };
        format!("{}\n{}", self.marker, one_line(&[preface.as_bytes(), script].concat()))
    }

    /// Takes from the command's output what it has dealt with. `is_quiet` says that none came for [`PROMPT_PAUSE`].
    pub fn advance(&mut self, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>, is_quiet: bool) -> Result<Next, Refusal> {
        let greeting = format!("\n{}\n", self.marker);
        if let Some(start) = find(stdout, &greeting) {
            stdout.drain(..start + greeting.len());
            if self.escalation.is_some() {
                stderr.clear();
            }
            return Ok(Next::Started);
        }
        let Some(escalation) = self.escalation else { return Ok(Next::Wait) };
        if let Some(command) = &escalation.command {
            return self.follow_plugin(escalation, command, [stdout, stderr], is_quiet);
        }
        let asks = |output: &[u8]| {
            let text = tail(output);
            !output.ends_with(b"\n")
                && (text.contains(&self.prompt) || (is_quiet && escalation::seems_to_ask(escalation, &text)))
        };
        if !asks(stdout) && !asks(stderr) {
            return Ok(Next::Wait);
        }
        self.answer_prompt(stdout, stderr).map(Next::TypePassword)
    }

    fn follow_plugin(
        &mut self,
        escalation: &Escalation,
        command: &PluginCommand,
        [stdout, stderr]: [&mut Vec<u8>; 2],
        is_quiet: bool,
    ) -> Result<Next, Refusal> {
        let mut unjudged = None;
        for (text, is_finished) in [&stdout, &stderr].map(|output| (tail(output), output.ends_with(b"\n"))) {
            if self.password_sent && command.failures.iter().any(|phrase| text.contains(phrase)) {
                return Err(Refusal::WrongPassword);
            }
            let waits = is_quiet && !is_finished && !text.is_empty();
            if escalation::shows_prompt(escalation, &text, waits) {
                return self.answer_prompt(stdout, stderr).map(Next::TypePassword);
            }
            if waits && command.judges_prompts && !command.other_lines.iter().any(|line| line == last_line(&text)) {
                unjudged = Some(text);
            }
        }
        Ok(unjudged.map_or(Next::Wait, Next::Judge))
    }

    /// The line to type at a prompt. A second prompt means that the password was wrong.
    pub fn answer_prompt(&mut self, stdout: &mut Vec<u8>, stderr: &mut Vec<u8>) -> Result<String, Refusal> {
        let password = self.escalation.and_then(|it| it.password.as_ref()).ok_or(Refusal::MissingPassword)?;
        if std::mem::replace(&mut self.password_sent, true) {
            return Err(Refusal::WrongPassword);
        }
        stdout.clear();
        stderr.clear();
        Ok(format!("{}\n", password.reveal()))
    }

    /// Whether the command could be given up at this point, and started again, without a second try of the password.
    pub fn is_before_password(&self) -> bool {
        !self.password_sent && self.escalation.is_some_and(|escalation| escalation.password.is_some())
    }

    /// For a command that has ended, with this output unread.
    pub fn ended(&self, stdout: &[u8], stderr: &[u8]) -> Refusal {
        Refusal::Ended { output: self.quote(stdout, stderr), password_sent: self.password_sent }
    }

    /// For a command that has been waited for long enough.
    pub fn stalled(&self, stdout: &[u8], stderr: &[u8]) -> Refusal {
        Refusal::Stalled { output: self.quote(stdout, stderr) }
    }

    /// Output for an error message, without the password, which a terminal or a plugin's command may have echoed.
    fn quote(&self, stdout: &[u8], stderr: &[u8]) -> String {
        let output = unread_output(stdout, stderr);
        let may_repeat = self.password_sent || self.escalation.is_some_and(|it| it.method == Method::Plugin);
        match self.escalation.and_then(|escalation| escalation.password.as_ref()) {
            Some(password) if may_repeat => output.replace(password.reveal(), "********"),
            _ => output,
        }
    }
}

/// It has no newline, `!` or backslash, which csh and fish would trip on, and no bare `$name`, which `sudo -i` would
/// expand. It skips input up to the marker, so a password that nobody read is never evaluated.
fn loader(marker: &str, opening: &str) -> String {
    format!(
        "echo; echo {marker}; {opening}until [ \"${{_e}}\" = {marker} ]; do read -r _e || exit; done; \
         read -r _e && eval \"${{_e}}\""
    )
}

/// The command line for a become plugin to wrap. Its program may give the command a new terminal, as machinectl does.
pub fn loader_for_plugin(shell: &str, marker: &str) -> String {
    in_shell(shell, &format!("[ -t 0 ] && {RAW_TERMINAL}; {}", loader(marker, "")))
}

pub fn in_shell(shell: &str, script: &str) -> String {
    format!("{} -c {}", quote(shell), quote(script))
}

/// Whether the password can only be typed at a terminal, or the program runs only on one.
pub fn starts_on_terminal(escalation: &Escalation) -> bool {
    escalation.method != Method::Sudo && escalation.password.is_some()
        || escalation.command.as_ref().is_some_and(|command| command.needs_terminal)
}

/// Whether another attempt, on a terminal, might get further.
pub fn asks_for_terminal(refusal: &Refusal) -> bool {
    let Refusal::Ended { output, password_sent: false } = refusal else { return false };
    // Each translation of sudo's `requiretty` message has one of these.
    "tty TTY terminal конзол 终端 終端".split(' ').any(|word| find(output.as_bytes(), word).is_some())
}

/// The script that receives a runner and becomes it. folder.sh and bootstrap.sh say what it answers.
pub struct Bootstrap<'a> {
    /// Starts each line of its answers, and names its folder.
    pub name: &'a str,
    pub folders: &'a TempFolders,
    pub folders_to_skip: u32,
    pub uses_cache: bool,
    /// Whether the runner is to serve the login user's runner, and not the controller.
    pub is_relayed: bool,
}

impl Bootstrap<'_> {
    pub fn script(&self) -> String {
        self.up_to_folder() + &without_comments(include_str!("bootstrap.sh"))
    }

    /// Says what kind of host this is, and so which runner it needs.
    pub fn opening(&self) -> String {
        format!("echo {} host $(uname -sm); ", self.name)
    }

    /// For a connection without a stream: the opening, and a script that only makes the folder and leaves it there.
    pub fn folder_script(&self) -> String {
        self.opening() + &self.up_to_folder() + "_dir=\n"
    }

    fn up_to_folder(&self) -> String {
        let Self { name, folders_to_skip, .. } = *self;
        let remote_tmp = self.folders.remote_tmp.as_deref().map(expanding).unwrap_or_default();
        let system: Vec<_> = self.folders.system.iter().map(|folder| expanding(folder)).collect();
        let mut script = format!(
            "_name={name} _skip={folders_to_skip} _caches= _relay={} _remote_tmp={remote_tmp}\n\
             set -- \"$_remote_tmp\" \"$TMPDIR\" {} /dev/shm \"$HOME\"\n",
            if self.is_relayed { name } else { "" },
            system.join(" ")
        );
        if self.uses_cache {
            script += &format!("_caches=yes\n{}", without_comments(include_str!("cache.sh")));
        }
        script + &without_comments(include_str!("folder.sh"))
    }
}

/// The end of what a command said and nobody read, for an error message.
pub fn unread_output(stdout: &[u8], stderr: &[u8]) -> String {
    [tail(stdout), tail(stderr)].join("\n").trim().into()
}

pub fn tail(bytes: &[u8]) -> String {
    String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(2000)..]).replace('\r', "").trim().into()
}

/// Finds a marker in bytes. It must be fast, since every byte of a file that the shell mode reads passes through it.
pub fn find(bytes: &[u8], needle: &str) -> Option<usize> {
    memchr::memmem::find(bytes, needle.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_echoed_password_is_not_repeated() {
        let (words, prompts, folders) = Default::default();
        let password = Some("secret".to_owned().into());
        let su =
            Escalation { method: Method::Su, user: "root".into(), words, password, prompts, folders, command: None };
        let mut launch = Launch::new(Some(&su));
        assert!(matches!(launch.advance(&mut b"Password: ".into(), &mut Vec::new(), true), Ok(Next::TypePassword(_))));
        let output = "********\nno shell".into();
        assert_eq!(launch.ended(b"secret\nno shell", b""), Refusal::Ended { output, password_sent: true });
    }
}
