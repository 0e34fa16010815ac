//! Growing a file system to fill its device. Each tool would also shrink it to a smaller device, so sizes are compared first.

use sdk::prelude::*;
use sdk::target::Output;

use super::{Kind, tool};
use crate::storage::lvm::PhysicalVolume;

/// A file system that is smaller than its device by less than this has only a remainder that it cannot use.
const REMAINDER: u64 = 1 << 20;

/// What a file system's tools say of it.
struct Measure {
    size: u64,
    grow: Vec<String>,
}

fn output_of(target: &Target, argv: &[&str]) -> Result<String> {
    Ok(target.query(&tool(target, argv)?)?.checked()?.stdout)
}

/// The first number after `label`.
fn number_after(text: &str, label: &str) -> Result<u64> {
    let rest = text.split_once(label).map_or("", |(_, rest)| rest.trim_start());
    let digits = rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default();
    digits
        .parse()
        .map_err(|_| failure!("Could not find the file system's size: its tool printed no '{}'.", label.trim()))
}

fn mount_point(target: &Target, device: &str) -> Result<Option<String>> {
    let findmnt = tool(target, &["findmnt", "--noheadings", "--first-only", "--output", "TARGET", "--source", device])?;
    Ok(target.query(&findmnt)?.stdout.lines().next().map(str::to_owned))
}

fn not_mounted(kind: Kind, device: &str) -> Failure {
    failure!("{device} needs to be mounted for {} operations", title(kind))
}

fn measure(target: &Target, kind: Kind, device: &str) -> Result<Measure> {
    let measured = |size, grow: &[&str]| Ok(Measure { size, grow: grow.iter().map(|word| word.to_string()).collect() });
    let product = |text: &str, count, size| Ok(number_after(text, count)?.saturating_mul(number_after(text, size)?));
    match kind {
        Kind::Xfs => {
            let mounted = mount_point(target, device)?;
            let info = output_of(target, &["xfs_info", mounted.as_deref().unwrap_or(device)])?;
            let size: Result<u64> = product(info.split_once("\ndata").unwrap_or_default().1, "blocks=", "bsize=");
            measured(size?, &mounted.as_deref().map_or(Vec::new(), |mounted| vec!["xfs_growfs", mounted]))
        }
        Kind::Btrfs => {
            // It may span several devices, each with a line such as `devid 2 size 1024 used 0 path /dev/sdc`.
            let mounted = mount_point(target, device)?.ok_or_else(|| not_mounted(kind, device))?;
            let shown = output_of(target, &["btrfs", "filesystem", "show", "--raw", &mounted])?;
            let members = Vec::from_iter(shown.lines().filter_map(|line| line.split_once(" path ")));
            let is_own = |path| members.len() == 1 || target.real_path(path) == target.real_path(device);
            let line = members.iter().find(|(_, path)| is_own(path)).map_or("", |(line, _)| line);
            let whole = format!("{}:max", number_after(line, "devid")?);
            measured(number_after(line, "size")?, &["btrfs", "filesystem", "resize", &whole, &mounted])
        }
        Kind::F2fs => {
            let dump = output_of(target, &["dump.f2fs", device])?;
            let mebibytes = number_after(dump.split_once("total FS sectors").unwrap_or_default().1, "(")?;
            measured(mebibytes.saturating_mul(1 << 20), &["resize.f2fs", device])
        }
        Kind::Vfat => {
            let info = output_of(target, &["fatresize", "--info", device])?;
            let size = number_after(&info, "Cur size:").or_else(|_| number_after(&info, "\nSize:"))?;
            measured(size, &["fatresize", "-s", "max", device])
        }
        Kind::Bcachefs => {
            let size = number_after(&output_of(target, &["blkid", "-p", "-o", "export", device])?, "\nFSSIZE=")?;
            measured(size, &["bcachefs", "device", "resize", device])
        }
        _ if kind.is_ext() => {
            let header = output_of(target, &["tune2fs", "-l", device])?;
            measured(product(&header, "\nBlock count:", "\nBlock size:")?, &["resize2fs", device])
        }
        _ => Err(failure!("module does not support resizing {kind} filesystem yet.").parameter("resizefs")),
    }
}

/// Its name in Ansible's messages.
fn title(kind: Kind) -> String {
    let name = if kind == Kind::Ext4Dev { Kind::Ext4 } else { kind }.to_string();
    if matches!(kind, Kind::Lvm | Kind::Vfat | Kind::Xfs) {
        name.to_uppercase()
    } else {
        name[..1].to_uppercase() + &name[1..]
    }
}

fn device_size(target: &Target, device: &str) -> Result<u64> {
    match target.stat(device)? {
        Some(stat) if stat.is_file() => Ok(stat.size),
        _ => number_after(&output_of(target, &["blockdev", "--getsize64", device])?, ""),
    }
}

fn grow(target: &mut Target, kind: Kind, device: &str) -> Result<Option<Output>> {
    if kind == Kind::Lvm {
        let volume = PhysicalVolume::all(target)?.into_iter().find(|volume| volume.device == target.real_path(device));
        return volume.ok_or_else(|| failure!("LVM does not list {device} as a physical volume."))?.grow(target);
    }
    let before = measure(target, kind, device)?;
    if device_size(target, device)?.saturating_sub(before.size) < REMAINDER {
        return Ok(None);
    }
    if before.grow.is_empty() {
        return Err(not_mounted(kind, device));
    }
    let command = tool(target, &Vec::from_iter(before.grow.iter().map(String::as_str)))?;
    // The tool succeeds too where the room is less than it can add, such as one block group.
    let has_grown =
        |output: &Output, target: &Target| Ok(output.succeeded() && measure(target, kind, device)?.size != before.size);
    target.apply(command.changed_if(&has_grown))?.checked().map(Some)
}

/// Gives the task's message.
pub fn to_fill(target: &mut Target, kind: Kind, device: &str) -> Result<String> {
    Ok(match grow(target, kind, device)?.filter(|output| output.changed) {
        None => format!("{} filesystem is using the whole device {device}", title(kind)),
        Some(_) if target.check_mode() => format!("resizing filesystem {} on device {device}", title(kind)),
        Some(output) => output.stdout,
    })
}
