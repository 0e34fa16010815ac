//! Logging in with ssh2: keys, the agent, then the password.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::time::Instant;

use base::config::exact_file::{byte_order_mark, file_start};
use base::diagnostic::{Diagnostic, trace, warn};
use ssh2::{Agent, ErrorCode, KeyboardInteractivePrompt, Prompt, PublicKey};

use super::attempt::{Attempt, LoginFailure, failure};
use super::host_key::Trust;
use super::keys::{self, KeyFile, is_plain};
use super::known_hosts::SshKey;
use super::link::SshLink;
use super::options::SshOptions;
use crate::connection::Secret;

/// libssh2's codes for the server saying no, as opposed to a failure on the way.
const DENIALS: [ErrorCode; 2] = [ErrorCode::Session(-15), ErrorCode::Session(-18)];
/// Its code for a key that the server knows, and that did not complete the login.
const NOT_ENOUGH: ErrorCode = ErrorCode::Session(-19);

/// So many can be tried in vain without a server's hanging up. One that wants no login at all still lets us in then.
const FEW_KEYS: usize = 2;

enum Key<'a> {
    /// `ansible_private_key`.
    Given(&'a Secret),
    File(KeyFile),
    InAgent(PublicKey),
}

/// Keys that were named go first, since servers allow only a few attempts.
fn keys_in_order<'a>(attempt: &Attempt<'a>, mut in_agent: Vec<PublicKey>) -> VecDeque<Key<'a>> {
    let options = attempt.options;
    let mut keys = VecDeque::from_iter(attempt.route.key.as_ref().map(Key::Given));
    let mut files: Vec<_> = options.identity_files().iter().map(|path| KeyFile::read(path)).collect();
    if options.value("IdentityFile").is_some() || options.is_on("IdentitiesOnly") {
        for file in std::mem::take(&mut files) {
            let held = file.public.as_ref().and_then(|key| in_agent.iter().position(|held| held.blob() == key.0));
            keys.push_back(held.map_or(Key::File(file), |index| Key::InAgent(in_agent.remove(index))));
        }
    }
    files.retain(|file| !file.is_among(&in_agent));
    if !options.is_on("IdentitiesOnly") {
        keys.extend(in_agent.into_iter().map(Key::InAgent));
    }
    keys.extend(files.into_iter().map(Key::File));
    keys.retain(|key| !matches!(key, Key::File(file) if !file.path.exists()));
    keys
}

/// What came of one key or password.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    /// The server has taken it, and may want more.
    Taken,
    Denied,
    /// It did not reach the server.
    Unusable,
}

struct Authentication<'a> {
    link: &'a SshLink,
    attempt: &'a Attempt<'a>,
    user: &'a str,
    agent: Option<Agent>,
    /// Why OpenSSH might get in where we did not.
    reason_for_openssh: Option<String>,
    /// A key whose passphrase is missing or wrong.
    locked: Option<PathBuf>,
    /// What the server has sent for the user to read, such as /etc/nologin.
    banners: Vec<String>,
}

pub fn log_in(link: &SshLink, attempt: &Attempt, trust: Trust) -> Result<(), LoginFailure> {
    let (options, session, user) = (attempt.options, &link.session, attempt.options.user.as_str());
    let (agent, in_agent) = keys::agent(session, options).unzip();
    let mut keys = keys_in_order(attempt, in_agent.unwrap_or_default());
    let (reason_for_openssh, locked, banners) = Default::default();
    let mut login = Authentication { link, attempt, user, agent, reason_for_openssh, locked, banners };
    let is_among = |methods: &str, method: &str| methods.split(',').any(|other| other == method);
    let password = if trust == Trust::Full { attempt.route.password.as_ref().map(Secret::reveal) } else { None };
    if !options.may_use("publickey") || options.is_off("PubkeyAuthentication") {
        keys.clear();
    }
    // Asking what the server offers takes a round trip, which is spared where the answer would change nothing.
    let mut is_guessed = attempt.route.password.is_none() && (1..=FEW_KEYS).contains(&keys.len());
    let mut offered = if is_guessed { "publickey".into() } else { login.methods()? };
    let (mut typed_for, mut password_was_wrong) = (Vec::new(), false);

    // A server that wants several methods offers each only after the one before, and may want two keys.
    while !session.authenticated() {
        // A wrong password is tried only once, so that it does not lock the account.
        let may_type = |method| password.is_some() && !password_was_wrong && !typed_for.contains(&method);
        let next = options.login_methods().filter(|name| is_among(&offered, name)).find(|name| match *name {
            "publickey" => !keys.is_empty(),
            "password" => may_type(*name) && !options.is_off("PasswordAuthentication"),
            "keyboard-interactive" => {
                may_type(*name)
                    && !options.is_off("KbdInteractiveAuthentication")
                    && !options.is_off("ChallengeResponseAuthentication")
            }
            _ => false,
        });
        let Some(method) = next else { break };
        if let Some(key) = keys.pop_front_if(|_| method == "publickey") {
            if login.try_key(&key)? == Verdict::Taken {
                (offered, is_guessed) = (login.methods()?, false);
            }
            continue;
        }
        let mut typist = PasswordResponder(password);
        login.attempt("the password", || match method {
            "password" => session.userauth_password(user, password.unwrap_or_default()),
            _ => session.userauth_keyboard_interactive(user, &mut typist),
        })?;
        typed_for.push(method);
        offered = login.methods()?;
        // A server that asked nothing at the keyboard has not seen the password.
        password_was_wrong = is_among(&offered, method) && (method == "password" || typist.0.is_none());
    }
    if is_guessed || login.reason_for_openssh.is_some() || login.locked.is_some() {
        offered = login.methods()?;
    }
    if session.authenticated() {
        return Ok(());
    }

    let denied = login.after_banners(format!("{user}@{}: Permission denied ({offered}).", options.host_name));
    attempt.stop.check()?;
    if password_was_wrong {
        return Err(LoginFailure::lasting(wrong_password(&denied)));
    }
    if let Some(file) = login.locked {
        let hint = format!("Add {} to ssh-agent, or give its ansible_private_key_passphrase.", file.display());
        return Err(LoginFailure::lasting(failure(denied).hint(hint)));
    }
    Err(match (login.reason_for_openssh, options.identity_files().into_iter().find(|file| !file.exists())) {
        (Some(reason_for_openssh), _) => LoginFailure::Unsupported(reason_for_openssh, failure(denied)),
        (_, Some(missing)) => {
            LoginFailure::lasting(failure(format!("no such identity: {}. {denied}", missing.display())))
        }
        _ => {
            LoginFailure::lasting(failure(denied).hint("Check ansible_user and the key, or pass -k to use a password."))
        }
    })
}

pub fn wrong_password(detail: &str) -> Diagnostic {
    Diagnostic::new(format!("Invalid/incorrect password: {detail}"))
        .hint("Check ansible_user, and -k or ansible_password.")
}

impl Authentication<'_> {
    /// The ways to log in that the server offers now, separated by commas.
    fn methods(&mut self) -> Result<String, LoginFailure> {
        let session = &self.link.session;
        if session.authenticated() {
            return Ok(String::new());
        }
        let listed =
            self.link.drive(&mut self.link.lock(), self.attempt.stop, || match session.auth_methods(self.user) {
                // A server may accept the user without any authentication.
                Err(_) if session.authenticated() => Ok(""),
                listed => listed,
            })?;
        self.note_banner();
        listed.map(String::from).map_err(|_| self.hung_up())
    }

    fn note_banner(&mut self) {
        let banner = self.link.session.userauth_banner().ok().flatten().unwrap_or_default();
        // A terminal must not act on what a server says.
        let banner = banner.replace(|character: char| character.is_control() && !"\n\t".contains(character), "");
        if !banner.trim().is_empty() && !self.banners.contains(&banner) {
            self.banners.push(banner);
        }
    }

    fn after_banners(&self, message: String) -> String {
        self.banners.iter().flat_map(|banner| [banner.trim_end(), "\n"]).collect::<String>() + &message
    }

    /// sshd hangs up when PAM turns the account down, as it does while /etc/nologin exists, and says why in a banner.
    fn hung_up(&mut self) -> LoginFailure {
        // libssh2 looks at a banner that has arrived only when it has just sent a question.
        if let Some(_sink) = self.link.discard_what_is_sent() {
            _ = self.link.session.auth_methods(self.user);
            self.note_banner();
        }
        let SshOptions { host_name, port, .. } = self.attempt.options;
        let report = failure(self.after_banners(format!("Connection closed by {host_name} port {port}")));
        LoginFailure::Transient(
            report.hint(
                "The server hung up during the login. It does that for a barred account, and after too many keys.",
            ),
        )
    }

    fn attempt(&mut self, what: &str, step: impl FnMut() -> Result<(), ssh2::Error>) -> Result<Verdict, LoginFailure> {
        let asked = Instant::now();
        let outcome = self.link.drive(&mut self.link.lock(), self.attempt.stop, step)?;
        if outcome.is_ok() {
            self.link.distance.note_answer(asked.elapsed());
        }
        trace(self.attempt.host, || {
            format!("LOGIN with {what}: {}", outcome.as_ref().map_or_else(|e| e.message(), |()| "accepted"))
        });
        Ok(match outcome {
            Ok(()) => Verdict::Taken,
            Err(error) if error.message().contains("Callback") => Verdict::Unusable,
            Err(error) if error.code() == NOT_ENOUGH => Verdict::Taken,
            Err(error) if DENIALS.contains(&error.code()) => Verdict::Denied,
            Err(_) => Verdict::Unusable,
        })
    }

    fn try_key(&mut self, key: &Key) -> Result<Verdict, LoginFailure> {
        let (link, user) = (self.link, self.user);
        let passphrase = self.attempt.route.passphrase.as_ref().map(Secret::reveal);
        match key {
            Key::Given(key) => {
                let step = || link.session.userauth_pubkey_memory(user, None, key.reveal(), passphrase);
                let verdict = self.attempt("ansible_private_key", step)?;
                if verdict == Verdict::Unusable {
                    self.methods()?;
                    let report = failure("ansible_private_key could not be read as a private key.");
                    return Err(LoginFailure::lasting(report.hint("Check it, and ansible_private_key_passphrase.")));
                }
                Ok(verdict)
            }
            Key::InAgent(key) => self.try_agent_key(key),
            Key::File(file) => self.try_file(file, passphrase.unwrap_or_default()),
        }
    }

    fn try_agent_key(&mut self, key: &PublicKey) -> Result<Verdict, LoginFailure> {
        let (public, user, agent) = (SshKey(key.blob().into()), self.user, self.agent.take());
        let name = format!("the agent's {} key", public.kind());
        let verdict = match &agent {
            Some(agent) if is_plain(&public) => self.attempt(&name, || agent.userauth(user, key))?,
            _ => Verdict::Unusable,
        };
        self.agent = agent;
        if verdict == Verdict::Unusable {
            self.reason_for_openssh.get_or_insert_with(|| format!("ssh2 cannot use {name}"));
        }
        Ok(verdict)
    }

    fn try_file(&mut self, file: &KeyFile, passphrase: &str) -> Result<Verdict, LoginFailure> {
        let (path, link, user) = (&file.path, self.link, self.user);
        if file.public.as_ref().is_none_or(is_plain) {
            let step = || link.session.userauth_pubkey_file(user, None, path, Some(passphrase));
            match self.attempt(&path.to_string_lossy(), step)? {
                Verdict::Unusable => {}
                verdict => return Ok(verdict),
            }
        }
        if file.cipher.is_some() {
            self.locked.get_or_insert_with(|| path.clone());
        } else {
            if let Some(complaint) = byte_order_mark(&file_start(path), path, "which no SSH client accepts") {
                warn(complaint);
            }
            self.reason_for_openssh.get_or_insert_with(|| format!("ssh2 cannot use {}", path.display()));
        }
        Ok(Verdict::Unusable)
    }
}

/// Types the password at the first hidden prompt, and nothing at any other.
struct PasswordResponder<'a>(Option<&'a str>);

impl KeyboardInteractivePrompt for PasswordResponder<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt]) -> Vec<String> {
        prompts.iter().map(|prompt| self.0.take_if(|_| !prompt.echo).unwrap_or_default().into()).collect()
    }
}
