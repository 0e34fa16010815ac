//! Logging in with ssh2: keys, the agent, then the password.

use std::path::{Path, PathBuf};

use ssh2::{Agent, ErrorCode, KeyboardInteractivePrompt, Prompt, PublicKey};

use super::host_key::Trust;
use super::known_hosts::Key;
use super::link::Link;
use super::{Dial, Refusal, failure};
use crate::config::mishaps::{byte_order_mark, file_start};
use crate::connection::Secret;
use crate::diagnostic::{Diagnostic, trace, warn};

/// libssh2's codes for the server saying no, as opposed to a failure on the way.
const DENIALS: [ErrorCode; 3] = [ErrorCode::Session(-15), ErrorCode::Session(-18), ErrorCode::Session(-19)];

struct Login<'a> {
    link: &'a Link,
    dial: &'a Dial<'a>,
    user: &'a str,
    /// Why OpenSSH might get in where we did not.
    doubt: Option<String>,
}

pub fn log_in(link: &Link, dial: &Dial, trust: Trust) -> Result<(), Refusal> {
    let (options, session) = (dial.options, &link.session);
    let mut login = Login { link, dial, user: &options.user, doubt: None };
    let mut offered = login.methods()?;
    let is_among = |methods: &str, method: &str| methods.split(',').any(|other| other == method);
    let password = dial.route.password.as_ref().filter(|_| trust == Trust::Full).map(Secret::reveal);
    let mut password_was_tried = false;

    let order = options.value("PreferredAuthentications").unwrap_or("publickey,password,keyboard-interactive");
    for method in order.split(',') {
        if session.authenticated() || !is_among(&offered, method) {
            continue;
        }
        // A wrong password is tried only once, so that it does not lock the account.
        match (method, password.filter(|_| !password_was_tried)) {
            ("publickey", _) if !options.is_off("PubkeyAuthentication") => {
                login.try_keys()?;
                // A server that wants both a key and a password offers the second only after the first.
                offered = login.methods().unwrap_or(offered);
            }
            ("password", Some(password)) if !options.is_off("PasswordAuthentication") => {
                password_was_tried = true;
                login.attempt("the password", || session.userauth_password(&options.user, password))?;
            }
            ("keyboard-interactive", Some(password))
                if !options.is_off("KbdInteractiveAuthentication")
                    && !options.is_off("ChallengeResponseAuthentication") =>
            {
                password_was_tried = true;
                let mut typist = Typist(Some(password));
                login.attempt("the password", || session.userauth_keyboard_interactive(&options.user, &mut typist))?;
            }
            _ => {}
        }
    }
    if session.authenticated() {
        return Ok(());
    }

    let denied = format!("{}@{}: Permission denied ({offered}).", options.user, options.host_name);
    dial.stop.check()?;
    if password_was_tried {
        return Err(Refusal::lasting(wrong_password(&denied)));
    }
    if is_among(&offered, "gssapi-with-mic") && options.is_on("GSSAPIAuthentication") {
        login.doubt.get_or_insert_with(|| "the server offers GSSAPI".into());
    }
    if options.is_on("ControlPath") {
        login.doubt.get_or_insert_with(|| "a master connection may be open at the ControlPath".into());
    }
    Err(match (login.doubt, options.identity_files().into_iter().find(|file| !file.exists())) {
        (Some(doubt), _) => Refusal::Unsupported(doubt, failure(denied)),
        (_, Some(missing)) => Refusal::lasting(failure(format!("no such identity: {}. {denied}", missing.display()))),
        _ => Refusal::lasting(failure(denied).hint("Check ansible_user and the key, or pass -k to use a password.")),
    })
}

pub fn wrong_password(detail: &str) -> Diagnostic {
    Diagnostic::new(format!("Invalid/incorrect password: {detail}"))
        .hint("Check ansible_user, and -k or ansible_password.")
}

impl Login<'_> {
    /// The ways to log in that the server offers now, separated by commas.
    fn methods(&self) -> Result<String, Refusal> {
        let session = &self.link.session;
        if session.authenticated() {
            return Ok(String::new());
        }
        let listed =
            self.link.drive(&mut self.link.lock(), self.dial.stop, || match session.auth_methods(self.user) {
                // A server may let the user in for the asking.
                Err(_) if session.authenticated() => Ok(""),
                listed => listed,
            })?;
        Ok(listed.map_err(|error| Refusal::Passing(failure(error.message())))?.into())
    }

    /// Does nothing once logged in. Returns whether the server got to judge it.
    fn attempt(&self, what: &str, step: impl FnMut() -> Result<(), ssh2::Error>) -> Result<bool, Refusal> {
        if self.link.session.authenticated() {
            return Ok(true);
        }
        let outcome = self.link.drive(&mut self.link.lock(), self.dial.stop, step)?;
        trace(self.dial.host, || {
            format!("LOGIN with {what}: {}", outcome.as_ref().map_or_else(|e| e.message(), |()| "accepted"))
        });
        Ok(outcome.is_ok()
            || outcome.is_err_and(|error| DENIALS.contains(&error.code()) && !error.message().contains("Callback")))
    }

    /// Keys that were named go first, since servers allow only a few attempts.
    fn try_keys(&mut self) -> Result<(), Refusal> {
        let (route, options, session, user) = (self.dial.route, self.dial.options, &self.link.session, self.user);
        if let Some(key) = &route.key {
            let passphrase = route.passphrase.as_ref().map(Secret::reveal);
            let step = || session.userauth_pubkey_memory(user, None, key.reveal(), passphrase);
            if !self.attempt("ansible_private_key", step)? {
                let report = failure("ansible_private_key could not be read as a private key.");
                return Err(Refusal::lasting(report.hint("Check it, and ansible_private_key_passphrase.")));
            }
        }
        let (agent, mut in_agent) = self.agent().map_or((None, Vec::new()), |(agent, keys)| (Some(agent), keys));
        let mut files = options.identity_files();
        if options.value("IdentityFile").is_some() || options.is_on("IdentitiesOnly") {
            for file in std::mem::take(&mut files) {
                let held = public_key(&file).and_then(|key| in_agent.iter().position(|held| held.blob() == key.0));
                match held.zip(agent.as_ref()) {
                    Some((index, agent)) => self.try_agent_key(agent, &in_agent.remove(index))?,
                    None => self.try_file(&file)?,
                }
            }
        }
        if let Some(agent) = agent.as_ref().filter(|_| !options.is_on("IdentitiesOnly")) {
            in_agent.iter().try_for_each(|key| self.try_agent_key(agent, key))?;
        }
        files.retain(|file| !public_key(file).is_some_and(|key| in_agent.iter().any(|held| held.blob() == key.0)));
        files.iter().try_for_each(|file| self.try_file(file))
    }

    fn agent(&self) -> Option<(Agent, Vec<PublicKey>)> {
        let options = self.dial.options;
        let socket: PathBuf = match options.value("IdentityAgent").unwrap_or("SSH_AUTH_SOCK") {
            "none" => return None,
            "SSH_AUTH_SOCK" => std::env::var_os("SSH_AUTH_SOCK")?.into(),
            name if name.starts_with('$') && !name.starts_with("${") => std::env::var_os(&name[1..])?.into(),
            path => options.expand_path(path)?,
        };
        let mut agent = self.link.session.agent().ok()?;
        agent.set_identity_path(&socket).and_then(|()| agent.connect()).and_then(|()| agent.list_identities()).ok()?;
        let keys = agent.identities().ok()?;
        Some((agent, keys))
    }

    fn try_agent_key(&mut self, agent: &Agent, key: &PublicKey) -> Result<(), Refusal> {
        let kind = Key(key.blob().into()).kind().to_owned();
        let is_plain = !kind.contains("-cert-") && !kind.starts_with("sk-");
        if !is_plain || !self.attempt(&format!("the agent's {kind} key"), || agent.userauth(self.user, key))? {
            self.doubt.get_or_insert_with(|| format!("ssh2 cannot use the agent's {kind} key"));
        }
        Ok(())
    }

    fn try_file(&mut self, file: &Path) -> Result<(), Refusal> {
        let passphrase = self.dial.route.passphrase.as_ref().map_or("", Secret::reveal);
        let step = || self.link.session.userauth_pubkey_file(self.user, None, file, Some(passphrase));
        let is_fido = public_key(file).is_some_and(|key| key.kind().starts_with("sk-"));
        if file.exists() && (is_fido || !self.attempt(&file.to_string_lossy(), step)?) {
            byte_order_mark(&file_start(file), file, "which no SSH client accepts").into_iter().for_each(warn);
            self.doubt
                .get_or_insert_with(|| format!("ssh2 cannot use {}, which may need a passphrase", file.display()));
        }
        Ok(())
    }
}

/// `IdentityFile` may name either half of a pair.
fn public_key(file: &Path) -> Option<Key> {
    let read = |path: &Path| Key::parse(&std::fs::read_to_string(path).ok()?);
    read(format!("{}.pub", file.display()).as_ref()).or_else(|| read(file))
}

/// Types the password at the first hidden prompt, and nothing at any other.
struct Typist<'a>(Option<&'a str>);

impl KeyboardInteractivePrompt for Typist<'_> {
    fn prompt(&mut self, _user: &str, _instructions: &str, prompts: &[Prompt]) -> Vec<String> {
        prompts.iter().map(|prompt| self.0.take_if(|_| !prompt.echo).unwrap_or_default().into()).collect()
    }
}
