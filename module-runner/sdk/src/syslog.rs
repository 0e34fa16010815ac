//! The line that a task leaves in its host's syslog, in Ansible's form: `ansible-file: Invoked with path=/srv ...`.

use std::io::{self, Write};
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use protocol::passwords;
use protocol::{Json, JsonMap, ModuleRequest, SyslogLine};
use pycompat::json::to_str;

use crate::params::{Kind, Opt, parse_bool};
use crate::target::Command;
use crate::{Feature, Module, Target, censor, params};

const SOCKET: &str = "/dev/log";
const INFO: u8 = 6;
const HIDDEN: &str = "NOT_LOGGING_PARAMETER";
/// The characters that are logged of one value.
const LONGEST_VALUE: usize = 2048;
/// How long a task waits for a daemon that is behind.
const PATIENCE: Duration = Duration::from_millis(100);

/// Each at the index that is its number.
const FACILITIES: [&str; 24] = [
    "kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp", "", "", "",
    "", "local0", "local1", "local2", "local3", "local4", "local5", "local6", "local7",
];

/// The number of a facility such as `LOG_LOCAL3`.
pub fn facility(name: &str) -> Option<u8> {
    let name = name.strip_prefix("LOG_").filter(|name| !name.is_empty())?;
    (0..).zip(FACILITIES).find(|(_, known)| known.eq_ignore_ascii_case(name)).map(|(number, _)| number)
}

/// The line for a request, if it asks for one. The arguments must be valid: a misspelt secret would not be known as one.
pub fn line_for(module: &Module, request: &ModuleRequest) -> Option<SyslogLine> {
    let (order, options) = (request.syslog.as_ref()?, module.spec.options());
    let secrets = params::secrets(module.spec, &request.args);
    let mut text = String::from("Invoked with");
    let mut add = |name: &str, value: &str| {
        text.extend([" ", name, "="]);
        for letter in value.chars().take(LONGEST_VALUE) {
            // A line break would start what looks like another program's line.
            if letter.is_control() { text.extend(letter.escape_default()) } else { text.push(letter) }
        }
    };
    for (name, value) in &request.args {
        let option = options.iter().find(|option| option.names().any(|known| known == name));
        if option.is_none_or(|option| is_private(option, value, &request.args)) || order.hidden.contains(name) {
            add(name, HIDDEN);
        } else {
            let mut value = value.clone();
            censor(&mut value, &secrets);
            passwords::mask_command(&mut value);
            add(name, &to_str(&value));
        }
    }
    for option in options.iter().filter(|option| !option.names().any(|name| request.args.contains_key(name))) {
        add(option.name, &to_str(&option.default_value().unwrap_or_default()));
    }
    // In Ansible, `shell` is `command` by the time it reaches a host.
    let name = match module.has(Feature::LogsAsCommand) {
        true => "ansible.legacy.command",
        false => request.invoked_as.as_deref().unwrap_or(module.name),
    };
    let tag = format!("ansible-{name}");
    Some(SyslogLine { facility: order.facility, tag, text })
}

/// A log is read by more people than a playbook is, so this also hides what only tends to hold secrets.
fn is_private(option: &Opt, value: &Json, args: &JsonMap) -> bool {
    let sounds_secret = |name: &str| ["pass", "secret", "token"].iter().any(|word| name.to_lowercase().contains(word));
    let text_of = |name: &str| args.get(name).map(to_str).unwrap_or_default();
    match (option.name, option.kind.element()) {
        _ if value.is_null() => false,
        (_, Kind::Secret) => true,
        (_, Kind::Bool | Kind::Int | Kind::Choice(_)) => false,
        ("body" | "content" | "extended_metadata" | "headers" | "metadata" | "responses" | "stdin", _) => true,
        ("value" | "values", _) => ["option", "question", "vtype"].iter().any(|name| sounds_secret(&text_of(name))),
        ("opts", _) => parse_bool(&text_of("opts_no_log")) == Some(true),
        (name, _) => sounds_secret(name),
    }
}

/// A host without a syslog daemon is no reason to fail, here or in [`send`].
pub(crate) fn record(line: &SyslogLine, target: &Target) {
    if target.is_native() {
        return send(line);
    }
    let priority = format!("{}.info", FACILITIES.get(usize::from(line.facility)).unwrap_or(&"user"));
    _ = target.query(&Command::new(["logger", "-p", &priority, "-t", &line.tag]).stdin(line.text.as_str()));
}

/// Writes to this machine's syslog.
pub fn send(line: &SyslogLine) {
    /// Set while the daemon takes nothing, so that not every task waits for it.
    static IS_STALLED: AtomicBool = AtomicBool::new(false);
    let patience = if IS_STALLED.load(Ordering::Relaxed) { Duration::from_micros(1) } else { PATIENCE };
    let (priority, time) = (u32::from(line.facility) * 8 + u32::from(INFO), chrono::Local::now().format("%b %e %T"));
    let sent = deliver(format!("<{priority}>{time} {}: {}", line.tag, line.text).as_bytes(), patience);
    IS_STALLED.store(sent.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock), Ordering::Relaxed);
}

/// Connects anew each time, since a task may restart the daemon.
fn deliver(message: &[u8], patience: Duration) -> io::Result<()> {
    let socket = UnixDatagram::unbound()?;
    socket.set_write_timeout(Some(patience))?;
    match socket.send_to(message, SOCKET) {
        Err(error) if error.raw_os_error() == Some(libc::EPROTOTYPE) => {
            let mut stream = UnixStream::connect(SOCKET)?;
            stream.set_write_timeout(Some(patience))?;
            stream.write_all(&[message, b"\0"].concat())
        }
        sent => sent.map(drop),
    }
}
