use sdk::prelude::*;

use super::lvm::{self, Group, LogicalVolume, PhysicalVolume, tool};
use super::signature::Signature;
use crate::shared::operand;

module! {
    /// Create, extend, reduce or remove an LVM volume group
    name: "lvg",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {},
    examples: "
- name: Pool two disks
  community.general.lvg: {vg: data, pvs: [/dev/sdb, /dev/sdc]}
",
}

choices! { State { Absent = "absent", Present = "present", Active = "active", Inactive = "inactive" } }

params! {
    Params {
        /// The volume group.
        vg: String,
        /// Its devices, which become physical volumes if need be. A new group needs some.
        pvs: Option<Vec<String>>,
        /// Whether it is to be there. `active` and `inactive` also set its logical volumes so, now and at boot.
        state: State = "present",
        /// The size of a new group's extents, in MiB unless it has a unit.
        pesize: String = "4",
        /// More arguments for pvcreate.
        pv_options: String = "",
        /// More arguments for vgcreate.
        vg_options: String = "",
        /// Grow the physical volumes to fill their devices.
        pvresize: bool = false,
        /// Take the devices that `pvs` does not list out of the group. That fails for one that is in use.
        remove_extra_pvs: bool = true,
        /// Remove a group along with its logical volumes, and overwrite a device that holds something else.
        force: bool = false,
        /// Give the group a new UUID, on every run.
        reset_vg_uuid: bool = false,
        /// Give its physical volumes new UUIDs, on every run.
        reset_pv_uuid: bool = false,
    }
    rules [Rule::RequiredIf("reset_pv_uuid", "True", &["pvs"])]
}

fn apply(target: &mut Target, command: Command) -> Result<()> {
    target.apply(&command)?.checked().map(drop)
}

/// The devices in `pvs` without links, each of which exists and is in no other group.
fn listed_devices(target: &Target, params: &Params, known: &[PhysicalVolume]) -> Result<Vec<String>> {
    let mut devices = Vec::new();
    for name in params.pvs.iter().flatten().map(|name| name.trim()) {
        let device = target.real_path(name);
        if name.is_empty() || !target.exists(&device) {
            return Err(failure!("Device {device} not found.").parameter("pvs"));
        }
        if let Some(taken) =
            known.iter().find(|it| it.device == device && !it.group.is_empty() && it.group != params.vg)
        {
            return Err(failure!("Device {device} is already in {} volume group.", taken.group).parameter("pvs"));
        }
        if !devices.contains(&device) {
            devices.push(device);
        }
    }
    Ok(devices)
}

/// Makes physical volumes of the devices, after it has looked at them all.
fn initialise(target: &mut Target, params: &Params, devices: &[String], known: &[PhysicalVolume]) -> Result<()> {
    let options = operand::words("pv_options", Some(&params.pv_options))?;
    let is_forced =
        params.force || options.iter().any(|word| matches!(&**word, "-f" | "-ff" | "--force" | "-y" | "--yes"));
    // A physical volume that LVM does not list, as when a filter hides it, may be part of anybody's group.
    for device in devices.iter().filter(|device| !is_forced && !known.iter().any(|it| it.device == **device)) {
        if let Some(signature) = Signature::of(target, device)? {
            return Err(failure!(
                "Device {device} is already used as {}, use force=true to overwrite",
                signature.describe()
            )
            .parameter("pvs"));
        }
    }
    for device in devices {
        let pvcreate = tool(target, "pvcreate")?.args(&options).args(["-f", device]);
        apply(target, pvcreate.reversed_by(&tool(target, "pvremove")?.args([device])))?;
    }
    Ok(())
}

/// LVM has had it since 2.03.12.
fn has_autoactivation(target: &Target) -> Result<bool> {
    Ok(target.query(&tool(target, "vgchange")?.args(["--help"]))?.stdout.contains("--setautoactivation"))
}

fn create(target: &mut Target, params: &Params, devices: &[String], known: &[PhysicalVolume]) -> Result<()> {
    if devices.is_empty() {
        bail!("No physical volumes given.");
    }
    let mut vgcreate = tool(target, "vgcreate")?.args(operand::words("vg_options", Some(&params.vg_options))?);
    if params.state != State::Present
        && !params.vg_options.contains("--setautoactivation")
        && has_autoactivation(target)?
    {
        vgcreate = vgcreate.args(["--setautoactivation", if params.state == State::Active { "y" } else { "n" }]);
    }
    initialise(target, params, devices, known)?;
    let vgremove = tool(target, "vgremove")?.args([&params.vg]);
    apply(target, vgcreate.args(["-s", &params.pesize, &params.vg]).args(devices).reversed_by(&vgremove))
}

fn set_active(target: &mut Target, group: &str, active: bool) -> Result<()> {
    let vgchange = tool(target, "vgchange")?;
    let switch = |option| {
        let set = |value: bool| vgchange.clone().args([option, if value { "y" } else { "n" }, group]);
        set(active).reversed_by(&set(!active))
    };
    if has_autoactivation(target)? {
        let rows = lvm::report(target, "vgs", ["vg_name", "autoactivation"], &[group])?;
        if rows.iter().any(|[_, setting]| (setting == "enabled") != active) {
            apply(target, switch("--setautoactivation"))?;
        }
    }
    let differs = |volume: &LogicalVolume| volume.is_active() != active && !(active && volume.skips_activation());
    if LogicalVolume::all_in(target, group)?.iter().any(differs) {
        apply(target, switch("--activate"))?;
    }
    Ok(())
}

fn update(target: &mut Target, params: &Params, devices: &[String], known: &[PhysicalVolume]) -> Result<()> {
    let group = params.vg.as_str();
    let members: Vec<_> = known.iter().filter(|volume| volume.group == group).collect();
    let added: Vec<_> =
        devices.iter().filter(|device| members.iter().all(|it| it.device != **device)).cloned().collect();
    let (vgextend, vgreduce) = (tool(target, "vgextend")?.args([group]), tool(target, "vgreduce")?.args([group]));
    if !added.is_empty() {
        initialise(target, params, &added, known)?;
        apply(target, vgextend.clone().args(&added).reversed_by(&vgreduce.clone().args(&added)))?;
    }
    let stays =
        |volume: &&PhysicalVolume| devices.is_empty() || !params.remove_extra_pvs || devices.contains(&volume.device);
    let (kept, extra): (Vec<_>, Vec<_>) = members.into_iter().partition(stays);
    if !extra.is_empty() {
        let extra = extra.iter().map(|volume| &volume.device);
        apply(target, vgreduce.args(extra.clone()).reversed_by(&vgextend.args(extra)))?;
    }
    if params.pvresize {
        kept.iter().try_for_each(|volume| volume.grow(target).map(drop))?;
    }
    // LVM changes a UUID only while the logical volumes are inactive.
    if params.state == State::Inactive {
        set_active(target, group, false)?;
    }
    if params.reset_vg_uuid {
        apply(target, tool(target, "vgchange")?.args(["-u", group]))?;
    }
    for volume in kept.iter().filter(|_| params.reset_pv_uuid) {
        apply(target, tool(target, "pvchange")?.args(["-u", &volume.device]))?;
    }
    if params.state == State::Active { set_active(target, group, true) } else { Ok(()) }
}

fn run(params: Params, target: &mut Target) -> Result {
    lvm::check_name("vg", &params.vg)?;
    match (params.state, Group::named(target, &params.vg)?) {
        (State::Absent, Err(_)) => {}
        (State::Absent, Ok(group)) if group.volume_count > 0 && !params.force => {
            bail!("Refuse to remove non-empty volume group {} without force=true", params.vg)
        }
        (State::Absent, Ok(_)) => {
            apply(target, tool(target, "vgremove")?.arg_if(params.force, "--force").args([&params.vg]))?
        }
        (_, group) => {
            let known = PhysicalVolume::all(target)?;
            let devices = listed_devices(target, &params, &known)?;
            if group.is_ok() {
                update(target, &params, &devices, &known)?
            } else {
                create(target, &params, &devices, &known)?
            }
        }
    }
    Ok(JsonMap::new())
}
