//! Mounted file systems and their free space. One that does not answer is listed without its sizes.

use std::time::Instant;

use sdk::prelude::*;

use super::devices::Links;
use super::{Probe, in_background};
use crate::shared::mounts::{Usage, describe, measure, unescape};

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
        let answer = probe.target.is_native().then(|| in_background(move || measure(path)));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_of_a_subfolder_is_a_bind_mount() {
        let mountinfo = "21 1 8:1 / / rw - ext4 /dev/sda1 rw\n30 21 8:1 /srv /my\\040data rw - ext4 /dev/sda1 rw\n";
        assert_eq!(bind_mounts(mountinfo).into_iter().map(unescape).collect::<Vec<_>>(), ["/my data"]);
    }
}
