//! Decides whether ssh2 can honour a host's options. Whatever is not listed here is left to OpenSSH.

use std::path::Path;

use super::options::{SshOption, SshOptions};
use super::route::SshRoute;
use super::{fallback, keys, known_hosts, openssh};

/// Carried out by the ssh2 client.
const HONOURED: &[&str] = &[
    "AddressFamily",
    "BatchMode",
    "ChallengeResponseAuthentication",
    "Ciphers",
    "ConnectTimeout",
    "ConnectionAttempts",
    "HashKnownHosts",
    "HostKeyAlgorithms",
    "HostKeyAlias",
    "HostName",
    "IdentitiesOnly",
    "KbdInteractiveAuthentication",
    "KexAlgorithms",
    "MACs",
    "PasswordAuthentication",
    "Port",
    "PreferredAuthentications",
    "PubkeyAuthentication",
    "SendEnv",
    "ServerAliveCountMax",
    "ServerAliveInterval",
    "SetEnv",
    "StrictHostKeyChecking",
    "User",
];

/// Carried out too, provided that their `%` tokens are ones we know.
const PATHS: &[&str] = &["GlobalKnownHostsFile", "IdentityAgent", "IdentityFile", "UserKnownHostsFile"];

/// They tune the ssh program or its speed, or matter only along with an option that leads to OpenSSH anyway.
const WITHOUT_CONSEQUENCE: &[&str] = &[
    "AddKeysToAgent",
    "Compression",
    "ControlMaster",
    "ControlPath",
    "ControlPersist",
    "EscapeChar",
    "ForwardX11Trusted",
    "GSSAPIDelegateCredentials",
    "IgnoreUnknown",
    "LogLevel",
    "NumberOfPasswordPrompts",
    "Protocol",
    "RequestTTY",
    "TCPKeepAlive",
    "UpdateHostKeys",
    "UseKeychain",
    "VisualHostKey",
];

/// Why ssh2 will not do, if it will not.
pub fn obstacle(route: &SshRoute, options: &SshOptions) -> Option<String> {
    if route.executable != "ssh" {
        return Some(format!("ssh_executable is {}", route.executable));
    }
    unsupported_option(options).or_else(|| unsupported_key(options))
}

/// Why OpenSSH is the safer choice, though ssh2 could try.
pub fn reason_to_prefer_openssh(route: &SshRoute, options: &SshOptions) -> Option<String> {
    if openssh::has_open_master(route, options) {
        return Some("a master connection is open at the ControlPath".into());
    }
    keys::only_for_openssh(route, options).or_else(|| fallback::recall(options))
}

fn unsupported_option(options: &SshOptions) -> Option<String> {
    let is_supported = |entry: &&SshOption| {
        let is_among = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(&entry.name));
        if is_among(PATHS) {
            return entry.words.iter().all(|word| options.expand_path(word).is_some());
        }
        // Debian turns GSSAPI on for everybody. It matters only to those who hold a ticket.
        let is_distribution_default = is_among(&["GSSAPIAuthentication"]) && entry.source.starts_with("/etc/ssh/");
        is_among(HONOURED) || is_among(WITHOUT_CONSEQUENCE) || is_distribution_default || options.is_off(&entry.name)
    };
    let entry = options.entries.iter().find(|entry| !is_supported(entry));
    entry.map(|entry| format!("ssh2 lacks {}, set in {}", entry.name, entry.source)).or(options.unreadable.clone())
}

fn unsupported_key(options: &SshOptions) -> Option<String> {
    for file in options.identity_files() {
        let sibling = |suffix: &str| format!("{}{suffix}", file.display());
        if Path::new(&sibling("-cert.pub")).exists() {
            return Some(format!("ssh2 lacks certificates, such as {}", sibling("-cert.pub")));
        }
        let is_fido = std::fs::read(sibling(".pub")).is_ok_and(|key| key.starts_with(b"sk-"));
        if is_fido && options.value("IdentityFile").is_some() {
            return Some(format!("ssh2 lacks FIDO keys, such as {}", file.display()));
        }
    }
    let authority = known_hosts::KnownHosts::read(options).authority();
    authority.map(|place| format!("ssh2 lacks host certificates, whose authority is in {place}"))
}

#[cfg(test)]
mod tests {
    use super::super::options::tests::options;
    use super::*;

    #[test]
    fn common_options_stay_with_ssh2() {
        let arguments = "-C -o ControlMaster=auto -o UserKnownHostsFile=/dev/null -o StrictHostKeyChecking=no -q";
        let config = "ForwardAgent no\nHost other\n ProxyJump gate\nMatch host other exec true\n Tunnel yes\n";
        assert_eq!(unsupported_option(&options("web", arguments, config).0), None);
        assert_eq!(unsupported_option(&options("web", "-o ProxyJump=none", "ProxyJump gate").0), None);
    }

    #[test]
    fn anything_else_is_named_as_the_reason_for_openssh() {
        for (arguments, config, expected) in [
            ("-J gate", "", "ProxyJump"),
            ("-o 'ProxyCommand=nc %h \"%p'", "", "ProxyCommand"),
            ("-A", "", "ForwardAgent"),
            ("-L 1:a:2", "", "-L"),
            ("-o GSSAPIAuthentication=yes", "", "GSSAPIAuthentication"),
            ("", "CertificateFile ~/c", "CertificateFile"),
            ("", "IdentityFile ~/%C", "IdentityFile"),
            ("", "InventedNextYear yes", "InventedNextYear"),
            ("", "Match exec true\n Port 1", "Match"),
            ("", "Include config", "Include"),
            ("", "Include %h.conf", "Include"),
            ("", "User ${LOGIN}", "User"),
        ] {
            let reason = unsupported_option(&options("web", arguments, config).0).unwrap_or_default();
            assert!(reason.contains(expected), "{arguments}{config}: {reason}");
        }
    }

    #[test]
    fn a_fido_key_needs_openssh() {
        let (options, home) = options("web", "-i ~/key", "");
        assert_eq!(unsupported_key(&options), None);
        std::fs::write(home.path().join("key.pub"), "sk-ssh-ed25519@openssh.com AAAA").unwrap();
        assert!(unsupported_key(&options).unwrap().contains("FIDO"));
    }
}
