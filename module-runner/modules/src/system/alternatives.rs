use sdk::prelude::*;

use crate::shared::operand;

module! {
    /// Register or select one of several programs that share a name
    ///
    /// It drives update-alternatives. Red Hat's version, and with it `family`, is tested only on a sample of its output.
    name: "alternatives",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// What was done.
        msg: str,
    },
    examples: "
- name: Make vim the editor
  community.general.alternatives:
    name: editor
    path: /usr/bin/vim.basic
",
}

choices! { State { Present = "present", Selected = "selected", Absent = "absent", Auto = "auto" } }

params! {
    #[derive(Clone, PartialEq)]
    Subcommand {
        /// Its shared name.
        name: String,
        /// The file that it stands for.
        path: Path,
        /// The link to make.
        link: Path,
    }
}

params! {
    Params {
        /// The shared name, such as `editor`.
        name: String,
        /// The program.
        path: Option<Path>,
        /// On Red Hat, a group of alternatives, to register the program in or to select.
        family: Option<String>,
        /// The link that users run. It is needed for a new name, and on Red Hat for any registration.
        link: Option<Path>,
        /// In automatic mode the highest wins. A new alternative gets 50 unless this is set.
        priority: Option<i64>,
        /// `present` registers it, `selected` also makes it the choice, `auto` also leaves the choice to the
        /// priorities, and `absent` removes it.
        state: State = "selected",
        /// Links that follow this one, such as that of a manual page.
        subcommands["slaves"]: Option<Vec<Subcommand>>,
    }
    rules [Rule::RequiredOneOf(&["path", "family"])]
}

#[derive(Default)]
struct Group {
    is_manual: bool,
    current: String,
    link: Option<String>,
    alternatives: Vec<Alternative>,
}

struct Alternative {
    path: String,
    family: Option<String>,
    priority: i64,
    /// Red Hat's tool does not show their links, which are then empty.
    subcommands: Vec<Subcommand>,
}

impl Group {
    /// `None` if the name is unknown.
    fn read(target: &Target, tool: &Command, name: &str) -> Result<Option<Self>> {
        let shown = target.query(&tool.clone().args(["--display", name]).untranslated())?;
        if !shown.succeeded() && !shown.stderr.is_empty() && !shown.stderr.contains("no alternatives") {
            return shown.checked().map(|_| None);
        }
        Ok(shown.succeeded().then(|| Self::parse(name, &shown.stdout)))
    }

    fn parse(name: &str, text: &str) -> Self {
        let heading = text.lines().next().unwrap_or_default();
        let is_manual = heading.ends_with("manual mode") || heading.ends_with("is manual.");
        let (mut group, mut links) = (Self { is_manual, ..Self::default() }, Vec::new());
        for line in text.lines().skip(1).map(str::trim) {
            let follower = line.strip_prefix("slave ").or(line.strip_prefix("follower "));
            if let Some(path) = line.strip_prefix("link currently points to ") {
                group.current = path.into();
            } else if let Some(link) = line.strip_prefix(&format!("link {name} is ")) {
                group.link = Some(link.into());
            } else if let Some((follower, alternative)) = follower.zip(group.alternatives.last_mut()) {
                let Some((name, path)) = follower.split_once(": ").filter(|(_, path)| *path != "(null)") else {
                    continue;
                };
                let link = links.iter().find(|(known, _)| *known == name).map_or("", |(_, link)| *link);
                let (name, path, link) = (name.into(), Path(path.into()), Path(link.into()));
                alternative.subcommands.push(Subcommand { name, path, link });
            } else if let Some(follower) = follower {
                links.extend(follower.split_once(" is "));
            } else if let Some((path, rest)) = line.rsplit_once(" - ")
                && line.starts_with('/')
            {
                let family = rest.strip_prefix("family ").and_then(|rest| rest.split(' ').next()).map(str::to_owned);
                let priority = rest.rsplit(' ').next().and_then(|number| number.parse().ok()).unwrap_or(0);
                group.alternatives.push(Alternative { path: path.into(), family, priority, subcommands: Vec::new() });
            }
        }
        group
    }

    fn find(&self, path: &str) -> Option<&Alternative> {
        self.alternatives.iter().find(|alternative| alternative.path == path)
    }

    fn has_selected(&self, params: &Params) -> bool {
        match params.path.as_deref() {
            Some(path) => self.current == path,
            None => self.find(&self.current).is_some_and(|current| current.family == params.family),
        }
    }
}

impl Alternative {
    fn suits(&self, params: &Params) -> bool {
        let is_there = |wanted: &Subcommand| {
            let is_like = |own: &Subcommand| own.name == wanted.name && own.path == wanted.path;
            self.subcommands.iter().any(|own| is_like(own) && (own.link.is_empty() || own.link == wanted.link))
        };
        params.priority.is_none_or(|priority| priority == self.priority)
            && (params.family.is_none() || params.family == self.family)
            && params
                .subcommands
                .as_ref()
                .is_none_or(|all| all.len() == self.subcommands.len() && all.iter().all(is_there))
    }
}

fn with_subcommands(mut side: JsonMap, subcommands: &[Subcommand]) -> JsonMap {
    if !subcommands.is_empty() {
        let listed = subcommands.iter().map(|it| fields! { name: it.name, path: it.path, link: it.link });
        side.insert("subcommands".into(), listed.collect());
    }
    side
}

fn run(params: Params, target: &mut Target) -> Result {
    let name = params.name.as_str();
    operand::plain_name("name", name)?;
    let choice = params.path.as_deref().or(params.family.as_deref()).unwrap_or_default();
    operand::not_an_option(if params.path.is_some() { "path" } else { "family" }, choice)?;
    let tool = Command::new([target.require_program("update-alternatives")?]);
    let known = Group::read(target, &tool, name)?;
    let is_known = known.is_some();
    let mut group = known.unwrap_or_default();
    let before = match group.find(choice) {
        Some(own) => {
            let state = if group.is_manual && group.current != choice { "selected" } else { "present" };
            let side = fields! { state: state, path: choice, priority: own.priority, link: group.link };
            with_subcommands(side, &own.subcommands)
        }
        None if is_known => fields! { state: "absent" },
        None => JsonMap::new(),
    };

    let (mut after, mut messages) = (JsonMap::new(), Vec::new());
    let was_selected = group.has_selected(&params);
    let place = |link: &str| join(&target.real_path(dirname(link)), basename(link));
    let moves_link =
        params.link.as_deref().zip(group.link.as_deref()).is_some_and(|(new, old)| place(new) != place(old));
    if params.state != State::Absent && moves_link && params.path.is_none() {
        return Err(failure!("Moving the link of '{name}' needs `path`.").parameter("link"));
    }
    let is_registered = !moves_link && group.find(choice).is_some_and(|it| it.suits(&params));
    if params.state != State::Absent && params.path.is_some() && !is_registered {
        after = install(&params, target, &tool, &group, choice)?;
        messages.push(format!("Install alternative '{choice}' for '{name}'."));
        // A lower priority can hand the choice to another.
        group = Group::read(target, &tool, name)?.unwrap_or_default();
    }
    let last_step = match params.state {
        State::Selected if !was_selected || !group.has_selected(&params) => {
            Some(("--set", "selected", format!("Set alternative '{choice}' for '{name}'.")))
        }
        State::Auto if group.is_manual => Some(("--auto", "present", format!("Set alternative to auto for '{name}'."))),
        State::Absent if params.path.is_none() => bail!("Removing an alternative needs its path."),
        State::Absent if group.find(choice).is_some() => {
            Some(("--remove", "absent", format!("Remove alternative '{choice}' from '{name}'.")))
        }
        _ => None,
    };
    if let Some((verb, state, message)) = last_step {
        target.apply(&tool.args([verb, name]).arg_if(verb != "--auto", choice))?.checked()?;
        after.extend(fields! { state: state });
        messages.push(message);
    }
    let mut result = fields! { msg: messages.join(" ") };
    if target.diff_mode() {
        result.extend(fields! { diff: fields! { before: before, after: after } });
    }
    Ok(result)
}

/// Gives the diff's `after`. What the task leaves open, a registered alternative keeps.
fn install(params: &Params, target: &mut Target, tool: &Command, group: &Group, path: &str) -> Result<JsonMap> {
    if !target.exists(path) {
        return Err(failure!("Specified path {path} does not exist").parameter("path"));
    }
    let link = params.link.as_deref().or(group.link.as_deref()).ok_or_else(|| {
        failure!("Needed to install the alternative, but unable to do so as we are missing the link")
            .hint("Set `link`.")
    })?;
    let own = group.find(path);
    let priority = params.priority.or(own.map(|own| own.priority)).unwrap_or(50);
    let subcommands = params.subcommands.as_deref().or(own.map(|own| &own.subcommands[..])).unwrap_or_default();
    operand::not_an_option("link", link)?;
    let mut command = tool.clone().args(["--install", link, &params.name, path, &priority.to_string()]);
    if let Some(family) = params.family.as_deref().or(own.and_then(|own| own.family.as_deref())) {
        command = command.args(["--family", family]);
    }
    for subcommand in subcommands.iter().filter(|it| params.subcommands.is_some() || !it.link.is_empty()) {
        let words = [&*subcommand.link, &subcommand.name, &subcommand.path];
        for word in &words {
            operand::not_an_option("subcommands", word)?;
        }
        command = command.args(["--slave"]).args(words);
    }
    target.apply(&command)?.checked()?;
    let after = fields! { state: "present", path: path, family: params.family, priority: priority, link: link };
    Ok(with_subcommands(after, subcommands))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn red_hats_listing_has_families_and_no_links() {
        let listing = "java - status is manual.\n link currently points to /jvm/17/java\n\
            /jvm/17/java - family jdk-17 priority 17\n follower jar: /jvm/17/jar\n follower rmid: (null)\n\
            /jvm/8/java - priority 8\nCurrent `best' version is /jvm/17/java.\n";
        let group = Group::parse("java", listing);
        let task =
            |args: Json| sdk::params::parse::<Params>("alternatives", args.as_object().unwrap().clone()).unwrap();
        assert!(group.is_manual && group.has_selected(&task(json!({"name": "java", "family": "jdk-17"}))));
        assert!(!group.has_selected(&task(json!({"name": "java", "family": "jdk-8"}))));
        let jar = json!({"name": "jar", "path": "/jvm/17/jar", "link": "/bin/jar"});
        let wanted = task(json!({"name": "java", "path": "/jvm/17/java", "priority": 17, "subcommands": [jar]}));
        assert!(
            group.find("/jvm/17/java").unwrap().suits(&wanted) && !group.find("/jvm/8/java").unwrap().suits(&wanted)
        );
    }
}
