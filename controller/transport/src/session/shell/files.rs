//! The file calls of a module, as scripts for GNU's or busybox's tools.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Seek, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use base::diagnostic::Diagnostic;
use sdk::system::{Change, Exit, FileWriter, Login, Open, Process, Stat, Time};
use sdk::target::digest::{Algorithm, Hasher};
use sdk::{Peer, System};
use tempfile::SpooledTempFile;

use super::RemoteSystem;
use super::console::{ShellScript, word};
use super::errors::from_complaint;
use crate::connection::Error;
use crate::session::exchange::over_fetch_limit;
use crate::session::pipe::protocol_error;

/// The shell's status for a command that it cannot find.
const NOT_INSTALLED: i32 = 127;

const STAT_FORMAT: &str = "%f %u %g %s %i %d %h %t %T %b %o %X %Y %Z|%x|%y|%z";

/// Fails with the system's own complaint unless something is at `$1`.
const REQUIRE: &str = r#"{ [ -e "$1" ] || [ -h "$1" ] || _x=$(stat -- "$1"); }"#;
/// Keeps `ln` from putting the link inside a folder of that name.
const REQUIRE_FREE: &str = r#"if [ -e "$1" ] || [ -h "$1" ]; then echo 'File exists' >&2; exit 1; fi"#;

impl RemoteSystem<'_> {
    /// Runs `script` with `arguments` as `$1`, `$2`..., and fails if it does.
    fn transfer(
        &self,
        script: &str,
        arguments: &[&Path],
        input: &mut dyn Read,
        sink: &mut dyn Write,
        is_slow: bool,
    ) -> io::Result<()> {
        let mut text = b"set --".to_vec();
        text.extend(arguments.iter().flat_map(|argument| [b" ".into(), word(argument)].concat()));
        if text.contains(&0) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "file name contained an unexpected NUL byte"));
        }
        text.extend(format!("; {script}").bytes());
        let (mut left, mut stored) = (self.read_limit, Ok(()));
        let reply = self.guarded(|| {
            let temporary = self.temporary.lock().clone();
            let command = ShellScript { script: &text, input, temporary: &temporary, is_slow };
            let reply = self.console.lock().run(self.launcher, command, &mut |chunk| {
                left = left.checked_sub(chunk.len() as u64).ok_or_else(|| self.over_read_limit())?;
                // The rest is still read after a failure, to keep the stream in step.
                if stored.is_ok() {
                    stored = sink.write_all(chunk);
                }
                Ok(())
            })?;
            if reply.status == NOT_INSTALLED {
                let report =
                    Diagnostic::new(format!("The host lacks a tool that --exec-mode shell needs: {}", reply.stderr));
                return Err(Error::Failed(report.hint("Install coreutils or a fuller busybox, with the raw module.")));
            }
            Ok(reply)
        })?;
        if reply.status == 0 { stored } else { Err(from_complaint(&reply.stderr)) }
    }

    fn over_read_limit(&self) -> Error {
        if self.read_limit == protocol::MAX_PAYLOAD as u64 {
            return protocol_error(format!(
                "a file of over {} MiB, which is too much for --exec-mode shell",
                self.read_limit >> 20
            ));
        }
        over_fetch_limit()
    }

    pub(super) fn ask(&self, script: &str, arguments: &[&Path]) -> io::Result<Vec<u8>> {
        self.ask_patiently(script, arguments, false)
    }

    fn ask_patiently(&self, script: &str, arguments: &[&Path], is_slow: bool) -> io::Result<Vec<u8>> {
        let mut output = Vec::new();
        self.transfer(script, arguments, &mut io::empty(), &mut output, is_slow).map(|()| output)
    }

    fn unexpected_output<T>(&self, tool: &str) -> io::Result<T> {
        self.guarded(|| Err(protocol_error(format!("an answer from {tool} that makes no sense"))))
    }
}

impl System for RemoteSystem<'_> {
    fn machine(&self) -> Option<&str> {
        Some(self.launcher.connection.route().address().unwrap_or_default())
    }

    fn login(&self) -> io::Result<&Login> {
        Ok(self.login)
    }

    fn stat(&self, path: &Path, follow: bool) -> io::Result<Stat> {
        let script = format!(r#"stat {}-c '{STAT_FORMAT}' -- "$1""#, if follow { "-L " } else { "" });
        match self.ask(&script, &[path]) {
            Ok(output) => {
                parse_stat(&String::from_utf8_lossy(&output)).map_or_else(|| self.unexpected_output("stat"), Ok)
            }
            // Anything but the system's own error must not pass for "not there".
            Err(error) if error.raw_os_error().is_none() && error.kind() != io::ErrorKind::InvalidInput => {
                self.guarded(|| Err(Error::Failed(Diagnostic::from(error).context("stat does not work on the host"))))
            }
            Err(error) => Err(error),
        }
    }

    fn access(&self, path: &Path) -> io::Result<[bool; 3]> {
        let output = self.ask(r#"for _x in r w x; do [ -$_x "$1" ] && printf $_x; done; :"#, &[path])?;
        Ok([b'r', b'w', b'x'].map(|letter| output.contains(&letter)))
    }

    fn read(&self, path: &Path, sink: &mut dyn Write) -> io::Result<()> {
        self.transfer(r#"cat -- "$1""#, &[path], &mut io::empty(), sink, false)
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        let script = format!(r#"{REQUIRE} && {{ readlink -- "$1" || {{ echo 'Invalid argument' >&2; exit 1; }}; }}"#);
        let mut target = self.ask(&script, &[path])?;
        target.pop();
        Ok(OsString::from_vec(target).into())
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        // ls is there for its complaint: a pattern fails in silence.
        let script = r#"_x=$(ls -a -- "$1/.") && cd -P -- "$1" || exit 1
            for _x in * .*; do if [ -e "$_x" ] || [ -h "$_x" ]; then printf '%s\0' "$_x"; fi; done"#;
        let output = self.ask(script, &[path])?;
        let names = output.split(|byte| *byte == 0).filter(|name| !matches!(*name, b"" | b"." | b".."));
        // A name with a slash would lead a recursive module somewhere else.
        if output.contains(&b'/') {
            return self.unexpected_output("a listing");
        }
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    fn open(&self, path: &Path, how: Open) -> io::Result<Box<dyn FileWriter + '_>> {
        let script = if how == Open::Private { r#"umask 077; set -C; true >"$1""# } else { r#"true >>"$1""# };
        self.ask(script, &[path])?;
        Ok(Box::new(ShellFileWriter { system: self, path: path.into(), content: tempfile::spooled_tempfile(1 << 20) }))
    }

    fn change(&self, path: &Path, change: Change) -> io::Result<()> {
        let stamp = |flag: &str, time: Time| {
            let touch = |fraction: &str| format!(r#"touch -c {flag} -d @{}{fraction} -- "$1""#, time.seconds);
            // busybox takes whole seconds only.
            format!("{{ _x=$({} 2>&1) || {}; }}", touch(&format!(".{:09}", time.nanoseconds)), touch(""))
        };
        let id = |id: Option<u32>| id.map(|id| id.to_string()).unwrap_or_default();
        let (script, other) = match change {
            Change::MakeDirectory { mode } => {
                (format!(r#"umask {:o}; mkdir -- "$1""#, (self.login.umask | !mode) & 0o777), None)
            }
            Change::RemoveFile => (format!(r#"{REQUIRE} && rm -f -- "$1""#), None),
            Change::RemoveEmptyDirectory => (r#"rmdir -- "$1""#.into(), None),
            Change::RemoveTree => (format!(r#"{REQUIRE} && rm -rf -- "$1""#), None),
            Change::Rename { to } => {
                // mv would copy between file systems, and move into a folder.
                let folder = |path: &Path| self.stat(path.parent().unwrap_or(path), true).map(|stat| stat.device);
                if path.parent() != to.parent() && folder(path)? != folder(to)? {
                    return Err(io::Error::from_raw_os_error(libc::EXDEV));
                }
                (r#"if [ -d "$2" ]; then mv -fT -- "$1" "$2"; else mv -f -- "$1" "$2"; fi"#.into(), Some(to))
            }
            Change::Symlink { to } => (format!(r#"{REQUIRE_FREE}; ln -s -- "$2" "$1""#), Some(to)),
            Change::HardLink { to } => (format!(r#"{REQUIRE_FREE}; ln -- "$2" "$1""#), Some(to)),
            // With fewer than five digits, GNU's chmod leaves a folder's set-id bits.
            Change::Mode(mode) => (format!(r#"chmod -- {:05o} "$1""#, mode & 0o7777), None),
            Change::Owner { uid: None, gid: None } => return Ok(()),
            Change::Owner { uid, gid } => {
                (format!(r#"chown -h -- {} "$1""#, format!("{}:{}", id(uid), id(gid)).trim_end_matches(':')), None)
            }
            Change::Times { accessed, modified } => {
                (format!("{REQUIRE} && {} && {}", stamp("-a", accessed), stamp("-m", modified)), None)
            }
            Change::Touch => (format!(r#"{REQUIRE} && touch -c -- "$1""#), None),
            Change::ExtendedAttribute { name, value: Some(value) } => {
                (format!(r#"setfattr -h -n "$2" -v 0x{} -- "$1""#, hex::encode(value)), Some(name.as_ref()))
            }
            Change::ExtendedAttribute { name, value: None } => {
                (r#"setfattr -h -x "$2" -- "$1""#.into(), Some(name.as_ref()))
            }
        };
        let arguments: Vec<&Path> = [path].into_iter().chain(other).collect();
        self.ask_patiently(&script, &arguments, matches!(change, Change::RemoveTree)).map(drop)
    }

    fn run(&self, process: &Process, peer: &dyn Peer) -> io::Result<Exit> {
        self.run_process(process, peer)
    }

    fn first_program(&self, paths: &[PathBuf]) -> Option<usize> {
        // It prints a dot for each path up to the one that is found.
        let script = r#"for _x do printf .; [ -f "$_x" ] && [ -x "$_x" ] && exit; done; printf ."#;
        let dots = self.ask(script, &Vec::from_iter(paths.iter().map(PathBuf::as_path))).ok()?;
        dots.len().checked_sub(1).filter(|index| *index < paths.len())
    }

    fn digest(&self, path: &Path, algorithm: Algorithm) -> io::Result<String> {
        let tool = format!("{algorithm:?}sum").to_lowercase();
        let script = format!(r#"_x=$(command -v {tool}) || exit 0; {tool} <"$1""#);
        let output = self.ask_patiently(&script, &[path], true)?;
        if output.is_empty() {
            let mut hasher = Hasher::new(algorithm);
            return self.read(path, &mut hasher).map(|()| hasher.finish());
        }
        let digest: String =
            output.iter().take_while(|byte| byte.is_ascii_hexdigit()).map(|byte| char::from(*byte)).collect();
        if digest.len() == algorithm.of(b"").len() { Ok(digest) } else { self.unexpected_output(&tool) }
    }

    fn extended_attributes(&self, path: &Path) -> io::Result<Vec<(OsString, Vec<u8>)>> {
        let script = r#"_x=$(command -v getfattr) || exit 0; getfattr -h -d -m - -e hex --absolute-names -- "$1""#;
        let output = self.ask(script, &[path])?;
        let parse = |line: &str| {
            if line.starts_with('#') {
                return None;
            }
            let (name, value) = line.rsplit_once("=0x")?;
            Some((name.into(), hex::decode(value).ok()?))
        };
        Ok(String::from_utf8_lossy(&output).lines().filter_map(parse).collect())
    }

    fn note_temporary(&self, path: &Path, removal: Option<Change>) {
        let mut temporary = self.temporary.lock();
        temporary.retain(|other| other != path);
        if removal.is_some() {
            temporary.push(path.to_owned());
        }
        drop(temporary);
        // The shell learns of a new path before it exists. Of one that is to stay it must learn at once.
        if removal.is_none() {
            _ = self.ask(":", &[]);
        }
    }
}

fn parse_stat(line: &str) -> Option<Stat> {
    let mut parts = line.split('|');
    let mut words = parts.next()?.split(' ');
    let mut number = |radix| u64::from_str_radix(words.next()?, radix).ok();
    let (mode, uid, gid) = (number(16)? as u32, number(10)? as u32, number(10)? as u32);
    let (size, inode, device, links) = (number(10)?, number(10)?, number(10)?, number(10)?);
    let (major, minor, blocks, block_size) = (number(16)?, number(16)?, number(10)?, number(10)?);
    // Linux's encoding, whatever system the controller runs on.
    let device_type = (major & 0xfff) << 8 | (major & !0xfff) << 32 | minor & 0xff | (minor & !0xff) << 12;
    let mut time = || {
        let fraction = parts.next()?.split_once('.').and_then(|(_, rest)| rest.get(..9)?.parse().ok());
        Some(Time { seconds: words.next()?.parse().ok()?, nanoseconds: fraction.unwrap_or(0) })
    };
    let (accessed, modified, changed) = (time()?, time()?, time()?);
    Some(Stat {
        mode,
        uid,
        gid,
        size,
        inode,
        device,
        links,
        device_type,
        blocks,
        block_size,
        accessed,
        modified,
        changed,
    })
}

/// Gathers the content on the controller, since it may be coming from a read on the same shell.
struct ShellFileWriter<'a> {
    system: &'a RemoteSystem<'a>,
    path: PathBuf,
    content: SpooledTempFile,
}

impl Write for ShellFileWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.content.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FileWriter for ShellFileWriter<'_> {
    fn finish(mut self: Box<Self>, durable: bool) -> io::Result<()> {
        let size = self.content.stream_position()?;
        self.content.rewind()?;
        // The content is drained even if writing fails, to keep the stream in step.
        let script =
            format!(r#"{{ head -c {size} || kill $$; }} | {{ (cat >"$1"); _status=$?; _x=$(wc -c); exit $_status; }}"#);
        let script = if size == 0 { r#"true >"$1""# } else { &script };
        self.system.transfer(script, &[&self.path], &mut self.content, &mut io::sink(), true)?;
        if !durable {
            return Ok(());
        }
        // Not every dd can sync, and not every file can be synced.
        let sync = r#"dd of="$1" count=0 conv=notrunc,fsync 2>&1 | head -n 1"#;
        match from_complaint(&String::from_utf8_lossy(&self.system.ask_patiently(sync, &[&self.path], true)?)) {
            error if matches!(error.raw_os_error(), Some(libc::EIO | libc::ENOSPC | libc::EDQUOT)) => Err(error),
            _ => Ok(()),
        }
    }
}
