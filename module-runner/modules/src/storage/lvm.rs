//! Asking LVM about its volumes, and running its tools.

use sdk::prelude::*;
use sdk::target::Output;

use crate::shared::operand;

pub fn tool(target: &Target, name: &str) -> Result<Command> {
    let program =
        target.require_program(name).map_err(|missing| missing.hint("Install the package lvm2 on the host."))?;
    Ok(Command::new([program]).untranslated())
}

/// LVM takes `@NAME` for a tag, which would stand for any number of volumes.
pub fn check_name(parameter: &str, name: &str) -> Result<()> {
    operand::plain_name(parameter, name)?;
    if !name.chars().all(|letter| letter.is_ascii_alphanumeric() || "+_.-".contains(letter)) {
        return Err(
            failure!("{parameter} can have only letters, digits and + _ . - in it: '{name}'").parameter(parameter)
        );
    }
    Ok(())
}

/// Runs `pvs`, `vgs` or `lvs`, with sizes in bytes.
fn ask(target: &Target, program: &str, columns: &[&str], names: &[&str]) -> Result<Output> {
    let format = ["--noheadings", "--nosuffix", "--units", "b", "--separator", ";", "-o", &columns.join(",")];
    target.query(&tool(target, program)?.args(format).args(names))
}

fn rows<const N: usize>(output: Output) -> Result<Vec<[String; N]>> {
    let output = output.checked()?;
    let row = |line: &str| Vec::from_iter(line.split(';').map(|cell| cell.trim().to_owned())).try_into();
    let rows = output.stdout.lines().filter(|line| line.contains(';')).map(row).collect::<std::result::Result<_, _>>();
    rows.map_err(|_| output.failure("LVM's report has other columns than it was asked for."))
}

/// At least two columns.
pub fn report<const N: usize>(
    target: &Target,
    program: &str,
    columns: [&str; N],
    names: &[&str],
) -> Result<Vec<[String; N]>> {
    rows(ask(target, program, &columns, names)?)
}

fn number(cell: &str) -> Result<u64> {
    if cell.is_empty() { Ok(0) } else { cell.parse().context(format!("LVM reported '{cell}' as a number")) }
}

pub struct Group {
    pub extent_size: u64,
    pub extents: u64,
    pub free_extents: u64,
    pub volume_count: u64,
}

impl Group {
    /// The inner error is LVM's answer that there is no such group. Any other trouble is a failure.
    pub fn named(target: &Target, name: &str) -> Result<std::result::Result<Self, Output>> {
        let output = ask(target, "vgs", &["vg_extent_size", "vg_extent_count", "vg_free_count", "lv_count"], &[name])?;
        let is_missing = output.stderr.contains(&format!("\"{name}\" not found"));
        if !output.succeeded() && is_missing && !output.stderr.contains("Permission denied") {
            return Ok(Err(output));
        }
        let [[extent_size, extents, free_extents, volume_count]] = &rows(output)?[..] else {
            bail!("LVM does not report exactly one volume group called {name}.")
        };
        Ok(Ok(Self {
            extent_size: number(extent_size)?.max(1),
            extents: number(extents)?,
            free_extents: number(free_extents)?,
            volume_count: number(volume_count)?,
        }))
    }
}

pub struct PhysicalVolume {
    /// Without links, so that two names of one device are equal.
    pub device: String,
    /// Empty if it is in none.
    pub group: String,
    pub extents: u64,
    pub size: u64,
    /// Whether its device has room for more.
    pub can_grow: bool,
}

impl PhysicalVolume {
    pub fn all(target: &Target) -> Result<Vec<Self>> {
        let columns = ["pv_name", "vg_name", "pv_pe_count", "pv_size", "dev_size", "pe_start", "vg_extent_size"];
        let volume = |[name, group, extents, size, device_size, start, extent_size]: [String; 7]| {
            let size = number(&size)?;
            let spare = number(&device_size)?.saturating_sub(size).saturating_sub(number(&start)?);
            let device = if name.starts_with('/') { target.real_path(&name) } else { name };
            Ok(Self {
                device,
                group,
                extents: number(&extents)?,
                size,
                can_grow: spare >= number(&extent_size)?.max(1),
            })
        };
        report(target, "pvs", columns, &[])?.into_iter().map(volume).collect()
    }

    /// Makes it fill its device, and never makes it smaller. Gives what pvresize said, if that had to run.
    pub fn grow(&self, target: &mut Target) -> Result<Option<Output>> {
        let has_grown = |_: &Output, target: &Target| {
            Ok(Self::all(target)?.iter().any(|now| now.device == self.device && now.size != self.size))
        };
        if !self.can_grow {
            return Ok(None);
        }
        let pvresize = tool(target, "pvresize")?.args([&self.device]);
        target.apply(pvresize.changed_if(&has_grown))?.checked().map(Some)
    }
}

pub struct LogicalVolume {
    pub name: String,
    pub size: u64,
    /// The size of what it is a snapshot of.
    pub origin_size: u64,
    /// Its size is a multiple of this many extents.
    pub stripes: u64,
    /// The letters of lvs's column `Attr`.
    attributes: String,
}

impl LogicalVolume {
    pub fn all_in(target: &Target, group: &str) -> Result<Vec<Self>> {
        let columns = ["lv_name", "lv_size", "origin_size", "lv_attr", "segtype", "stripes"];
        let mut volumes = Vec::<Self>::new();
        // There is a row for each segment. The last one says how the volume goes on.
        for [name, size, origin_size, attributes, layout, stripes] in report(target, "lvs", columns, &[group])? {
            let stripes = data_stripes(&layout, number(&stripes)?);
            volumes.retain(|known| known.name != name);
            volumes.push(Self { name, size: number(&size)?, origin_size: number(&origin_size)?, stripes, attributes });
        }
        Ok(volumes)
    }

    fn has(&self, place: usize, letters: &str) -> bool {
        self.attributes.chars().nth(place).is_some_and(|letter| letters.contains(letter))
    }

    pub fn is_active(&self) -> bool {
        // An X stands for a state that cannot be known, as on a host without device-mapper.
        !self.has(4, "-X")
    }

    /// LVM leaves such a volume out when asked to activate it. A thin snapshot is one from the start.
    pub fn skips_activation(&self) -> bool {
        self.has(9, "k")
    }

    pub fn is_thin_pool(&self) -> bool {
        self.has(0, "t")
    }

    /// Any thin volume may be one whose origin is gone.
    pub fn may_be_snapshot(&self) -> bool {
        self.has(0, "sSV")
    }
}

/// lvs counts mirrors and parity among the stripes.
fn data_stripes(layout: &str, stripes: u64) -> u64 {
    let stripes = match layout.split('_').next().unwrap_or_default() {
        "striped" | "raid0" => stripes,
        "raid4" | "raid5" => stripes.saturating_sub(1),
        "raid6" => stripes.saturating_sub(2),
        "raid10" => stripes / 2,
        _ => 1,
    };
    stripes.max(1)
}
