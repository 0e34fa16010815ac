use sdk::prelude::*;

use crate::shared::operand;

module! {
    /// Set, remove or list the entries of a file's POSIX ACL
    ///
    /// It needs getfacl and setfacl, from the package `acl`.
    name: "acl",
    collection: "ansible.posix",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {
        /// The ACL afterwards, as getfacl's lines. With `recursive`, an empty line stands between two files.
        acl: list,
    },
    examples: "
- name: Let the web server read what is put here from now on
  ansible.posix.acl: {path: /srv/site, etype: user, entity: www-data, permissions: rX, default: true, state: present}
",
}

choices! { State { Absent = "absent", Present = "present", Query = "query" } }
choices! { Kind { Group = "group", Mask = "mask", Other = "other", User = "user" } }
choices! { Mask { Default = "default", Always = "mask", Never = "no_mask" } }

params! {
    Params {
        /// The file or folder.
        path["name"]: Path,
        /// Whether the entry is to be there. `query` only lists the ACL.
        state: State = "query",
        /// The kind of entry.
        etype: Option<Kind>,
        /// The user or group. Without one, the entry is that of the file's owner or group.
        entity: String = "",
        /// Any of `r`, `w` and `x`. `X` stands for `x` on folders and on files that somebody may execute.
        permissions: Option<String>,
        /// `[default:]ETYPE:ENTITY[:PERMISSIONS]`, in place of those options.
        entry: Option<String>,
        /// Work on the ACL that a folder hands down to new files.
        default: bool = false,
        /// If `path` is a link, work on what it points to. Otherwise a link is passed over.
        follow: bool = true,
        /// Also work on everything below `path`.
        recursive["recurse"]: bool = false,
        /// Whether the mask is worked out again. By default it is, unless the entry is the mask.
        recalculate_mask: Mask = "default",
    }
    refuse { use_nfsv4_acls: bool = false => "only POSIX ACLs are built in." }
}

struct Entry {
    /// As setfacl takes it.
    text: String,
    is_default: bool,
}

impl Entry {
    fn of(params: &Params) -> Result<Self> {
        if let Some(entry) = params.entry.as_deref().filter(|entry| !entry.is_empty()) {
            return Self::parse(entry, params).map_err(|failure| failure.parameter("entry"));
        }
        if params.state == State::Absent && params.permissions.as_ref().is_some_and(|given| !given.is_empty()) {
            return Err(failure!("'permissions' MUST NOT be set when 'state=absent'.").parameter("permissions"));
        }
        if params.state == State::Absent && params.entity.is_empty() {
            bail!("'entity' MUST be set when 'state=absent'.");
        }
        let kind = params.etype.ok_or_else(|| failure!("'etype' MUST be set when 'state={}'.", params.state))?;
        if params.entity.contains([',', ':', '\n']) {
            return Err(failure!("entity must be one user or group: '{}'", params.entity).parameter("entity"));
        }
        Ok(Self::new(kind, &params.entity, params.permissions.as_deref(), params.default))
    }

    fn new(kind: Kind, entity: &str, permissions: Option<&str>, is_default: bool) -> Self {
        let text = match permissions.filter(|permissions| !permissions.is_empty()) {
            Some(permissions) => format!("{kind}:{entity}:{permissions}"),
            None => format!("{kind}:{entity}"),
        };
        Self { text, is_default }
    }

    fn parse(entry: &str, params: &Params) -> Result<Self> {
        if params.etype.is_some() || !params.entity.is_empty() || params.permissions.is_some() {
            bail!("'entry' MUST NOT be set when 'entity', 'etype' or 'permissions' are set.");
        }
        let lower = entry.to_lowercase();
        let is_default = lower.starts_with('d');
        let parts: Vec<_> = entry.split(':').skip(is_default.into()).collect();
        let (word, entity, permissions) = match (params.state, &parts[..]) {
            (State::Present, [word, entity, permissions]) => (word, entity, Some(*permissions)),
            (State::Present, _) => bail!("'entry' MUST have 3 or 4 sections divided by ':' when 'state=present'."),
            (_, [word, entity] | [word, entity, _]) => (word, entity, None),
            _ => bail!("'entry' MUST have 2 or 3 sections divided by ':' when 'state=absent'."),
        };
        let kind = match word.to_lowercase().chars().next() {
            Some('u') => Kind::User,
            Some('g') => Kind::Group,
            Some('m') => Kind::Mask,
            Some('o') => Kind::Other,
            _ => bail!("'{word}' is no kind of ACL entry. Use user, group, mask or other."),
        };
        Ok(Self::new(kind, entity, permissions, is_default || params.default))
    }
}

/// getfacl or setfacl, with the options that say which ACLs it works on.
fn tool(target: &Target, name: &str, params: &Params, is_default: bool) -> Result<Command> {
    let program =
        target.require_program(name).map_err(|missing| missing.hint("Install the package acl on the host."))?;
    let command = Command::new([program]).untranslated().arg_if(is_default, "-d");
    Ok(command.arg_if(params.recursive, "--recursive").arg_if(!params.follow, "--physical"))
}

fn list(target: &Target, params: &Params, is_default: bool) -> Result<Vec<String>> {
    let getfacl = tool(target, "getfacl", params, is_default)?.args(["--absolute-names", "--omit-header"]);
    let output = target.query(&getfacl.args([operand::path(&params.path)]))?.checked()?;
    Ok(output.stdout.trim_end().lines().map(str::to_owned).collect())
}

fn change(target: &mut Target, params: &Params, entry: &Entry) -> Result<()> {
    let path = operand::path(&params.path);
    let setfacl = tool(target, "setfacl", params, entry.is_default)?
        .arg_if(params.recalculate_mask == Mask::Always, "--mask")
        .arg_if(params.recalculate_mask == Mask::Never, "--no-mask");
    let edit = [if params.state == State::Present { "-m" } else { "-x" }, &entry.text, &path];
    // For each file, the test prints both ACLs, or a star for one that stays as it is.
    let test = target.query(&setfacl.clone().args(["--test"]).args(edit))?.checked()?;
    if test.stdout.lines().all(|line| line.ends_with("*,*")) {
        return Ok(());
    }
    let mut command = setfacl.args(edit).affects(Affects::attributes(&target.real_path(&path), params.recursive));
    if !params.recursive {
        let lines = list(target, params, false)?;
        let before = Vec::from_iter(lines.iter().filter_map(|line| line.split('\t').next())).join(",");
        let restore = tool(target, "setfacl", params, false)?.args(["--remove-default", "--set", &before, &path]);
        command = command.reversed_by(&restore);
    }
    target.apply(&command)?.checked().map(drop)
}

fn run(params: Params, target: &mut Target) -> Result {
    if !target.exists(&params.path) {
        return Err(failure!("Path not found or not accessible.").parameter("path"));
    }
    if params.state != State::Query {
        let entry = Entry::of(&params)?;
        change(target, &params, &entry)?;
        let acl = list(target, &params, entry.is_default)?;
        return Ok(fields! { msg: format!("{} is {}", entry.text, params.state), acl: acl });
    }
    if params.recursive {
        bail!("'recursive' MUST NOT be set when 'state=query'.");
    }
    if params.recalculate_mask != Mask::Default {
        bail!("'recalculate_mask' MUST NOT be set to 'mask' or 'no_mask' when 'state=query'.");
    }
    if params.entry.as_ref().is_some_and(|entry| !entry.is_empty()) {
        bail!("'entry' MUST NOT be set when 'state=query'.");
    }
    Ok(fields! { msg: "current acl", acl: list(target, &params, params.default)? })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_path_is_never_an_option_and_an_entity_never_a_second_entry() {
        let host = crate::test_host();
        host.write("-", "");
        let entry =
            |entity| json!({"path": "-", "state": "present", "etype": "user", "entity": entity, "permissions": "r"});
        host.refuses("acl", entry("7:rwx,user:8")).saying("must be one user or group");
        assert_eq!(host.converge("acl", entry("54321"))["acl"][1], "user:54321:r--");
    }
}
