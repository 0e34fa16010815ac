use sdk::prelude::*;

use super::policy_store::{PolicyStore, checked, records, semanage};
use crate::shared::{operand, system_file};

module! {
    /// Say which SELinux context the files at a path are to get
    ///
    /// Files that exist keep theirs until restorecon runs. A change needs semanage, from the package
    /// `policycoreutils-python-utils`.
    name: "sefcontext",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, Diff, OverShell],
    returns: {},
    examples: "
- name: Let the web server read /srv/site
  community.general.sefcontext: {target: '/srv/site(/.*)?', setype: httpd_sys_content_t}

- name: Label /data/home like /home
  community.general.sefcontext: {target: /data/home, substitute: /home}
",
}

choices! { State { Absent = "absent", Present = "present" } }
choices! {
    FileType {
        All = "a", Block = "b", Character = "c", Directory = "d", Regular = "f", Link = "l", Pipe = "p", Socket = "s",
    }
}

params! {
    Params {
        /// A regular expression for the paths. With `substitute`, a path.
        target["path"]: String,
        /// The kind of file: all, block device, character device, directory, regular file, link, pipe or socket.
        ftype: FileType = "a",
        /// The type. `<<none>>` keeps the files from being labelled.
        setype: Option<String>,
        /// The user. A new rule gets `system_u`, and one that exists keeps its own.
        seuser: Option<String>,
        /// The range. A new rule gets `s0`, and one that exists keeps its own.
        selevel["serange"]: Option<String>,
        /// Label the tree at `target` like the one at this path.
        substitute["equal"]: Option<String>,
        /// Whether the rule is to be there. With neither `setype` nor `substitute`, `absent` removes both kinds.
        state: State = "present",
        /// Load the policy after a change.
        reload: bool = true,
        /// Go on where SELinux is off, as in a chroot.
        ignore_selinux_state: bool = false,
    }
    rules [
        Rule::MutuallyExclusive(&["setype", "substitute"]),
        Rule::MutuallyExclusive(&["substitute", "ftype"]),
        Rule::MutuallyExclusive(&["substitute", "seuser"]),
        Rule::MutuallyExclusive(&["substitute", "selevel"]),
        Rule::RequiredAnyIf("state", "present", &["setype", "substitute"]),
    ]
}

const NO_LABEL: &str = "<<none>>";

/// A context. That of `<<none>>` has only a type, and one of a policy without levels has no range.
#[derive(Clone, PartialEq)]
struct Label {
    user: Option<String>,
    role: Option<String>,
    kind: String,
    range: Option<String>,
}

impl Label {
    fn parse(context: &str) -> Self {
        let mut parts = context.splitn(4, ':').map(str::to_owned);
        match [(); 4].map(|()| parts.next()) {
            [user, role, Some(kind), range] => Self { user, role, kind, range },
            _ => Self { user: None, role: None, kind: NO_LABEL.into(), range: None },
        }
    }

    fn diff_line(&self, sign: char, params: &Params) -> String {
        let [user, role, range] = [&self.user, &self.role, &self.range].map(|part| part.as_deref().unwrap_or("None"));
        format!("{sign}{}      {}      {user}:{role}:{}:{range}\n", params.target, params.ftype, self.kind)
    }
}

/// The file that a rule is in.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Local,
    /// Made from the policy's template for each user's home. semanage does not count these as defined.
    Homes,
    Policy,
}

struct Task<'t> {
    params: &'t Params,
    store: PolicyStore,
    diff: String,
}

impl Task<'_> {
    fn file(&self, target: &Target, suffix: &str) -> Result<String> {
        system_file::read(target, &self.store.installed(&format!("contexts/files/file_contexts{suffix}")))
    }

    fn rule(&self, target: &Target) -> Result<Option<(Label, Source)>> {
        let flag = match self.params.ftype {
            FileType::All => None,
            FileType::Regular => Some("--".to_owned()),
            other => Some(format!("-{other}")),
        };
        let key = Vec::from_iter([self.params.target.as_str()].into_iter().chain(flag.as_deref()));
        for (suffix, source) in [(".local", Source::Local), (".homedirs", Source::Homes), ("", Source::Policy)] {
            let text = self.file(target, suffix)?;
            if let Some(words) = records(&text).rfind(|words| words.len() == key.len() + 1 && words.starts_with(&key)) {
                return Ok(Some((Label::parse(words[key.len()]), source)));
            }
        }
        Ok(None)
    }

    fn substitute(&self, target: &Target) -> Result<Option<String>> {
        let text = self.file(target, ".subs")?;
        Ok(records(&text)
            .rfind(|words| words.len() == 2 && words[0] == self.params.target)
            .map(|words| words[1].into()))
    }

    /// semanage's arguments for the task's rule, with this label.
    fn arguments(&self, label: Option<&Label>) -> Vec<String> {
        let mut arguments = vec![format!("--ftype={}", self.params.ftype)];
        if let Some(label) = label {
            let options =
                [("type", Some(&label.kind)), ("seuser", label.user.as_ref()), ("range", label.range.as_ref())];
            arguments.extend(options.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))));
        }
        arguments
    }

    /// Runs semanage with the arguments of `forward`. Those of `back` would undo that.
    fn change(&self, target: &mut Target, forward: (&str, Vec<String>), back: (&str, Vec<String>)) -> Result<()> {
        let fcontext = semanage(target, "fcontext")?.arg_if(!self.params.reload, "--noreload");
        let command = |(verb, arguments)| fcontext.clone().args([verb]).args(arguments).args([&self.params.target]);
        checked(target.apply(&command(forward).reversed_by(&command(back)))?).map(drop)
    }

    fn set_rule(&mut self, target: &mut Target, kind: &str) -> Result<Label> {
        let (params, present) = (self.params, self.rule(target)?);
        let old = present.as_ref().map(|(label, _)| label);
        let usual = Label::parse("system_u:object_r::s0");
        let kept = old.filter(|old| old.kind != NO_LABEL || kind == NO_LABEL).unwrap_or(&usual).clone();
        let (user, range) = (params.seuser.clone().or(kept.user), params.selevel.clone().or(kept.range));
        let new = Label { user, role: kept.role, kind: kind.into(), range };
        if let Some(old) = old.filter(|old| **old == new || (old.kind == NO_LABEL && kind == NO_LABEL)) {
            return Ok(old.clone());
        }
        let (verb, back) = match &present {
            Some((old, Source::Local)) => ("--modify", ("--modify", self.arguments(Some(old)))),
            Some((_, Source::Policy)) => ("--modify", ("--delete", self.arguments(None))),
            _ => ("--add", ("--delete", self.arguments(None))),
        };
        self.change(target, (verb, self.arguments(Some(&new))), back)?;
        self.note("mappings", old.map(|old| old.diff_line('-', params)), Some(new.diff_line('+', params)));
        Ok(new)
    }

    fn remove_rule(&mut self, target: &mut Target) -> Result<()> {
        let Some((old, source)) = self.rule(target)? else { return Ok(()) };
        if source != Source::Local {
            bail!("ValueError: File context for {} is defined in policy, cannot be deleted\n", self.params.target);
        }
        self.change(target, ("--delete", self.arguments(None)), ("--add", self.arguments(Some(&old))))?;
        self.note("mappings", Some(old.diff_line('-', self.params)), None);
        Ok(())
    }

    fn change_substitute(&mut self, target: &mut Target, old: Option<&str>, new: Option<&str>) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let step = |from: Option<&str>, to: Option<&str>| {
            let verb = match (from, to) {
                (None, _) => "--add",
                (_, None) => "--delete",
                _ => "--modify",
            };
            (verb, Vec::from_iter(to.or(from).map(|path| format!("--equal={path}"))))
        };
        self.change(target, step(old, new), step(new, old))?;
        let line = |sign, path: Option<&str>| path.map(|path| format!("{sign}{} = {path}\n", self.params.target));
        self.note("path substitutions", line('-', old), line('+', new));
        Ok(())
    }

    fn note(&mut self, subject: &str, old: Option<String>, new: Option<String>) {
        let what = match (&old, &new) {
            (None, _) => "Addition",
            (_, None) => "Deletion",
            _ => "Change",
        };
        self.diff += &format!("# {what} to semanage file context {subject}\n");
        self.diff.extend(old.into_iter().chain(new));
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    for (name, path) in [("target", Some(&params.target)), ("substitute", params.substitute.as_ref())] {
        let Some(path) = path else { continue };
        operand::not_an_option(name, path)?;
        if params.state == State::Present && path.contains(char::is_whitespace) {
            return Err(failure!("ValueError: File specification can not include spaces\n").parameter(name));
        }
    }
    let store = PolicyStore::open(target, params.ignore_selinux_state)?;
    let mut task = Task { params: &params, store, diff: String::new() };
    let (state, ftype) = (params.state.to_string(), params.ftype.to_string());
    let mut result = fields! { target: params.target, ftype: ftype, setype: params.setype, substitute: params.substitute, state: state };
    let (old, new) = (task.substitute(target)?, params.substitute.as_deref());
    match (params.state, params.setype.as_deref()) {
        (State::Present, Some(kind)) => {
            let label = task.set_rule(target, kind)?;
            result.extend(fields! { seuser: label.user, serange: label.range });
        }
        (State::Present, None) => {
            task.change_substitute(target, old.as_deref(), new)?;
            result.extend(fields! { seuser: (), serange: () });
        }
        (State::Absent, kind) => {
            // semanage takes any removal for that of the substitution, while there is one.
            if kind.is_none() && (new.is_none() || new == old.as_deref()) {
                task.change_substitute(target, old.as_deref(), None)?;
            } else if kind.is_some() && old.is_some() && task.rule(target)?.is_some() {
                return Err(failure!(
                    "{} also has a substitution, which semanage would remove in place of its rule.",
                    params.target
                )
                .hint("Leave out `setype` to remove both."));
            }
            if new.is_none() {
                task.remove_rule(target)?;
            }
        }
    }
    if target.diff_mode() && !task.diff.is_empty() {
        result.extend(fields! { diff: fields! { prepared: task.diff } });
    }
    Ok(result)
}
