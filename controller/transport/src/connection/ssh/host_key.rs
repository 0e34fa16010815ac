//! What to do about the key that a server shows.

use base::diagnostic::{Diagnostic, warn};
use parking_lot::Mutex;
use pycompat::shlex::quote;

use super::attempt::{Attempt, LoginFailure, failure};
use super::known_hosts::{KeyVerdict, KnownHosts, SshKey};
use super::terminal;

/// Whether it is safe to tell this server a password.
#[derive(PartialEq)]
pub enum Trust {
    Full,
    /// Its key has changed, and checking is off.
    KeysOnly,
}

pub fn verify(attempt: &Attempt, known: &KnownHosts, key: &SshKey) -> Result<Trust, LoginFailure> {
    let options = attempt.options;
    let name = &known.name;
    let shown = format!("The {} key of {name}, {},", key.kind(), key.fingerprint());
    let refuse = |problem: String, remedy: String| {
        Err(LoginFailure::lasting(failure(format!("Host key verification failed. {shown} {problem}. {remedy}"))))
    };
    match known.judge(key) {
        KeyVerdict::Known => Ok(Trust::Full),
        KeyVerdict::Revoked(file, line) => {
            refuse(format!("is revoked in {}:{line}", file.display()), "Give the host a new key.".into())
        }
        KeyVerdict::Changed(file, line) if options.is_off("StrictHostKeyChecking") => {
            let message = format!("{shown} has changed from the one in {}:{line}.", file.display());
            warn(Diagnostic::new(message).hint("Host key checking is off, so errand goes on, but sends no password."));
            Ok(Trust::KeysOnly)
        }
        KeyVerdict::Changed(file, line) => refuse(
            format!("has changed from the one in {}:{line}", file.display()),
            format!(
                "Someone may be intercepting the connection. If the change is expected, run: ssh-keygen -f {} -R {}",
                quote(&file.to_string_lossy()),
                quote(name)
            ),
        ),
        KeyVerdict::Unknown => {
            let is_accepted = match options.value("StrictHostKeyChecking").unwrap_or("ask").to_lowercase().as_str() {
                "no" | "off" | "false" | "accept-new" => true,
                "ask" if !options.is_on("BatchMode") => {
                    let question = format!("{shown} is not known.\nTrust it and go on (yes/no)? ");
                    terminal::confirm(&question, attempt.stop)?
                }
                _ => false,
            };
            if !is_accepted {
                return refuse("is not known".into(), remedy_for_unknown(attempt, known));
            }
            remember(attempt, key);
            Ok(Trust::Full)
        }
    }
}

pub fn remedy_for_unknown(attempt: &Attempt, known: &KnownHosts) -> String {
    let file = known.own_file.as_deref().map_or("~/.ssh/known_hosts".into(), |path| path.to_string_lossy());
    let (port, host) = (attempt.options.port, quote(&attempt.options.host_name));
    format!("If that is the right fingerprint, run: ssh-keyscan -p {port} {host} >> {}", quote(&file))
}

fn remember(attempt: &Attempt, key: &SshKey) {
    // Several inventory names may lead to one server at once, and it should get one line.
    static ADDING: Mutex<()> = Mutex::new(());
    let _turn = ADDING.lock();
    let known = KnownHosts::read(attempt.options);
    if known.judge(key) == KeyVerdict::Unknown
        && let Err(error) = known.add(key, attempt.options.is_on("HashKnownHosts"))
    {
        warn(Diagnostic::from(error).context(format!("Could not add the key of {} to known_hosts", known.name)));
    }
}
