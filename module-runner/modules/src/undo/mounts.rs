//! Takes back a mount, an unmount or a remount, by the kernel's table from before and after.

use protocol::undo::Force;
use sdk::target::os_path;
use sdk::undo::format::{Reading, StateKind};

use super::record::RecordedStep;
use super::turn::{Attempt, CHANGED, Turn};
use crate::shared::mounts::unescape;

#[derive(Clone, Debug, PartialEq)]
pub struct Mount {
    pub point: String,
    /// The folder of its file system that it shows.
    root: String,
    kind: String,
    source: String,
    options: String,
    file_system_options: String,
}

/// Each with its device, which may be another after a reboot.
pub fn parse(table: &str) -> impl Iterator<Item = (&str, Mount)> {
    table.lines().filter_map(|line| {
        let (place, origin) = line.split_once(" - ")?;
        let [_, _, device, root, point, options, ..] = place.split(' ').collect::<Vec<_>>()[..] else { return None };
        let [kind, source, file_system_options] = origin.splitn(3, ' ').collect::<Vec<_>>()[..] else { return None };
        let [point, root, kind, source, options, file_system_options] =
            [point, root, kind, source, options, file_system_options].map(unescape);
        Some((device, Mount { point, root, kind, source, options, file_system_options }))
    })
}

/// The lowest comes first.
fn stack(table: &Reading, point: &str) -> Vec<Mount> {
    parse(&table.1).map(|(_, mount)| mount).filter(|mount| mount.point == point).collect()
}

/// The folder that the topmost mount at `point` shows too, if it is a bind mount.
fn bound_from(table: &Reading, point: &str) -> Option<String> {
    let all = Vec::from_iter(parse(&table.1));
    let place = all.iter().rposition(|(_, mount)| mount.point == point)?;
    let (device, bound) = &all[place];
    all[..place].iter().filter(|(other, _)| other == device).find_map(|(_, first)| {
        let below = std::path::Path::new(&bound.root).strip_prefix(&first.root).ok()?;
        Some(pycompat::path::join(&first.point, below.to_str()?))
    })
}

fn is_in_memory(table: &Reading, mount: &Mount) -> bool {
    matches!(mount.kind.as_str(), "tmpfs" | "ramfs") && bound_from(table, &mount.point).is_none()
}

/// What cannot be brought back.
pub fn loss(step: &RecordedStep) -> Option<&'static str> {
    let point = &step.step.states.first().filter(|state| state.kind == StateKind::Mount)?.name;
    let table = step.step.readings.first()?;
    let (before, after) = (stack(table, point), stack(step.after.as_ref()?.first()?, point));
    (after.len() < before.len() && is_in_memory(table, before.last()?)).then_some("it has discarded files in memory")
}

/// Whether a preview cannot see the path as it would be, since a mount above it would have gone back.
pub fn is_out_of_sight(turn: &Turn, path: &str) -> bool {
    let is_passed = |point: &std::path::Path| turn.pretended(&format!("mount {}", point.display())).is_some();
    turn.order.check && std::path::Path::new(path).ancestors().any(is_passed)
}

pub fn restore(turn: &mut Turn, step: &RecordedStep, index: usize) -> Attempt<bool> {
    let (point, old_table, table) =
        (&step.step.states[index].name, &step.step.readings[index], turn.present(step, index)?);
    let (before, present) = (stack(old_table, point), stack(&table, point));
    let after = step.after.as_ref().and_then(|after| after.get(index)).map(|table| stack(table, point));
    if present == before || after.as_ref() == Some(&before) {
        return Ok(false);
    }
    if after.is_some_and(|after| after != present) && !turn.insists(step) {
        return Err(CHANGED.into());
    }
    if turn.order.check {
        turn.pretend(&format!("mount {point}"), serde_json::Value::Null, false);
    }
    let options = |mount: &Mount| {
        let own = mount.file_system_options.split(',').filter(|it| !matches!(*it, "rw" | "ro" | "seclabel"));
        own.chain([&*mount.options]).collect::<Vec<_>>().join(",")
    };
    match (before.last(), present.last(), bound_from(old_table, point)) {
        (_, Some(top), _) if present.len() > before.len() => {
            let has_files = std::fs::read_dir(os_path(point)).is_ok_and(|mut entries| entries.next().is_some());
            if has_files && is_in_memory(&table, top) && turn.order.force != Force::Always && !turn.order.check {
                return Err("it holds files that are only in memory".into());
            }
            turn.run(&["umount", point], "")
        }
        (Some(old), _, Some(_)) if present.len() == before.len() => {
            turn.run(&["mount", "-o", &format!("remount,bind,{}", old.options), point], "")
        }
        (Some(old), _, None) if present.len() == before.len() => {
            turn.run(&["mount", "-o", &format!("remount,{}", options(old)), &old.source, point], "")
        }
        (Some(old), _, Some(folder)) => {
            turn.run(&["mount", "-o", &format!("bind,{}", old.options), &folder, point], "")
        }
        // By now, a loop device may stand for another file.
        (Some(old), _, None) if old.source.starts_with("/dev/loop") => turn.run(&["mount", point], ""),
        // The kernel's table has no credentials, which fstab may.
        (Some(old), _, None) => (turn.run(&["mount", "-t", &old.kind, "-o", &options(old), &old.source, point], ""))
            .or_else(|obstacle| turn.run(&["mount", point], "").map_err(|_| obstacle)),
        (None, ..) => Ok(()),
    }
    .map(|()| true)
}
