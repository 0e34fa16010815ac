//! Answers the prompts of OpenSSH.
//!
//! ssh runs this program as its `SSH_ASKPASS`, which passes the prompt to the controller over a private socket.
//! So a password is in no argument, environment or file, and prompts for many hosts take turns at the terminal.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use base::diagnostic::{Diagnostic, warn};

use super::route::SshRoute;
use super::terminal;
use crate::connection::{Result, Secret, Stop};

const SOCKET_VARIABLE: &str = "ERRAND_ASKPASS_SOCKET";

/// Exits with the answer if ssh started this process.
pub fn answer_prompt_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    let (Some(socket), Some(prompt), None) = (std::env::var_os(SOCKET_VARIABLE), arguments.next(), arguments.next())
    else {
        return;
    };
    let relay = || -> io::Result<bool> {
        let mut controller = UnixStream::connect(socket)?;
        writeln!(controller, "{}", std::env::var("SSH_ASKPASS_PROMPT").unwrap_or_default())?;
        controller.write_all(prompt.as_encoded_bytes())?;
        controller.shutdown(Shutdown::Write)?;
        Ok(io::copy(&mut controller, &mut io::stdout())? > 0)
    };
    std::process::exit(i32::from(!relay().unwrap_or(false)));
}

pub struct Prompter {
    listener: UnixListener,
    path: PathBuf,
    asked: Vec<String>,
    /// The question about an unknown host key, if the answer was no.
    pub refused_key: Option<String>,
    /// ssh asked for the password twice.
    pub password_was_wrong: bool,
    pub password_was_sent: bool,
}

impl Prompter {
    /// `path` must be in a folder that only this user can enter.
    pub fn attach(command: &mut Command, path: &Path) -> io::Result<Self> {
        let listener = UnixListener::bind(path)?;
        listener.set_nonblocking(true)?;
        command.env(SOCKET_VARIABLE, path).env("SSH_ASKPASS", std::env::current_exe()?);
        // Before OpenSSH 8.4, a DISPLAY and the lack of a terminal are what make it ask this way.
        command
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("DISPLAY", std::env::var_os("DISPLAY").unwrap_or("none".into()));
        let (asked, refused_key) = Default::default();
        Ok(Self {
            listener,
            path: path.into(),
            asked,
            refused_key,
            password_was_wrong: false,
            password_was_sent: false,
        })
    }

    /// Answers a prompt if one is waiting.
    pub fn attend(&mut self, route: &SshRoute, stop: &Stop) -> Result<()> {
        let Ok((mut helper, _)) = self.listener.accept() else { return Ok(()) };
        let mut message = Vec::new();
        _ = helper.set_nonblocking(false).and_then(|()| helper.set_read_timeout(Some(Duration::from_secs(5))));
        _ = (&helper).take(64 << 10).read_to_end(&mut message);
        let message = String::from_utf8_lossy(&message);
        let (kind, prompt) = message.split_once('\n').unwrap_or_default();
        if let Some(answer) = self.answer(kind, prompt, route, stop)? {
            _ = writeln!(helper, "{}", answer.reveal());
        }
        Ok(())
    }

    fn answer(&mut self, kind: &str, prompt: &str, route: &SshRoute, stop: &Stop) -> Result<Option<Secret>> {
        let is_repeated = self.asked.iter().any(|asked| asked == prompt);
        self.asked.push(prompt.into());
        if kind == "none" {
            // Such as a request to touch a security key.
            warn(Diagnostic::new(prompt));
            return Ok(None);
        }
        if kind == "confirm" || prompt.contains("(yes/no") {
            let is_accepted = terminal::confirm(prompt, stop)?;
            self.refused_key = (!is_accepted).then(|| prompt.into());
            return Ok(Some(if is_accepted { "yes" } else { "no" }.to_owned().into()));
        }
        let is_for_key = prompt.starts_with("Enter passphrase") || prompt.starts_with("Enter PIN");
        // A second question that names no password is for a second factor.
        let wants_password = !is_for_key && (!self.password_was_sent || prompt.to_lowercase().contains("password"));
        match (&route.password, &route.passphrase) {
            (_, Some(passphrase)) if is_for_key && !is_repeated => Ok(Some(passphrase.clone())),
            // With a PKCS#11 provider, Ansible's password is the PIN.
            (Some(pin), _) if is_for_key && !is_repeated && route.pkcs11_provider.is_some() => Ok(Some(pin.clone())),
            (Some(_), _) if wants_password && is_repeated => {
                self.password_was_wrong = true;
                Ok(None)
            }
            (Some(password), _) if wants_password => {
                self.password_was_sent = true;
                Ok(Some(password.clone()))
            }
            _ => terminal::ask_secret(prompt, is_for_key && !is_repeated, stop),
        }
    }
}

impl Drop for Prompter {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}
