use crate::prelude::*;

module! {
    /// Add, renumber or remove a group
    ///
    /// It uses groupadd and its siblings, or BusyBox's addgroup and delgroup, which cannot renumber.
    name: "group",
    params: Params,
    run: run,
    features: [Check, OverShell],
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
    }
    refuse { local: bool = false => "errand does not drive libuser's tools." }
    rules [Rule::RequiredIf("non_unique", "True", &["gid"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    let present = target.group_by_name(&params.name);
    let is_busybox = target.find_program("groupadd").is_none() && target.find_program("addgroup").is_some();
    let number =
        |flag: &str| params.gid.into_iter().flat_map(|gid| [flag.to_owned(), gid.to_string()]).collect::<Vec<_>>();
    let tool = |name| target.require_program(name).map(|program| Command::new([program]));
    let command = match (params.state, &present) {
        (State::Absent, Some(_)) if is_busybox => Some(tool("delgroup")?),
        (State::Absent, Some(_)) => Some(tool("groupdel")?.arg_if(params.force, "-f")),
        (State::Present, None) if is_busybox => {
            if params.non_unique || params.gid_min.or(params.gid_max).is_some() {
                bail!("BusyBox's addgroup has no non_unique, gid_min or gid_max. Install the shadow package.");
            }
            Some(tool("addgroup")?.args(number("-g")).arg_if(params.system, "-S"))
        }
        (State::Present, None) => {
            let bounds = [("GID_MIN", params.gid_min), ("GID_MAX", params.gid_max)].into_iter();
            let bounds = bounds.filter_map(|(name, bound)| Some(["-K".into(), format!("{name}={}", bound?)]));
            Some(
                tool("groupadd")?
                    .args(number("-g"))
                    .arg_if(params.non_unique, "-o")
                    .arg_if(params.system, "-r")
                    .args(bounds.flatten()),
            )
        }
        (State::Present, Some(group)) if params.gid.is_some_and(|gid| gid != i64::from(group.gid)) => {
            Some(tool("groupmod")?.args(number("-g")).arg_if(params.non_unique, "-o"))
        }
        _ => None,
    };
    if let Some(command) = command {
        let output = target.apply(&command.args(["--", &params.name]))?;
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
