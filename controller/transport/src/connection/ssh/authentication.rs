//! Logging in with ssh2: keys, the agent, then the password.

use std::path::PathBuf;
use std::time::Instant;

use base::config::exact_file::{byte_order_mark, file_start};
use base::diagnostic::{Diagnostic, trace, warn};
use ssh2::{Agent, ErrorCode, KeyboardInteractivePrompt, Prompt, PublicKey, Session};

use super::attempt::{Attempt, LoginFailure, failure};
use super::host_key::Trust;
use super::keys::{self, KeyFile, is_plain};
use super::known_hosts::SshKey;
use super::link::SshLink;
use super::options::SshOptions;
use crate::connection::Secret;

/// libssh2's codes for the server saying no, as opposed to a failure on the way.
const DENIALS: [ErrorCode; 3] = [ErrorCode::Session(-15), ErrorCode::Session(-18), ErrorCode::Session(-19)];

/// So many can be tried in vain without a server's hanging up. One that wants no login at all still lets us in then.
const FEW_KEYS: usize = 2;

/// What the user has to log in with.
struct Keys {
    agent: Option<Agent>,
    in_agent: Vec<PublicKey>,
    files: Vec<KeyFile>,
}

impl Keys {
    fn find(session: &Session, options: &SshOptions) -> Self {
        let (agent, in_agent) = keys::agent(session, options).unzip();
        let files = options.identity_files().iter().map(|path| KeyFile::read(path)).collect();
        Self { agent, in_agent: in_agent.unwrap_or_default(), files }
    }

    fn count(&self) -> usize {
        self.in_agent.len()
            + self.files.iter().filter(|file| file.path.exists() && !file.is_among(&self.in_agent)).count()
    }
}

struct Authentication<'a> {
    link: &'a SshLink,
    attempt: &'a Attempt<'a>,
    user: &'a str,
    /// Why OpenSSH might get in where we did not.
    reason_for_openssh: Option<String>,
    /// A key whose passphrase is missing or wrong.
    locked: Option<PathBuf>,
}

pub fn log_in(link: &SshLink, attempt: &Attempt, trust: Trust) -> Result<(), LoginFailure> {
    let (options, session) = (attempt.options, &link.session);
    let mut login = Authentication { link, attempt, user: &options.user, reason_for_openssh: None, locked: None };
    let is_among = |methods: &str, method: &str| methods.split(',').any(|other| other == method);
    let password = if trust == Trust::Full { attempt.route.password.as_ref().map(Secret::reveal) } else { None };
    let mut keys = Some(Keys::find(session, options));
    // Asking what the server offers takes a round trip, which is spared where the answer would change nothing.
    let has_only_keys =
        attempt.route.password.is_none() && options.may_use("publickey") && !options.is_off("PubkeyAuthentication");
    let count = keys.iter().map(Keys::count).sum::<usize>() + usize::from(attempt.route.key.is_some());
    let mut offered =
        if has_only_keys && (1..=FEW_KEYS).contains(&count) { "publickey".into() } else { login.methods()? };
    let (mut tried, mut password_was_tried, mut password_was_wrong) = (Vec::new(), false, false);

    // A server that wants several methods offers each only after the one before.
    while let Some(method) = options.login_methods().find(|name| is_among(&offered, name) && !tried.contains(name)) {
        tried.push(method);
        // A wrong password is tried only once, so that it does not lock the account.
        let untried_password = if password_was_tried { None } else { password };
        match (method, untried_password) {
            ("publickey", _) if !options.is_off("PubkeyAuthentication") => {
                keys.take().map_or(Ok(()), |keys| login.try_keys(keys))?
            }
            ("password", Some(password)) if !options.is_off("PasswordAuthentication") => {
                login.attempt("the password", || session.userauth_password(&options.user, password))?;
            }
            ("keyboard-interactive", Some(password))
                if !options.is_off("KbdInteractiveAuthentication")
                    && !options.is_off("ChallengeResponseAuthentication") =>
            {
                let mut typist = PasswordResponder(Some(password));
                login.attempt("the password", || session.userauth_keyboard_interactive(&options.user, &mut typist))?;
            }
            _ => continue,
        }
        offered = login.methods().unwrap_or(offered);
        if method != "publickey" {
            (password_was_tried, password_was_wrong) = (true, is_among(&offered, method));
        }
    }
    if session.authenticated() {
        return Ok(());
    }

    let denied = format!("{}@{}: Permission denied ({offered}).", options.user, options.host_name);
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
    fn methods(&self) -> Result<String, LoginFailure> {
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
        Ok(listed.map_err(|error| LoginFailure::Transient(failure(error.message())))?.into())
    }

    /// Does nothing once logged in. Returns whether the server got to judge it.
    fn attempt(&self, what: &str, step: impl FnMut() -> Result<(), ssh2::Error>) -> Result<bool, LoginFailure> {
        if self.link.session.authenticated() {
            return Ok(true);
        }
        let asked = Instant::now();
        let outcome = self.link.drive(&mut self.link.lock(), self.attempt.stop, step)?;
        if outcome.is_ok() {
            self.link.distance.note_answer(asked.elapsed());
        }
        trace(self.attempt.host, || {
            format!("LOGIN with {what}: {}", outcome.as_ref().map_or_else(|e| e.message(), |()| "accepted"))
        });
        Ok(outcome.is_ok()
            || outcome.is_err_and(|error| DENIALS.contains(&error.code()) && !error.message().contains("Callback")))
    }

    /// Keys that were named go first, since servers allow only a few attempts.
    fn try_keys(&mut self, Keys { agent, mut in_agent, mut files }: Keys) -> Result<(), LoginFailure> {
        let (route, options, session, user) = (self.attempt.route, self.attempt.options, &self.link.session, self.user);
        if let Some(key) = &route.key {
            let passphrase = route.passphrase.as_ref().map(Secret::reveal);
            let step = || session.userauth_pubkey_memory(user, None, key.reveal(), passphrase);
            if !self.attempt("ansible_private_key", step)? {
                let report = failure("ansible_private_key could not be read as a private key.");
                return Err(LoginFailure::lasting(report.hint("Check it, and ansible_private_key_passphrase.")));
            }
        }
        if options.value("IdentityFile").is_some() || options.is_on("IdentitiesOnly") {
            for file in std::mem::take(&mut files) {
                let held = file.public.as_ref().and_then(|key| in_agent.iter().position(|held| held.blob() == key.0));
                match held.zip(agent.as_ref()) {
                    Some((index, agent)) => self.try_agent_key(agent, &in_agent.remove(index))?,
                    None => self.try_file(&file)?,
                }
            }
        }
        if let Some(agent) = agent.as_ref()
            && !options.is_on("IdentitiesOnly")
        {
            for key in in_agent.iter() {
                self.try_agent_key(agent, key)?;
            }
        }
        files.retain(|file| !file.is_among(&in_agent));
        for file in &files {
            self.try_file(file)?;
        }
        Ok(())
    }

    fn try_agent_key(&mut self, agent: &Agent, key: &PublicKey) -> Result<(), LoginFailure> {
        let public = SshKey(key.blob().into());
        let kind = public.kind();
        if !is_plain(&public) || !self.attempt(&format!("the agent's {kind} key"), || agent.userauth(self.user, key))? {
            self.reason_for_openssh.get_or_insert_with(|| format!("ssh2 cannot use the agent's {kind} key"));
        }
        Ok(())
    }

    fn try_file(&mut self, file: &KeyFile) -> Result<(), LoginFailure> {
        let (path, passphrase) = (&file.path, self.attempt.route.passphrase.as_ref().map_or("", Secret::reveal));
        let step = || self.link.session.userauth_pubkey_file(self.user, None, path, Some(passphrase));
        if !path.exists()
            || (file.public.as_ref().is_none_or(is_plain) && self.attempt(&path.to_string_lossy(), step)?)
        {
            return Ok(());
        }
        if file.cipher.is_some() {
            self.locked.get_or_insert_with(|| path.clone());
        } else {
            if let Some(complaint) = byte_order_mark(&file_start(path), path, "which no SSH client accepts") {
                warn(complaint);
            }
            self.reason_for_openssh.get_or_insert_with(|| format!("ssh2 cannot use {}", path.display()));
        }
        Ok(())
    }
}

/// Types the password at the first hidden prompt, and nothing at any other.
struct PasswordResponder<'a>(Option<&'a str>);

impl KeyboardInteractivePrompt for PasswordResponder<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt]) -> Vec<String> {
        prompts.iter().map(|prompt| self.0.take_if(|_| !prompt.echo).unwrap_or_default().into()).collect()
    }
}
