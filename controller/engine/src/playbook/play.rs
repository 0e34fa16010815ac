//! One play, as it is written, with its roles and imports loaded.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::settings::base::DEFAULT_PRIVATE_ROLE_VARS;
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Text, Value};

use super::files::Files;
use super::identity::NodePath;
use super::inherited::Inherited;
use super::keywords::{Holder, Keywords, VarsPrompt};
use super::loader::Loader;
use super::role::Role;
use super::steps::Step;
use super::task::Task;
use super::variables::PlayVars;
use super::{load_time, validation};
use crate::inventory::{Layer, Level};

/// What the `import_playbook` entries above a play hand down to it.
#[derive(Clone, Default)]
pub(super) struct Imports {
    /// Those of the innermost import, with the conditions of all.
    pub keywords: Keywords,
    pub vars: Map,
    pub tags: Vec<Value>,
    /// The files that led here.
    pub chain: Vec<PathBuf>,
}

pub struct Play {
    pub path: NodePath,
    /// The whole entry, for whatever searches all of a play's text.
    pub(super) entry: Map,
    pub keywords: Arc<Keywords>,
    pub origin: Option<Origin>,
    pub vars: PlayVars,
    pub inherited: Arc<Inherited>,
    pub prompts: Vec<VarsPrompt>,
    pub fact_gathering: Vec<Step>,
    /// Whether the first step of the first section checks the play's arguments.
    pub validates_arguments: bool,
    /// Before, during and after the roles and tasks. Handlers run at the end of each.
    pub sections: [Vec<Step>; 3],
    /// Those under `roles`, each with the number of steps that it puts at the start of the second section.
    pub roles: Vec<(Arc<Role>, usize)>,
    pub handlers: Vec<Vec<Arc<Task>>>,
    /// Its tasks, blocks and roles' dependencies, with all that it imports.
    pub(super) size: usize,
}

impl Play {
    /// A play around one task, as `errand adhoc` runs.
    pub fn ad_hoc(entry: &Map, dir: &Path, files: &Arc<Files>) -> Result<Self> {
        let file = dir.join("adhoc");
        Self::load(entry, NodePath::playbook(&file, 0), &file, &Imports::default(), files)
    }

    /// Refuses an entry whose own keywords make no play.
    pub fn check(entry: &Map) -> Result<()> {
        checked(entry).map(drop)
    }

    pub fn require_tags(&self) -> Result<()> {
        [&self.fact_gathering].into_iter().chain(&self.sections).try_for_each(|steps| Step::require_tags(steps))
    }

    pub(super) fn load(
        entry: &Map,
        path: NodePath,
        file: &Path,
        imports: &Imports,
        files: &Arc<Files>,
    ) -> Result<Self> {
        let origin = entry.keys().find_map(Value::origin);
        let (entry, keywords) = checked(entry)?;
        let dir = file.parent().unwrap_or(file);
        files.store.set_playbook_dir(dir);
        let own_vars =
            [keywords.checked_vars("Play")?, imports.vars.clone()].map(|vars| Layer::new(Level::PlayVars, vars));
        let mut loader = Loader::new(PlayVars::new(files, dir, own_vars.into(), keywords.vars_files.to_vec()));
        let mut inherited =
            Inherited { path: path.clone(), allows_missing: files.allows_missing, ..Inherited::new(files.catalog()) };
        inherited.catalog.add_playbook_folder(dir);
        inherited.collections.extend(inherited.catalog.collection_with_playbook(file));
        inherited.enter_file(file, dir);
        inherited.enter(&entry, Holder::Play)?;

        let listed = keywords.roles.written();
        if listed.is_some_and(|roles| roles.is_truthy() && roles.as_list().is_none()) {
            let error = Diagnostic::parse("A malformed role declaration was encountered: 'roles' must be a list.")
                .at(keywords.roles.origin());
            return Err(error.hint("Start each with a dash."));
        }
        let mut roles = Vec::new();
        for item in listed.and_then(Value::as_list).unwrap_or_default() {
            roles.extend(files.forgive(loader.role_reader(&inherited).read_listed(item))?);
        }
        // This comes after the roles, since the defaults may be for a module that one of them brings.
        inherited.add_own_module_defaults(files.store.config())?;
        let public = !files.store.config().flag(&DEFAULT_PRIVATE_ROLE_VARS);
        for role in &roles {
            loader.play.add_role(role, public);
        }
        for tags in imports.tags.iter().chain(keywords.tags.written()) {
            load_time::add_tags(tags, &loader.play, &mut inherited)?;
        }
        // The conditions of an import hold for the play's tasks, but not for the handlers that it lists.
        let for_handlers = Arc::new(inherited.for_handlers());
        Arc::make_mut(&mut inherited.keywords).when = imports.keywords.when.clone();
        let inherited = Arc::new(inherited);

        let (mut main, mut listed_roles) = (Vec::new(), Vec::new());
        for (index, role) in roles.iter().enumerate() {
            let steps =
                files.forgive(loader.role_steps(role, &path.entry("roles", index), &inherited))?.unwrap_or_default();
            listed_roles.push((role.clone(), steps.len()));
            main.extend(steps);
        }
        let handlers = loader.section(&keywords.handlers, &for_handlers)?;
        loader.add_handlers(&handlers);
        let validation = match validation::for_play(file, &loader.play, &inherited)? {
            Some(entry) => loader.task(&entry, path.entry("validation", 0), &inherited)?,
            None => Vec::new(),
        };
        let validates_arguments = !validation.is_empty();
        let mut before = validation;
        before.extend(loader.section(&keywords.pre_tasks, &inherited)?);
        main.extend(loader.section(&keywords.tasks, &inherited)?);
        let after = loader.section(&keywords.post_tasks, &inherited)?;
        let gathering = gathering_entry(&keywords, origin, inherited.tags.is_empty());
        let fact_gathering = loader.task(&gathering, path.entry("gather_facts", 0), &inherited)?;
        Ok(Self {
            prompts: prompts(&keywords)?,
            keywords: inherited.keywords.clone(),
            size: loader.size(),
            vars: loader.play,
            handlers: loader.loaded.handlers,
            roles: listed_roles,
            sections: [before, main, after],
            path,
            entry,
            origin,
            inherited,
            fact_gathering,
            validates_arguments,
        })
    }
}

/// The entry with `user` spelt as `remote_user`, and its keywords.
fn checked(entry: &Map) -> Result<(Map, Keywords)> {
    Holder::Play.refuse_unknown(entry)?;
    let mut entry = entry.clone();
    if let Some(user) = entry.remove("user")
        && entry.insert("remote_user", user).is_some()
    {
        return Err(Diagnostic::parse("both 'user' and 'remote_user' are set for this play. The use of 'user' is deprecated, and should be removed").hint("Remove 'user'."));
    }
    let keywords = Keywords::parse(&entry, Holder::Play, &Keywords::default());
    let is_text = |host: &Value| matches!(host, Value::Str(_) | Value::Vaulted(_));
    let problem = match keywords.hosts.written() {
        None => "The field 'hosts' is required but was not set.".into(),
        Some(hosts) if !hosts.is_truthy() => "Hosts list cannot be empty. Please check your playbook".into(),
        Some(Value::List(hosts)) => match hosts.iter().find(|host| !is_text(host)) {
            Some(Value::None) => "Hosts list cannot contain values of 'None'. Please check your playbook".into(),
            Some(other) => format!("Hosts list contains an invalid host value: '{other}'"),
            None => return Ok((entry, keywords)),
        },
        Some(hosts) if !is_text(hosts) => "Hosts list must be a sequence or string. Please check your playbook.".into(),
        Some(_) => return Ok((entry, keywords)),
    };
    let origin = keywords.hosts.origin().or_else(|| entry.keys().find_map(Value::origin));
    Err(Diagnostic::parse(problem).at(origin).hint("Write 'hosts:' with a pattern, or a list of patterns."))
}

fn prompts(play: &Keywords) -> Result<Vec<VarsPrompt>> {
    let parse =
        |item: &Value| match item.as_map() {
            Some(prompt) if prompt.contains("name") => VarsPrompt::parse(prompt),
            _ => Err(Diagnostic::parse("Invalid vars_prompt data structure, missing 'name' key")
                .at(play.vars_prompt.origin())),
        };
    play.vars_prompt.iter().map(parse).collect()
}

/// The task that gathers facts, as an author would write it. A play with tags of its own runs it only when those are
/// selected, and any other play `always`.
fn gathering_entry(play: &Keywords, origin: Option<Origin>, always: bool) -> Map {
    let options = [&play.gather_subset, &play.gather_timeout, &play.fact_path];
    let args: Map = options.into_iter().filter_map(|option| Some((option.name()?, option.given()?.clone()))).collect();
    let entry = Map::new().with(Text::authored("name", origin), "Gathering Facts").with("gather_facts", args);
    entry.with("tags", always.then_some("always")).with("run_once", false)
}
