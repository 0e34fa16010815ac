//! The options in force for one host, gathered as ssh gathers them: its arguments, then its configuration files.

use std::path::PathBuf;
use std::time::Duration;

use base::config::accounts::{home_of, local_user};
use base::diagnostic::Result;
use pycompat::shlex;

use super::route::SshRoute;
use crate::connection::silence::KeepAlive;

/// The flags of ssh that take a value.
const FLAGS_WITH_VALUE: &str = "BbcDEeFIiJLlmOoPpQRSWw";

/// The source of the entries that are not from a file.
const ARGUMENTS: &str = "the ssh arguments";

#[derive(Clone, Debug)]
pub struct SshOption {
    /// As it was written.
    pub name: String,
    pub words: Vec<String>,
    /// Where it was written, for messages.
    pub source: String,
}

#[derive(Debug, Default)]
pub struct SshOptions {
    /// In the order found. For most options the first entry wins.
    pub entries: Vec<SshOption>,
    /// What only ssh itself can make sense of.
    pub unreadable: Option<String>,
    pub address: String,
    pub host_name: String,
    pub port: u16,
    pub user: String,
    pub home: PathBuf,
    /// The file that `-F` names.
    pub config_file: Option<String>,
}

impl SshOptions {
    pub(super) fn add_arguments(&mut self, arguments: &[String]) {
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            let Some(mut letters) = word.strip_prefix('-').map(str::chars) else {
                self.unreadable.get_or_insert_with(|| format!("the ssh arguments hold the word '{word}'"));
                continue;
            };
            while let Some(letter) = letters.next() {
                if FLAGS_WITH_VALUE.contains(letter) {
                    let attached = Some(letters.as_str()).filter(|rest| !rest.is_empty());
                    self.add_flag(
                        letter,
                        attached.or_else(|| arguments.next().map(String::as_str)).unwrap_or_default(),
                    );
                    break;
                }
                self.add_flag(letter, "");
            }
        }
    }

    fn add_flag(&mut self, letter: char, value: &str) {
        let (name, value) = match letter {
            'o' => return self.add_line(value, ARGUMENTS),
            'F' => return self.config_file = Some(value.into()),
            // These change only what ssh prints, or turn off what errand never turns on.
            'q' | 'v' | 'a' | 'x' | 'k' | 'T' | '2' => return,
            '4' => ("AddressFamily", "inet"),
            '6' => ("AddressFamily", "inet6"),
            'A' => ("ForwardAgent", "yes"),
            'C' => ("Compression", "yes"),
            'J' => ("ProxyJump", value),
            'S' => ("ControlPath", value),
            'c' => ("Ciphers", value),
            'i' => ("IdentityFile", value),
            'l' => ("User", value),
            'm' => ("MACs", value),
            'p' => ("Port", value),
            _ => {
                self.unreadable.get_or_insert_with(|| format!("the ssh arguments hold -{letter}"));
                return;
            }
        };
        self.entries.push(argument(name, value));
    }

    pub(super) fn add_line(&mut self, line: &str, source: &str) {
        let (name, rest) = split_keyword(line);
        // A command is the rest of the line, whatever its quotes.
        let is_command = name.to_ascii_lowercase().ends_with("command");
        match if is_command { Ok(vec![rest.to_owned()]) } else { split_words(rest) } {
            Ok(words) if !words.is_empty() => {
                self.entries.push(SshOption { name: name.into(), words, source: source.into() });
            }
            _ => _ = self.unreadable.get_or_insert_with(|| format!("{name} in {source} has no clear value")),
        }
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = &SshOption> {
        self.entries.iter().filter(move |entry| entry.name.eq_ignore_ascii_case(name))
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.all(name).next()?.words.first().map(String::as_str)
    }

    /// Whether it is `no`, `false` or `none`.
    pub fn is_off(&self, name: &str) -> bool {
        self.value(name).is_some_and(|value| ["no", "false", "none", "off"].contains(&value.to_lowercase().as_str()))
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name).is_some() && !self.is_off(name)
    }

    /// A time as ssh writes it, such as `90` or `1m30s`.
    pub fn duration(&self, name: &str) -> Option<Duration> {
        const UNITS: [(char, u64); 5] = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
        let mut seconds = 0;
        for part in self.value(name)?.to_lowercase().split_inclusive(char::is_alphabetic) {
            let with_unit = UNITS.iter().find_map(|(unit, factor)| Some((part.strip_suffix(*unit)?, *factor)));
            let (digits, factor) = with_unit.unwrap_or((part, 1));
            seconds = (u64::from(digits.parse::<u32>().ok()?) * factor + seconds).min(i32::MAX as u64);
        }
        Some(Duration::from_secs(seconds))
    }

    pub fn keep_alive(&self, route: &SshRoute) -> KeepAlive {
        let count_max = self.value("ServerAliveCountMax").and_then(|text| text.parse().ok());
        KeepAlive::new(route.silence_timeout, self.duration("ServerAliveInterval"), count_max)
    }

    /// The ways to log in, in the order in which they are tried.
    pub fn login_methods(&self) -> impl Iterator<Item = &str> {
        let usual = "gssapi-with-mic,publickey,password,keyboard-interactive";
        self.value("PreferredAuthentications").unwrap_or(usual).split(',')
    }

    pub fn may_use(&self, method: &str) -> bool {
        self.login_methods().any(|other| other == method)
    }

    /// The user's own `ControlPath`, if a master connection there is to be shared.
    ///
    /// As in Ansible, one from ssh_config counts only once `ControlPersist` is out of the ssh arguments. It must
    /// also tell logins apart, or the tasks would run as whoever opened the master.
    pub fn shared_control_path(&self) -> Option<&str> {
        let is_argument = |name| self.all(name).any(|entry| entry.source == ARGUMENTS);
        if !self.is_on("ControlPath") {
            return None;
        }
        let path = self.value("ControlPath")?;
        let names_login = path.contains("%C") || ["%r", "%h", "%p"].iter().all(|token| path.contains(token));
        (is_argument("ControlPath") || (names_login && !is_argument("ControlPersist"))).then_some(path)
    }

    pub(super) fn current_host_name(&self) -> String {
        self.value("HostName")
            .unwrap_or("%h")
            .split("%%")
            .map(|part| part.replace("%h", &self.address))
            .collect::<Vec<_>>()
            .join("%")
    }

    pub(super) fn current_user(&self) -> String {
        self.value("User").or(local_user().map(|user| user.name.as_str())).unwrap_or("root").into()
    }

    /// Empty if the name comes from ssh_config, where it is the user's own text and no inventory's.
    pub(super) fn user_in_arguments(&self) -> &str {
        if self.all("User").next().is_some_and(|entry| entry.source == ARGUMENTS) { &self.user } else { "" }
    }

    pub fn proxy(&self) -> Option<&str> {
        self.value(["ProxyJump", "ProxyCommand"].into_iter().find(|name| self.is_on(name))?)
    }

    /// The server that sees our handshake.
    pub fn first_hop(&self) -> String {
        self.proxy().map_or_else(|| format!("{}:{}", self.host_name, self.port), str::to_owned)
    }

    pub fn retries(&self, route: &SshRoute) -> u32 {
        let attempts = self.value("ConnectionAttempts").and_then(|text| text.parse().ok()).unwrap_or(1_u32);
        route.retries.max(attempts.saturating_sub(1))
    }

    pub(super) fn expand_home(&self, path: &str) -> PathBuf {
        let Some(rest) = path.strip_prefix('~') else { return path.into() };
        let (user, below) = rest.split_once('/').unwrap_or((rest, ""));
        let home = if user.is_empty() { Some(self.home.clone()) } else { home_of(user).map(PathBuf::from) };
        home.map_or_else(|| path.into(), |home| home.join(below.trim_start_matches('/')))
    }

    /// With `~`, `${NAME}` and the common `%` tokens expanded. `None` if it needs any other.
    pub fn expand_path(&self, path: &str) -> Option<PathBuf> {
        let mut expanded = String::new();
        let mut rest = path;
        while let Some(start) = rest.find(['%', '$']) {
            expanded += &rest[..start];
            let (replacement, tail) = match rest[start..].split_at_checked(2) {
                Some(("${", tail)) => {
                    tail.split_once('}').and_then(|(name, tail)| Some((std::env::var(name).ok()?, tail)))?
                }
                Some(("%%", tail)) => ("%".into(), tail),
                Some(("%d", tail)) => (self.home.to_str()?.into(), tail),
                Some(("%h", tail)) => (self.host_name.clone(), tail),
                Some(("%n", tail)) => (self.address.clone(), tail),
                Some(("%p", tail)) => (self.port.to_string(), tail),
                Some(("%r", tail)) => (self.user.clone(), tail),
                Some(("%u", tail)) => (local_user()?.name.clone(), tail),
                _ => ("$".into(), rest[start..].strip_prefix('$')?),
            };
            expanded += &replacement;
            rest = tail;
        }
        Some(self.expand_home(&(expanded + rest))).filter(|path| !path.to_string_lossy().starts_with('~'))
    }

    /// The files that the first entry of `name` lists, or else `defaults`.
    pub fn paths(&self, name: &str, defaults: &[&str]) -> Vec<PathBuf> {
        let words = self.all(name).next().map(|entry| entry.words.iter().map(String::as_str).collect());
        let words: Vec<&str> = words.unwrap_or_else(|| defaults.into());
        words.into_iter().filter(|word| *word != "none").filter_map(|word| self.expand_path(word)).collect()
    }

    /// The private keys to offer. Those that were named need not exist.
    pub fn identity_files(&self) -> Vec<PathBuf> {
        if self.value("IdentityFile").is_none() {
            let names = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"];
            return names.iter().map(|name| self.home.join(".ssh").join(name)).filter(|path| path.exists()).collect();
        }
        let named = self.all("IdentityFile").flat_map(|entry| &entry.words).filter(|word| *word != "none");
        named.filter_map(|word| self.expand_path(word)).collect()
    }
}

pub(super) fn argument(name: &str, value: &str) -> SshOption {
    SshOption { name: name.into(), words: vec![value.into()], source: ARGUMENTS.into() }
}

/// `Name value` or `Name=value`.
pub(super) fn split_keyword(line: &str) -> (&str, &str) {
    let line = line.trim();
    let (name, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_start();
    (name, rest.strip_prefix('=').unwrap_or(rest).trim_start())
}

/// Unlike a shell, ssh keeps a backslash before an ordinary character, as in `DOMAIN\user`.
pub(super) fn split_words(text: &str) -> Result<Vec<String>, &'static str> {
    let (mut kept, mut characters) = (String::new(), text.chars().peekable());
    let mut is_word_start = true;
    while let Some(character) = characters.next() {
        if character == '#' && is_word_start && shlex::split(&kept).is_ok() {
            break;
        }
        kept.push(character);
        if character == '\\' {
            kept.push(characters.next_if(|next| "\\\"' ".contains(*next)).unwrap_or('\\'));
        }
        is_word_start = character.is_whitespace();
    }
    shlex::split(&kept)
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    /// The options for `address`, with `config` as ~/.ssh/config.
    pub fn options(address: &str, arguments: &str, config: &str) -> (SshOptions, tempfile::TempDir) {
        let home = tempfile::tempdir().unwrap();
        std::fs::create_dir(home.path().join(".ssh")).unwrap();
        std::fs::write(home.path().join(".ssh/config"), config).unwrap();
        std::fs::write(home.path().join(".ssh/extra.conf"), "Port 7\nHost db\n User dba\n").unwrap();
        let arguments = shlex::split(arguments).unwrap();
        (
            super::super::config_file::read_from(address, &arguments, home.path().into(), "/nonexistent".into())
                .unwrap(),
            home,
        )
    }

    const CONFIG: &str = r#"
Host web* !web9
    HostName %h.example.org  # inside
    User = "DOMAIN\a b"
Host db
    Include extra.*
Match host *.example.org user root,DOMAIN*
    Port=2200
Match originalhost web9 !user nobody
    HostName ::1
Match host MAIL* originalhost Mail?,x
    Port 25
Match user OTHER
    Port 26
Host *
    User other
    Port 23
"#;

    /// The real ssh is the reference.
    #[test]
    fn the_target_is_the_one_that_ssh_resolves() {
        for (address, arguments) in [
            ("web1", ""),
            ("web9", ""),
            ("me@web2", ""),
            ("db", ""),
            ("MAIL1", ""),
            ("mail2", ""),
            ("else", "-l other"),
            ("else", "-Cp2 -oPort=3"),
            ("web1", "-o 'User root' -l second -4"),
        ] {
            let config = CONFIG.replace("extra.*", "HOME/.ssh/extra.*");
            let (_, home) = options(address, arguments, "");
            let file = home.path().join("config");
            std::fs::write(&file, config.replace("HOME", home.path().to_str().unwrap())).unwrap();
            let arguments = format!("{arguments} -F {}", file.display());
            let (ours, _) = options(address, &arguments, "");
            let mut ssh = std::process::Command::new("ssh");
            let Ok(theirs) = ssh.args(shlex::split(&arguments).unwrap()).args(["-G", address]).output() else {
                assert!(std::env::var("CI").as_deref() != Ok("true"), "ssh is not installed");
                return eprintln!("skipped: ssh is not installed");
            };
            let theirs = String::from_utf8(theirs.stdout).unwrap();
            for line in
                [format!("hostname {}", ours.host_name), format!("user {}", ours.user), format!("port {}", ours.port)]
            {
                assert!(theirs.lines().any(|other| other == line), "{address} {arguments}: {line}\n{theirs}");
            }
            assert_eq!(ours.unreadable, None);
        }
    }

    #[test]
    fn a_relative_include_starts_in_the_ssh_folder() {
        assert_eq!(options("db", "", CONFIG).0.user, "dba");
    }

    #[test]
    fn times_are_read_with_their_units() {
        let read = |text| options("web", &format!("-o ServerAliveInterval={text}"), "").0;
        let seconds = |text| read(text).duration("ServerAliveInterval").map(|time| time.as_secs());
        assert_eq!(["90", "1m30S", "1h5", "soon"].map(seconds), [Some(90), Some(90), Some(3605), None]);
        assert!(read("soon").unreadable.is_some());
    }

    #[test]
    fn a_control_path_is_shared_only_if_it_is_meant_for_this_login() {
        let is_shared = |arguments, config| options("web", arguments, config).0.shared_control_path().is_some();
        assert!(is_shared("-o ControlPersist=60 -o ControlPath=/mine", "ControlPath /other"));
        assert!(is_shared("", "ControlPath /%r@%h:%p") && is_shared("", "ControlPath /%C"));
        assert!(!is_shared("", "ControlPath /%r@%h") && !is_shared("-S none", "ControlPath /%C"));
        assert!(!is_shared("-o ControlPersist=60", "ControlPath /%C"));
    }

    #[test]
    fn paths_expand_tokens_and_give_up_on_unknown_ones() {
        let (options, home) = options("web1", "-p 5 -l me", "");
        assert_eq!(options.expand_path("~/%r@%h:%p%%$"), Some(home.path().join("me@web1:5%$")));
        assert_eq!(options.expand_path("%C"), None);
        assert_eq!(options.expand_path("%é"), None);
    }
}
