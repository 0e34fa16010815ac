//! The user's keys, and whether some of them would serve only OpenSSH.
//!
//! That must be known before connecting. Since 9.8, sshd counts each failed login against its source address and
//! locks out one that fails a few times, even if another client got in after each.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use base::open_files;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ssh2::{Agent, PublicKey, Session};

use super::known_hosts::SshKey;
use super::options::SshOptions;
use super::route::SshRoute;
use super::terminal;

/// The ciphers of private keys that ssh2 can undo.
const CIPHERS: &[&str] = &["aes128-ctr", "aes192-ctr", "aes256-ctr", "aes128-cbc", "aes192-cbc", "aes256-cbc"];

/// Why OpenSSH might get in where ssh2 would not.
pub fn only_for_openssh(route: &SshRoute, options: &SshOptions) -> Option<String> {
    if options.is_on("GSSAPIAuthentication") && options.may_use("gssapi-with-mic") && has_kerberos_ticket() {
        return Some("ssh2 lacks GSSAPI, and there is a Kerberos ticket".into());
    }
    if options.is_off("PubkeyAuthentication") || !options.may_use("publickey") {
        return None;
    }
    let held = Session::new().ok().and_then(|session| agent(&session, options)).map(|(_, keys)| keys);
    let held: Vec<SshKey> = held.iter().flatten().map(|key| SshKey(key.blob().into())).collect();
    let files: Vec<KeyFile> = options.identity_files().iter().map(|path| KeyFile::read(path)).collect();
    let is_offered =
        |key: &SshKey| !options.is_on("IdentitiesOnly") || files.iter().any(|file| file.public.as_ref() == Some(key));
    if let Some(key) = held.iter().find(|key| is_offered(key) && !is_plain(key)) {
        return Some(format!("ssh2 cannot use the agent's {} key", key.kind()));
    }
    for file in files.iter().filter(|file| file.public.as_ref().is_none_or(|key| !held.contains(key))) {
        let path = file.path.display();
        if let Some(key) = file.public.as_ref().filter(|key| !is_plain(key)) {
            return Some(format!("ssh2 cannot use the {} key {path}", key.kind()));
        }
        match (&file.cipher, &route.passphrase) {
            (Some(cipher), Some(_)) if !CIPHERS.contains(&cipher.as_str()) => {
                return Some(format!("ssh2 cannot use {path}, which is encrypted with {cipher}"));
            }
            (Some(_), None) if terminal::is_attended() || options.is_on("UseKeychain") => {
                return Some(format!("ssh2 cannot use {path}, which needs a passphrase"));
            }
            _ => {}
        }
    }
    None
}

/// Neither a certificate nor a FIDO key, nor of a kind that is newer than ssh2.
pub fn is_plain(key: &SshKey) -> bool {
    let curve = key.kind().strip_prefix("ecdsa-sha2-nistp");
    matches!(key.kind(), "ssh-rsa" | "ssh-ed25519" | "ssh-dss") || matches!(curve, Some("256" | "384" | "521"))
}

/// The agent, and the keys that it holds.
pub fn agent(session: &Session, options: &SshOptions) -> Option<(Agent, Vec<PublicKey>)> {
    let socket: PathBuf = match options.value("IdentityAgent").unwrap_or("SSH_AUTH_SOCK") {
        "none" => return None,
        "SSH_AUTH_SOCK" => std::env::var_os("SSH_AUTH_SOCK")?.into(),
        name if name.starts_with('$') && !name.starts_with("${") => std::env::var_os(&name[1..])?.into(),
        path => options.expand_path(path)?,
    };
    let mut agent = session.agent().ok()?;
    agent.set_identity_path(&socket).and_then(|()| agent.connect()).and_then(|()| agent.list_identities()).ok()?;
    let keys = agent.identities().ok()?;
    Some((agent, keys))
}

fn has_kerberos_ticket() -> bool {
    static HAS_TICKET: LazyLock<bool> = LazyLock::new(|| {
        let mut klist = open_files::command("klist");
        match klist.arg("-s").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status() {
            Ok(status) => status.success(),
            Err(_) => {
                let usual_cache = format!("/tmp/krb5cc_{}", rustix::process::getuid().as_raw());
                std::env::var_os("KRB5CCNAME").is_some() || Path::new(&usual_cache).exists()
            }
        }
    });
    *HAS_TICKET
}

/// What a key file tells without its passphrase.
pub struct KeyFile {
    pub path: PathBuf,
    pub public: Option<SshKey>,
    /// What the private half is encrypted with, if it is.
    pub cipher: Option<String>,
}

impl KeyFile {
    /// `IdentityFile` may name either half of a pair.
    pub fn read(path: &Path) -> Self {
        // A key that comes through a pipe can be read only once.
        let read = |path: &Path| if path.is_file() { std::fs::read_to_string(path).ok() } else { None };
        let text = read(path).unwrap_or_default();
        let (cipher, public) = match openssh_header(&text) {
            Some((cipher, public)) => (Some(cipher).filter(|cipher| cipher != "none"), Some(public)),
            None => {
                let beside = read(format!("{}.pub", path.display()).as_ref()).and_then(|text| SshKey::parse(&text));
                // PEM files are left to OpenSSL, which knows all their ciphers.
                (text.contains("ENCRYPTED").then(|| CIPHERS[0].to_owned()), beside.or_else(|| SshKey::parse(&text)))
            }
        };
        Self { path: path.into(), public, cipher }
    }

    pub fn is_among(&self, in_agent: &[PublicKey]) -> bool {
        self.public.as_ref().is_some_and(|key| in_agent.iter().any(|held| held.blob() == key.0))
    }
}

/// The cipher and the public key, which OpenSSH's format for private keys holds in the clear.
fn openssh_header(text: &str) -> Option<(String, SshKey)> {
    let body = text.trim().strip_prefix("-----BEGIN OPENSSH PRIVATE KEY-----")?.split('-').next()?;
    let bytes = STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
    fn field(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
        let (length, rest) = bytes.split_first_chunk()?;
        rest.split_at_checked(u32::from_be_bytes(*length) as usize)
    }
    let (cipher, rest) = field(bytes.strip_prefix(b"openssh-key-v1\0")?)?;
    let (_derivation, rest) = field(rest)?;
    let (_salt, rest) = field(rest)?;
    let (_count, rest) = rest.split_first_chunk::<4>()?;
    Some((String::from_utf8_lossy(cipher).into(), SshKey(field(rest)?.0.into())))
}
