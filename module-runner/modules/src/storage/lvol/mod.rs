mod size;

use sdk::prelude::*;
use sdk::target::Output;
use size::{Amount, MEBIBYTE, Size, Whole};

use super::lvm::{self, Group, LogicalVolume, PhysicalVolume, tool};
use crate::shared::operand;

module! {
    /// Create, resize or remove an LVM logical volume, thin pool or snapshot
    name: "lvol",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {
        /// The size that a volume had before the task, in the unit of `size` or in MiB.
        size: float,
    },
    examples: "
- name: Give the database at least 20 GiB
  community.general.lvol: {vg: data, lv: db, size: 20g, shrink: false, resizefs: true}
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The volume group.
        vg: String,
        /// The logical volume, or the origin of `snapshot`.
        lv: Option<String>,
        /// The thin pool: the volume itself, or with `lv` the pool that holds it.
        thinpool: Option<String>,
        /// The snapshot.
        snapshot: Option<String>,
        /// MiB, a number with one of the units b, s, k, m, g, t, p and e, or a share: `%VG`, `%PVS`, `%FREE` or
        /// `%ORIGIN`. With `+` or `-` before it, the volume changes by that much on every run.
        size: Option<String>,
        /// Whether it is to be there.
        state: State = "present",
        /// Whether the host is to have a device for it.
        active: bool = true,
        /// Allow it to be removed or shrunk.
        force: bool = false,
        /// Whether a volume that is larger than `size` is to shrink, which also takes `force`.
        shrink: bool = true,
        /// Resize its file system along with it.
        resizefs: bool = false,
        /// The physical volumes to take its space from.
        pvs: Option<Vec<String>>,
        /// More arguments for lvcreate.
        opts: Option<String>,
    }
    rules [Rule::RequiredOneOf(&["lv", "thinpool"])]
}

struct Task<'t> {
    params: &'t Params,
    group: Group,
    /// `lv`, without a path before it.
    lv: Option<&'t str>,
    /// The volume that the task is about.
    name: &'t str,
    size: Option<Size>,
}

/// How a volume's size must change.
#[derive(PartialEq)]
enum Resize {
    Keep,
    Grow,
    Shrink,
}

/// A volume may be given as `GROUP/NAME` or `/dev/GROUP/NAME`.
fn volume_name<'n>(parameter: &str, given: Option<&'n str>, group: &str) -> Result<Option<&'n str>> {
    let Some(given) = given else { return Ok(None) };
    let in_group =
        given.strip_prefix("/dev/").unwrap_or(given).strip_prefix(group).and_then(|rest| rest.strip_prefix('/'));
    let name = in_group.unwrap_or(given);
    lvm::check_name(parameter, name).map(|()| Some(name))
}

fn checked(output: Output, message: String) -> Result<()> {
    if output.succeeded() {
        Ok(())
    } else {
        Err(Failure::new(message).with(fields! { rc: output.rc, err: output.stderr }))
    }
}

impl Task<'_> {
    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.params.vg)
    }

    fn devices(&self) -> impl Iterator<Item = &str> {
        self.params.pvs.iter().flatten().map(|device| device.trim())
    }

    /// Fails unless the origin or the pool is there.
    fn check_parent(&self, volumes: &[LogicalVolume]) -> Result<()> {
        let (group, find) = (&self.params.vg, |name: &str| volumes.iter().find(|volume| volume.name == name));
        match (&self.params.snapshot, self.lv, &self.params.thinpool) {
            (Some(_), Some(origin), None) => match find(origin) {
                None => bail!("Snapshot origin LV {origin} does not exist in volume group {group}."),
                Some(origin) if !origin.is_thin_pool() => Ok(()),
                Some(_) => bail!("Snapshots of thin pool LVs are not supported."),
            },
            (Some(_), ..) => bail!("Snapshots of thin pool LVs are not supported."),
            (None, Some(_), Some(pool)) if find(pool).is_none() => {
                bail!("Thin pool LV {pool} does not exist in volume group {group}.")
            }
            _ => Ok(()),
        }
    }

    fn create(&self, target: &mut Target) -> Result<()> {
        let (params, name) = (self.params, self.name);
        if let Some(size) = self.size.as_ref().filter(|size| size.sign == Some('-')) {
            bail!("Bad size specification of '{}' for creating LV", size.signed());
        }
        let size = Vec::from_iter(self.size.iter().flat_map(|size| [size.option(), &size.text]));
        let options = operand::words("opts", params.opts.as_deref())?;
        let lvcreate = tool(target, "lvcreate")?.dry_run_args(["--test"]).args(["--yes"]);
        let lvcreate = match (&params.snapshot, self.lv, &params.thinpool, &size[..]) {
            (Some(_), Some(origin), ..) => {
                lvcreate.args(&size).args(["-s", "-n", name]).args(options).args([self.path(origin)])
            }
            (.., []) => bail!("No size given."),
            (_, Some(_), Some(pool), ["-L", amount]) => {
                lvcreate.args(["-n", name, "-V", amount]).args(options).args(["-T", &self.path(pool)])
            }
            (_, Some(_), Some(_), _) => bail!("Thin volume sizing with percentage not supported."),
            (_, None, ..) => lvcreate.args(&size).args(options).args(["-T", &self.path(name)]).args(self.devices()),
            _ => lvcreate.args(["-n", name]).args(&size).args(options).args([&params.vg]).args(self.devices()),
        };
        let lvremove = tool(target, "lvremove")?.args(["--force", &self.path(name)]);
        checked(target.apply(&lvcreate.reversed_by(&lvremove))?, format!("Creating logical volume '{name}' failed"))
    }

    fn remove(&self, target: &mut Target) -> Result<()> {
        let name = self.name;
        if !self.params.force {
            bail!("Sorry, no removal of logical volume {name} without force=true.");
        }
        let lvremove = tool(target, "lvremove")?.dry_run_args(["--test"]).args(["--force", &self.path(name)]);
        checked(target.apply(&lvremove)?, format!("Failed to remove logical volume {name}"))
    }

    fn extents_in(&self, target: &Target, whole: Whole, volume: &LogicalVolume) -> Result<u64> {
        Ok(match whole {
            Whole::Free => self.group.free_extents,
            Whole::Origin => volume.origin_size / self.group.extent_size,
            Whole::Devices if self.devices().next().is_some() => {
                let listed = Vec::from_iter(self.devices().map(|device| target.real_path(device)));
                let known = PhysicalVolume::all(target)?;
                known.iter().filter(|it| listed.contains(&it.device)).map(|it| it.extents).sum()
            }
            Whole::Group | Whole::Devices => self.group.extents,
        })
    }

    /// Fails where the volume would have to shrink and may not.
    fn plan(&self, target: &Target, size: &Size, volume: &LogicalVolume) -> Result<Resize> {
        let (name, extent_size) = (self.name, self.group.extent_size);
        let present = volume.size / extent_size;
        let (amount, whole) = match size.amount {
            Amount::Units(number, unit) => ((number * unit as f64 / extent_size as f64).ceil() as u64, None),
            Amount::Percent(percent, whole) => (self.extents_in(target, whole, volume)? * percent / 100, Some(whole)),
        };
        // A share is rounded down by some of LVM's tools and up by others, so either is the size that was asked for.
        let (wanted, least, most) = match size.sign {
            Some('+') => [present.saturating_add(amount); 3].into(),
            Some(_) => [present.saturating_sub(amount); 3].into(),
            None if whole.is_some() => {
                (amount, amount - amount % volume.stripes, (amount + 1).next_multiple_of(volume.stripes))
            }
            None => (amount, amount, amount.checked_next_multiple_of(volume.stripes).unwrap_or(u64::MAX)),
        };
        if present < least {
            let (needed, free) = (wanted - present, self.group.free_extents);
            if whole.is_some() && needed > free {
                let [needed, free] = [needed, free].map(|extents| (extents * extent_size) as f64 / MEBIBYTE as f64);
                bail!(
                    "Logical Volume {name} could not be extended. Not enough free space left ({needed:?}m required / {free:?}m available)"
                );
            }
            return Ok(Resize::Grow);
        }
        // LVM adds room for its own tables to a share of the origin.
        if present <= most || !self.params.shrink || (whole == Some(Whole::Origin) && size.sign.is_none()) {
            return Ok(Resize::Keep);
        }
        if wanted == 0 {
            bail!("Sorry, no shrinking of {name} to 0 permitted.");
        }
        if !self.params.force {
            bail!("Sorry, no shrinking of {name} without force=true{}", if whole.is_some() { "" } else { "." });
        }
        // With `pvs`, LVM takes %PVS for a share of their free space.
        let is_of_free_space =
            whole == Some(Whole::Free) || (whole == Some(Whole::Devices) && self.devices().count() > 0);
        if is_of_free_space && size.sign.is_none() {
            return Err(failure!(
                "Sorry, no shrinking of {name} to {}, which depends on the space that is left.",
                size.text
            )
            .hint("Set `shrink: false` to keep the volume as it is, or give the size itself.")
            .parameter("size"));
        }
        Ok(Resize::Shrink)
    }

    fn resize(&self, target: &mut Target, size: &Size, volume: &LogicalVolume) -> Result<()> {
        let plan = self.plan(target, size, volume)?;
        let command = match plan {
            Resize::Keep => return Ok(()),
            Resize::Grow => tool(target, "lvextend")?,
            Resize::Shrink => tool(target, "lvreduce")?.args(["--force"]),
        };
        let command = command.dry_run_args(["--test"]).arg_if(self.params.resizefs, "--resizefs");
        let command = command.args([size.option(), &size.signed(), &self.path(self.name)]);
        let command = command.args(self.devices().filter(|_| plan == Resize::Grow));
        let says = |output: &Output, phrase| output.stdout.contains(phrase) || output.stderr.contains(phrase);
        let is_as_before = |output: &Output| {
            ["matches existing size", "not larger than existing size", "Reached maximum COW size"]
                .into_iter()
                .any(|phrase| says(output, phrase) && !says(output, "successfully resized"))
                || says(output, " unchanged from ")
        };
        let output = target.apply(command.changed_if(&|output, _| Ok(output.succeeded() && !is_as_before(output))))?;
        if is_as_before(&output) {
            return Ok(());
        }
        checked(output, format!("Unable to resize {} to {}", self.name, size.text))
    }

    fn set_active(&self, target: &mut Target, volume: &LogicalVolume) -> Result<()> {
        let (name, active) = (self.name, self.params.active);
        if volume.is_active() == active {
            return Ok(());
        }
        if active && volume.skips_activation() {
            target.warn(format!(
                "{name} stays inactive, since it is marked to skip activation. `lvchange -kn` clears that."
            ));
            return Ok(());
        }
        let lvchange = tool(target, "lvchange")?;
        let set = |active: bool| lvchange.clone().args([if active { "-ay" } else { "-an" }, &self.path(name)]);
        let verb = if active { "activate" } else { "deactivate" };
        checked(
            target.apply(&set(active).reversed_by(&set(!active)))?,
            format!("Failed to {verb} logical volume {name}"),
        )
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    let vg = params.vg.as_str();
    lvm::check_name("vg", vg)?;
    let lv = volume_name("lv", params.lv.as_deref(), vg)?;
    let snapshot = volume_name("snapshot", params.snapshot.as_deref(), vg)?;
    params.thinpool.iter().try_for_each(|pool| lvm::check_name("thinpool", pool))?;
    params.pvs.iter().flatten().try_for_each(|device| operand::not_an_option("pvs", device.trim()))?;
    let name = snapshot.or(lv).or(params.thinpool.as_deref());
    let name = name.ok_or_else(|| failure!("one of the following is required: lv, thinpool"))?;
    let size = params.size.as_deref().filter(|size| !size.is_empty()).map(Size::parse);
    let size = size.transpose().map_err(|failure| failure.parameter("size"))?;

    let missing = format!("Volume group {vg} does not exist.");
    let group = match Group::named(target, vg)? {
        Ok(group) => group,
        Err(_) if params.state == State::Absent => return Ok(fields! { stdout: missing }),
        Err(answer) => return Err(Failure::new(missing).with(fields! { rc: answer.rc, err: answer.stderr })),
    };
    let (task, volumes) = (Task { params: &params, group, lv, name, size }, LogicalVolume::all_in(target, vg)?);
    let volume = volumes.iter().find(|volume| volume.name == name);
    if volume.is_some() || params.state == State::Present {
        task.check_parent(&volumes)?;
    }
    match (params.state, volume) {
        (_, Some(volume)) if snapshot.is_some() && !volume.may_be_snapshot() => {
            Err(failure!("{name} is a logical volume of its own, and no snapshot.").parameter("snapshot"))
        }
        (State::Absent, None) => Ok(fields! { msg: "" }),
        (State::Absent, Some(_)) => task.remove(target).map(|()| JsonMap::new()),
        (State::Present, None) => {
            task.create(target)?;
            // A snapshot that is not thin can be deactivated only along with its origin.
            if !params.active && snapshot.is_none() {
                let made = LogicalVolume::all_in(target, vg)?;
                made.iter()
                    .filter(|volume| volume.name == name)
                    .try_for_each(|volume| task.set_active(target, volume))?;
            }
            Ok(fields! { msg: "" })
        }
        (State::Present, Some(volume)) => {
            task.size.iter().try_for_each(|size| task.resize(target, size, volume))?;
            task.set_active(target, volume)?;
            let unit = match task.size {
                Some(Size { amount: Amount::Units(_, unit), .. }) => unit,
                _ => MEBIBYTE,
            };
            Ok(fields! { vg: vg, lv: name, size: (volume.size as f64 / unit as f64 * 100.0).round() / 100.0 })
        }
    }
}
