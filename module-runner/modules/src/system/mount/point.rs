//! A mount point in the running system.

use pycompat::bytes;
use sdk::prelude::*;
use sdk::undo::format::StateKind;

use crate::shared::mounts::unescape;

pub struct Point<'p> {
    /// The path as the task wrote it, for messages.
    name: &'p str,
    path: String,
    /// The topmost mount there, before any change.
    pub mounted: Option<Mounted>,
}

pub struct Mounted {
    kind: String,
    source: String,
}

impl<'p> Point<'p> {
    /// The kernel's table also shows a bind mount within one file system, and never touches a dead server.
    pub fn look_up(target: &Target, name: &'p str) -> Result<Self> {
        let (table, real_path) = (target.read("/proc/self/mountinfo")?, target.real_path(name));
        let here = |line: &str| {
            let (place, origin) = line.split_once(" - ")?;
            let mut origin = origin.split(' ').map(unescape);
            let mounted = Mounted { kind: origin.next()?, source: origin.next()? };
            (unescape(place.split(' ').nth(4)?) == real_path).then_some(mounted)
        };
        Ok(Self { name, path: target.absolute(name), mounted: bytes::decode(&table).lines().rev().find_map(here) })
    }

    pub fn shows(&self, target: &Target, wanted: &str) -> bool {
        let Some(Mounted { source, .. }) = &self.mounted else { return false };
        let device = tagged_device(wanted).unwrap_or_else(|| wanted.into());
        // The kernel's table may call it /dev/root.
        let stats = target.try_stat(&device, true).ok().filter(|stat| stat.kind() == FileKind::BlockDevice);
        let holds_it = |disk: Stat| target.try_stat(&self.path, true).is_ok_and(|stat| stat.device == disk.device_type);
        let image = target.peek(&format!("/sys/block/{}/loop/backing_file", basename(source)));
        let is_device = |other: &str| {
            let stats = target.try_stat(&device, true).ok().zip(target.try_stat(other, true).ok());
            stats.is_some_and(|(one, other)| one.is_same_file(&other))
        };
        source.trim_end_matches('/') == wanted.trim_end_matches('/')
            || stats.is_some_and(holds_it)
            || is_device(source)
            || is_device(&self.path)
            || image.is_some_and(|image| is_device(image.trim_end()))
    }

    /// Whether it surely shows something else. A label cannot be told without udev, and a tmpfs's source means nothing.
    pub fn shows_other(&self, target: &Target, wanted: &str) -> bool {
        let is_known = tagged_device(wanted).is_none_or(|device| target.exists(&device));
        is_known && !self.is_in_memory() && !self.shows(target, wanted)
    }

    /// `arguments` go before the mount point. Folders made for it go again if it fails.
    pub fn mount(&self, target: &mut Target, arguments: &[&str]) -> Result<()> {
        let (mut missing, mut level) = (Vec::new(), self.path.as_str());
        while level.len() > 1 && target.lstat(level)?.is_none() {
            missing.push(level);
            level = dirname(level);
        }
        if !missing.is_empty() {
            target.apply(step::Directories(&self.path, &FileAttributes::default()))?;
        }
        self.run(target, "mount", arguments, "mounting").inspect_err(|_| {
            missing.into_iter().for_each(|folder| _ = remove_folder(target, folder));
        })
    }

    pub fn remount(&self, target: &mut Target, options: Option<&str>, arguments: &[&str]) -> Result<()> {
        let options = options.map_or("remount".into(), |options| format!("remount,{options}"));
        self.run(target, "mount", &[&["-o", &options], arguments].concat(), "remounting")
    }

    /// Whether unmounting it would discard its files.
    pub fn is_in_memory(&self) -> bool {
        self.mounted.as_ref().is_some_and(|mounted| matches!(mounted.kind.as_str(), "tmpfs" | "ramfs"))
    }

    pub fn unmount(&self, target: &mut Target) -> Result<()> {
        self.run(target, "umount", &[], "unmounting")
    }

    /// Removes the mount point, but only if it is an empty folder.
    pub fn remove(&self, target: &mut Target) -> Result<()> {
        if self.name.starts_with('/') && target.exists(&self.path) { remove_folder(target, &self.path) } else { Ok(()) }
    }

    fn run(&self, target: &mut Target, program: &str, arguments: &[&str], doing: &str) -> Result<()> {
        let table = Command::new(["cat", "/proc/self/mountinfo"]);
        let affects =
            Affects::default().and_state(StateKind::Mount, &target.real_path(&self.path), table.words(), &[], "");
        let command = Command::new([target.require_program(program)?]).args(arguments).args([&self.path]);
        let output = target.apply(&command.affects(affects))?;
        if !output.succeeded() {
            bail!("Error {doing} {}: {}{}", self.name, output.stdout, output.stderr);
        }
        Ok(())
    }
}

/// Where udev puts the device for a source such as `UUID=...`.
fn tagged_device(source: &str) -> Option<String> {
    let (tag, value) = source.split_once('=').filter(|_| !source.starts_with('/'))?;
    Some(format!("/dev/disk/by-{}/{value}", tag.to_lowercase()))
}

fn remove_folder(target: &mut Target, path: &str) -> Result<()> {
    let output = target.apply(&Command::new(["rmdir", path]).affects(Affects::paths(&[path])))?;
    if !output.succeeded() {
        bail!("Error rmdir {path}: {}", output.stderr.trim_end());
    }
    Ok(())
}
