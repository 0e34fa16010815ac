//! The known_hosts files. libssh2's own reader accepts revoked keys and misses wildcards, so it is not used.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use base::config::decode;
use base::config::exact_file::{byte_order_mark, is_utf16};
use base::diagnostic::warn;
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use sdk::hashed_host;
use sha2::{Digest, Sha256};

use super::config_file::matches_list;
use super::options::SshOptions;

/// A public key in SSH's wire form.
#[derive(Clone, Debug, PartialEq)]
pub struct SshKey(pub Vec<u8>);

impl SshKey {
    pub fn kind(&self) -> &str {
        let name =
            self.0.split_first_chunk().and_then(|(length, rest)| rest.get(..u32::from_be_bytes(*length) as usize));
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_graphic());
        name.and_then(|name| str::from_utf8(name).ok()).filter(is_plain).unwrap_or("unknown")
    }

    pub fn fingerprint(&self) -> String {
        format!("SHA256:{}", STANDARD_NO_PAD.encode(Sha256::digest(&self.0)))
    }

    /// The key in a line such as those of a .pub file.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split_whitespace();
        let (kind, key) = (words.next()?, Self(STANDARD.decode(words.next()?).ok()?));
        (key.kind() == kind).then_some(key)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum KeyMarker {
    None,
    Revoked,
    Authority,
}

struct KnownHost {
    marker: KeyMarker,
    key: SshKey,
    /// False if it names the host only without its port.
    is_exact: bool,
    file: PathBuf,
    line: usize,
}

#[derive(Debug, PartialEq)]
pub enum KeyVerdict {
    Known,
    Unknown,
    /// Another key is on record, in this file and line.
    Changed(PathBuf, usize),
    Revoked(PathBuf, usize),
}

/// What the files say about one host.
pub struct KnownHosts {
    /// As the files spell it: `host`, or `[host]:port`.
    pub name: String,
    bare: String,
    /// Where new keys go.
    pub own_file: Option<PathBuf>,
    records: Vec<KnownHost>,
}

impl KnownHosts {
    /// Nothing is on record yet.
    pub fn of(host: &str, port: u16) -> Self {
        let bare = host.to_lowercase();
        let name = if port == 22 { bare.clone() } else { format!("[{bare}]:{port}") };
        Self { name, bare, own_file: None, records: Vec::new() }
    }

    pub(super) fn read(options: &SshOptions) -> Self {
        let mut known = match options.value("HostKeyAlias") {
            Some(alias) => Self::of(alias, 22),
            None => Self::of(&options.host_name, options.port),
        };
        let mut files = options.paths("UserKnownHostsFile", &["~/.ssh/known_hosts", "~/.ssh/known_hosts2"]);
        known.own_file = files.first().cloned();
        files.extend(options.paths("GlobalKnownHostsFile", &["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"]));
        for file in files {
            let content = std::fs::read(&file).unwrap_or_default();
            if let Some(warning) = byte_order_mark(&content, &file, "so that OpenSSH misses keys in it") {
                warn(warning);
            }
            known.take_in(&file, &content);
        }
        known
    }

    /// Keeps the lines of a file that are about the host.
    pub fn take_in(&mut self, file: &Path, content: &[u8]) {
        for (index, line) in decode(content).text.lines().enumerate() {
            let Some((marker, hosts, key)) = split_line(line.trim_start_matches('\u{feff}')) else { continue };
            let is_exact = names(hosts, &self.name);
            let is_about_host = is_exact || (self.name != self.bare && names(hosts, &self.bare));
            if is_about_host && let Some(key) = SshKey::parse(key) {
                self.records.push(KnownHost { marker, key, is_exact, file: file.into(), line: index + 1 });
            }
        }
    }

    /// Keys for the bare name count only when there is none for this port.
    fn plain_records(&self) -> impl Iterator<Item = &KnownHost> {
        let plain = || self.records.iter().filter(|record| record.marker == KeyMarker::None);
        let has_exact = plain().any(|record| record.is_exact);
        plain().filter(move |record| record.is_exact || !has_exact)
    }

    pub fn judge(&self, key: &SshKey) -> KeyVerdict {
        if let Some(record) =
            self.records.iter().find(|record| record.marker == KeyMarker::Revoked && record.key == *key)
        {
            return KeyVerdict::Revoked(record.file.clone(), record.line);
        }
        if self.plain_records().any(|record| record.key == *key) {
            return KeyVerdict::Known;
        }
        let others = self.plain_records().filter(|record| record.is_exact);
        let closest = others.max_by_key(|record| record.key.kind() == key.kind());
        closest.map_or(KeyVerdict::Unknown, |record| KeyVerdict::Changed(record.file.clone(), record.line))
    }

    /// Whether a key that the signature `algorithm` works with is on record.
    pub fn has_key_for(&self, algorithm: &str) -> bool {
        let kind = if matches!(algorithm, "rsa-sha2-256" | "rsa-sha2-512") { "ssh-rsa" } else { algorithm };
        self.plain_records().any(|record| record.key.kind() == kind)
    }

    /// The place of a `@cert-authority` line for the host.
    pub fn authority(&self) -> Option<String> {
        let record = self.records.iter().find(|record| record.marker == KeyMarker::Authority)?;
        Some(format!("{}:{}", record.file.display(), record.line))
    }

    pub fn add(&self, key: &SshKey, hashed: bool) -> io::Result<()> {
        let Some(path) = &self.own_file else { return Ok(()) };
        if let Some(folder) = path.parent() {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        let mut name = self.name.clone();
        if hashed {
            let mut salt = [0; hashed_host::SALT_BYTES];
            getrandom::fill(&mut salt).map_err(|error| io::Error::other(error.to_string()))?;
            name = hashed_host::hash(&name, &salt);
        }
        let content = std::fs::read(path).unwrap_or_default();
        if is_utf16(&content) {
            return Err(io::Error::other("it is saved as UTF-16"));
        }
        let is_unterminated = content.last().is_some_and(|last| *last != b'\n');
        let line =
            format!("{}{name} {} {}\n", if is_unterminated { "\n" } else { "" }, key.kind(), STANDARD.encode(&key.0));
        std::fs::File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())
    }
}

/// The marker, the hosts and the key.
fn split_line(line: &str) -> Option<(KeyMarker, &str, &str)> {
    let (first, rest) = line.trim_start().split_once([' ', '\t'])?;
    let marker = match first {
        "@revoked" => KeyMarker::Revoked,
        "@cert-authority" => KeyMarker::Authority,
        _ if first.starts_with(['#', '@']) => return None,
        hosts => return Some((KeyMarker::None, hosts, rest)),
    };
    rest.trim_start().split_once([' ', '\t']).map(|(hosts, key)| (marker, hosts, key))
}

fn names(hosts: &str, name: &str) -> bool {
    if hosts.starts_with("|1|") {
        return hashed_host::stands_for(hosts, name);
    }
    matches_list(hosts.to_lowercase().split(','), name)
}

#[cfg(test)]
mod tests {
    use super::super::options::tests::options;
    use super::*;

    fn key(last_byte: u8) -> SshKey {
        SshKey([b"\0\0\0\x0bssh-ed25519", &[last_byte][..]].concat())
    }

    /// The verdict on key 1, where `ONE` and `TWO` in `content` stand for keys.
    fn judge(port: u16, content: &str) -> String {
        let (options, home) = options("Web.example.org", &format!("-p {port}"), "");
        let text = |number| format!("ssh-ed25519 {}", STANDARD.encode(key(number).0));
        let content = content.replace("ONE", &text(1)).replace("TWO", &text(2));
        std::fs::write(home.path().join(".ssh/known_hosts"), content).unwrap();
        match KnownHosts::read(&options).judge(&key(1)) {
            KeyVerdict::Changed(_, line) => format!("Changed {line}"),
            KeyVerdict::Revoked(_, line) => format!("Revoked {line}"),
            verdict => format!("{verdict:?}"),
        }
    }

    #[test]
    fn verdicts_follow_the_rules_of_openssh() {
        for (port, content, expected) in [
            (22, "", "Unknown"),
            (22, "other,web.example.org ONE comment", "Known"),
            (22, "junk\n@what ever\nweb.example.org ssh-rsa !!\n|1|x|y ONE\n*.example.or? ONE", "Known"),
            (22, "*.example.org,!web.* ONE", "Unknown"),
            (22, "# web.example.org ONE", "Unknown"),
            (22, "web.example.org TWO", "Changed 1"),
            (22, "web.example.org TWO\nweb.example.org ONE", "Known"),
            (22, "web.example.org ONE\n@revoked * ONE", "Revoked 2"),
            (22, "@cert-authority * ONE", "Unknown"),
            (22, "[web.example.org]:2222 ONE", "Unknown"),
            (2222, "[*.example.org]:2222 ONE", "Known"),
            (2222, "web.example.org ONE", "Known"),
            (2222, "web.example.org TWO", "Unknown"),
            (2222, "web.example.org ONE\n[web.example.org]:2222 TWO", "Changed 2"),
        ] {
            assert_eq!(judge(port, content), expected, "{content}");
        }
    }

    #[test]
    fn an_added_key_is_known_hashed_or_not_even_after_an_unterminated_line() {
        for hashed in [false, true] {
            let (options, home) = options("web", "-p 2222", "");
            let file = home.path().join(".ssh/known_hosts");
            std::fs::write(&file, "# no line end").unwrap();
            KnownHosts::read(&options).add(&key(1), hashed).unwrap();
            assert_eq!(KnownHosts::read(&options).judge(&key(1)), KeyVerdict::Known);
            assert_eq!(std::fs::read_to_string(file).unwrap().contains("[web]:2222"), !hashed);
        }
    }
}
