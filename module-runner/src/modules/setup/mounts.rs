//! Mounted file systems and their free space. One that does not answer is listed without its sizes.

use std::time::Instant;

use super::devices::Links;
use super::{Probe, in_background};
use crate::prelude::*;

/// Fragment size, then total and available blocks, then total and available inodes.
type Usage = [u64; 5];

/// The kernel writes a space in a path as `\040`.
fn unescape(field: &str) -> String {
    field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\")
}

/// The mount points that show only a part of their file system.
fn bind_mounts(mountinfo: &str) -> Vec<&str> {
    let bound = |line| match str::split(line, ' ').collect::<Vec<_>>()[..] {
        [_, _, _, root, point, ..] if root != "/" => Some(point),
        _ => None,
    };
    mountinfo.lines().filter_map(bound).collect()
}

pub fn collect(probe: &Probe, links: &Links) -> Vec<JsonMap> {
    let table = probe.target.peek("/etc/mtab").unwrap_or_else(|| probe.text("/proc/mounts"));
    let mountinfo = probe.text("/proc/self/mountinfo");
    let (bound, deadline) = (bind_mounts(&mountinfo), Instant::now() + probe.timeout);
    let mut pending = Vec::new();
    for line in table.lines() {
        let [device, point, kind, options, dump, pass] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        if kind == "none" || !(device.starts_with(['/', '\\']) || device.contains(":/")) {
            continue;
        }
        let is_bind = bound.contains(&point) && !options.split(',').any(|option| option == "bind");
        let (device, point) = (unescape(device), unescape(point));
        let kernel_name = if device.starts_with("/dev/") { probe.target.real_path(&device) } else { String::new() };
        let facts = fields! {
            mount: point,
            device: device,
            fstype: kind,
            options: format!("{options}{}", if is_bind { ",bind" } else { "" }),
            dump: dump.parse().unwrap_or(0),
            passno: pass.parse().unwrap_or(0),
            uuid: links.uuid(basename(&kernel_name)).unwrap_or("N/A"),
        };
        let path = probe.target.system_path(&point);
        let answer = probe.target.is_native().then(|| {
            in_background(move || {
                let usage = rustix::fs::statvfs(path).ok()?;
                Some([usage.f_frsize, usage.f_blocks, usage.f_bavail, usage.f_files, usage.f_favail])
            })
        });
        pending.push((point, facts, answer));
    }

    let complete = |(point, mut facts, answer): (String, JsonMap, Option<std::sync::mpsc::Receiver<_>>)| {
        let wait = deadline.saturating_duration_since(Instant::now());
        match answer.map_or_else(|| Ok(ask_stat(probe, &point)), |answer| answer.recv_timeout(wait)) {
            Ok(usage) => facts.extend(usage.map(describe).unwrap_or_default()),
            Err(_) => {
                probe.target.warn(format!("Timeout exceeded when getting mount info for {point}"));
                facts.extend(fields! { note: "Could not get extra information due to timeout" });
            }
        }
        facts
    };
    pending.into_iter().map(complete).collect()
}

fn ask_stat(probe: &Probe, point: &str) -> Option<Usage> {
    let answer = probe.output("stat", &["-f", "-c", "%S %b %a %c %d", point])?;
    answer.split_whitespace().map(|number| number.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn describe([size, blocks, free_blocks, inodes, free_inodes]: Usage) -> JsonMap {
    fields! {
        size_total: size.saturating_mul(blocks),
        size_available: size.saturating_mul(free_blocks),
        block_size: size,
        block_total: blocks,
        block_available: free_blocks,
        block_used: blocks.saturating_sub(free_blocks),
        inode_total: inodes,
        inode_available: free_inodes,
        inode_used: inodes.saturating_sub(free_inodes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_of_a_subfolder_is_a_bind_mount() {
        let mountinfo = "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 8:1 /srv /my\\040data rw - ext4 /dev/sda1 rw\n";
        assert_eq!(bind_mounts(mountinfo).into_iter().map(unescape).collect::<Vec<_>>(), ["/my data"]);
    }
}
