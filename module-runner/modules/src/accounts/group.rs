use sdk::prelude::*;

use crate::shared::account_tools::{Tools, set_fields};

module! {
    /// Add, renumber or remove a group
    ///
    /// It uses groupadd and its siblings. Where BusyBox has only addgroup and delgroup, it renumbers by editing
    /// /etc/group and /etc/passwd; the tests have only stand-ins for those two.
    name: "group",
    params: Params,
    run: run,
    features: [Check, OverShell, LookAhead],
    returns: {
        /// The group's name.
        name: str,
        /// `present` or `absent`.
        state: str,
        /// Its number, if it exists.
        gid: int,
        /// The `system` option, if it exists.
        system: bool,
    },
    examples: "
- name: Make a group for the deploy users
  group:
    name: deploy
    gid: 1500
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The group's name.
        name: String,
        /// Whether it is to exist.
        state: State = "present",
        /// Its number. Without it, a new group gets a free one and an existing one keeps its own.
        gid: Option<i64>,
        /// The highest number to pick for a new group.
        gid_max: Option<i64>,
        /// The lowest number to pick for a new group.
        gid_min: Option<i64>,
        /// Allow a `gid` that another group has.
        non_unique: bool = false,
        /// Number a new group among the system's.
        system: bool = false,
        /// Remove it even if it is some user's primary group.
        force: bool = false,
        /// Go by the local files alone, and use libuser's lgroupadd and its siblings.
        local: bool = false,
    }
    rules [Rule::RequiredIf("non_unique", "True", &["gid"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    // The tools for users and for groups edit the same files.
    target.lock_for_editing("/etc/passwd")?;
    target.set_affected(crate::shared::affected::accounts());
    let tools = Tools::choose(params.local, "groupadd", "addgroup", target)?;
    let shadow_only =
        [("gid_min", params.gid_min.is_some()), ("gid_max", params.gid_max.is_some()), ("force", params.force)];
    if params.force && params.local {
        bail!("force is not a valid option for local, force=True and local=True are mutually exclusive");
    }
    tools.refuse_for(Tools::BusyBox, &shadow_only)?;
    tools.refuse_for(Tools::Libuser, &shadow_only)?;
    if tools != Tools::Shadow && (params.name.starts_with('-') || params.name.contains([':', '\n'])) {
        return Err(failure!("'{}' is not a valid group name", params.name).parameter("name"));
    }
    let is_visible = tools.can_see("/etc/group", &params.name, target)?;
    let present = target.group_by_name(&params.name).filter(|_| is_visible);
    let new_gid = params.gid.filter(|gid| present.as_ref().is_none_or(|group| *gid != i64::from(group.gid)));
    if let Some(gid) = new_gid
        && tools != Tools::Shadow
        && params.state == State::Present
    {
        let gid = u32::try_from(gid).map_err(|_| failure!("invalid group ID '{gid}'").parameter("gid"))?;
        if let Some(other) = target.group_by_id(gid).filter(|other| other.name != params.name) {
            return Err(failure!("GID '{gid}' already exists with group '{}'", other.name)
                .hint("Only the shadow package's tools allow `non_unique`.")
                .parameter("gid"));
        }
    }
    let number = new_gid.into_iter().flat_map(|gid| ["-g".to_owned(), gid.to_string()]);
    let non_unique = params.non_unique && tools == Tools::Shadow;
    let command = match (params.state, &present, new_gid) {
        (State::Absent, Some(_), _) => Some(tools.command("groupdel", target)?.arg_if(params.force, "-f")),
        (State::Present, None, _) => {
            let bounds = [("GID_MIN", params.gid_min), ("GID_MAX", params.gid_max)].into_iter();
            let bounds = bounds.filter_map(|(name, bound)| Some(["-K".into(), format!("{name}={}", bound?)]));
            Some(
                (tools.command("groupadd", target)?.args(number).arg_if(non_unique, "-o"))
                    .arg_if(params.system, if tools == Tools::BusyBox { "-S" } else { "-r" })
                    .args(bounds.flatten()),
            )
        }
        (State::Present, Some(group), Some(gid)) if tools == Tools::BusyBox => {
            set_fields("/etc/group", (0, &group.name), &[(2, gid.to_string())], target)?;
            set_fields("/etc/passwd", (3, &group.gid.to_string()), &[(3, gid.to_string())], target)?;
            None
        }
        (State::Present, Some(_), Some(_)) => {
            Some(tools.command("groupmod", target)?.args(number).arg_if(non_unique, "-o"))
        }
        _ => None,
    };
    if let Some(command) = command {
        let output = target.apply(&command.arg_if(tools != Tools::BusyBox, "--").args([&params.name]))?;
        if !output.succeeded() {
            return Err(Failure::new(output.stderr).with(fields! { name: params.name }));
        }
    }
    let mut result = fields! { name: params.name, state: params.state.to_string() };
    if let Some(group) = target.group_by_name(&params.name) {
        result.extend(fields! { gid: group.gid, system: params.system });
    }
    Ok(result)
}
