//! One play, as it is written.

use std::path::Path;
use std::sync::Arc;

use base::config::settings::base::DEFAULT_PRIVATE_ROLE_VARS;
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Text, Value};

use super::keywords::{self, COMMON, PLAY};
use super::{Files, Imports, Inherited, Loader, PlayVars, Step, Task};
use crate::inventory::{Layer, Level};

const PROMPT_KEYS: keywords::Names =
    &["name", "prompt", "default", "private", "confirm", "encrypt", "salt_size", "salt", "unsafe"];

pub struct Play {
    /// The whole entry, for the keywords that are read when the play starts.
    pub entry: Map,
    pub origin: Option<Origin>,
    pub vars: PlayVars,
    pub inherited: Arc<Inherited>,
    pub prompts: Vec<Map>,
    pub fact_gathering: Vec<Step>,
    /// Before, during and after the roles and tasks. Handlers run at the end of each.
    pub sections: [Vec<Step>; 3],
    pub handlers: Vec<Vec<Arc<Task>>>,
    /// Its tasks, blocks and roles' dependencies, with all that it imports.
    pub(super) size: usize,
}

impl Play {
    /// A play around one task, as `errand adhoc` runs.
    pub fn ad_hoc(entry: &Map, dir: &Path, files: &Arc<Files>) -> Result<Self> {
        Self::load(entry, &dir.join("adhoc"), &Imports::default(), files)
    }

    /// Refuses an entry whose own keywords make no play.
    pub fn check(entry: &Map) -> Result<()> {
        checked(entry).map(drop)
    }

    pub fn require_tags(&self) -> Result<()> {
        [&self.fact_gathering].into_iter().chain(&self.sections).try_for_each(|steps| Step::require_tags(steps))
    }

    pub(super) fn load(entry: &Map, file: &Path, imports: &Imports, files: &Arc<Files>) -> Result<Self> {
        let (entry, origin) = (checked(entry)?, entry.keys().find_map(Value::origin));
        let dir = file.parent().unwrap_or(file);
        files.store.set_playbook_dir(dir);
        let own_vars = [keywords::vars(&entry)?, imports.vars.clone()].map(|vars| Layer::new(Level::PlayVars, vars));
        let mut loader = Loader::new(PlayVars::new(files, dir, own_vars.into(), keywords::list(&entry, "vars_files")));
        let mut inherited = Inherited::new(files.catalog());
        inherited.is_survey = files.is_survey;
        inherited.catalog.add_playbook_folder(dir);
        inherited.collections.extend(inherited.catalog.collection_with_playbook(file));
        inherited.enter_file(file, dir);
        // The defaults may be for a module that one of the roles brings.
        let mut early = entry.clone();
        let module_defaults = Map::new().with("module_defaults", early.remove("module_defaults"));
        inherited.absorb(&early)?;

        if entry.get("roles").is_some_and(|roles| roles.is_truthy() && roles.as_list().is_none()) {
            return Err(Diagnostic::parse("'roles' must be a list.")
                .at(entry.key_origin("roles"))
                .hint("Start each with a dash."));
        }
        let mut roles = Vec::new();
        for item in entry.get("roles").and_then(Value::as_list).unwrap_or_default() {
            roles.push(loader.role(loader.usage(item, &inherited)?, &inherited, &[])?);
        }
        inherited.absorb(&module_defaults).map_err(|error| error.at(entry.key_origin("module_defaults")))?;
        let public = !files.store.config().flag(&DEFAULT_PRIVATE_ROLE_VARS);
        roles.iter().for_each(|role| loader.play.add_role(role, public));
        imports.tags.iter().chain(entry.get("tags")).try_for_each(|tags| loader.add_tags(&mut inherited, tags))?;
        let for_handlers = Arc::new(inherited.for_handlers());
        inherited.when.clone_from(&imports.when);
        let inherited = Arc::new(inherited);

        let mut main = Vec::new();
        for role in &roles {
            main.extend(loader.role_steps(role, &inherited)?);
        }
        let handlers = loader.section(&entry, "handlers", &for_handlers)?;
        loader.add_handlers(&handlers);
        let mut before = loader.play_validation(&entry, file, &inherited)?;
        before.extend(loader.section(&entry, "pre_tasks", &inherited)?);
        main.extend(loader.section(&entry, "tasks", &inherited)?);
        let after = loader.section(&entry, "post_tasks", &inherited)?;
        let fact_gathering = loader.task(&gathering_entry(&entry, origin, inherited.tags.is_empty()), &inherited)?;
        let (prompts, handlers) = (prompts(&entry)?, loader.loaded.handlers);
        Ok(Self {
            entry,
            origin,
            vars: loader.play,
            inherited,
            prompts,
            fact_gathering,
            sections: [before, main, after],
            handlers,
            size: loader.entries_read + loader.dependencies_read.get(),
        })
    }
}

fn checked(entry: &Map) -> Result<Map> {
    keywords::refuse_unknown(entry, &[COMMON, PLAY], "Play")?;
    let mut entry = entry.clone();
    if entry.remove("user").and_then(|user| entry.insert("remote_user", user)).is_some() {
        let error = Diagnostic::parse("both 'user' and 'remote_user' are set for this play.");
        return Err(error.at(entry.key_origin("remote_user")).hint("Remove 'user'."));
    }
    let refuse = |message: &str| {
        let place = entry.key_origin("hosts").or_else(|| entry.keys().find_map(Value::origin));
        Err(Diagnostic::parse(message).at(place).hint("Write 'hosts:' with a pattern, or a list of patterns."))
    };
    match entry.get("hosts") {
        None => refuse("The field 'hosts' is required but was not set."),
        Some(hosts) if !hosts.is_truthy() => refuse("Hosts list cannot be empty."),
        Some(hosts) if keywords::items(hosts).iter().any(|host| !matches!(host, Value::Str(_) | Value::Vaulted(_))) => {
            refuse("Hosts list must be a sequence of strings, or a string.")
        }
        Some(_) => Ok(entry),
    }
}

fn prompts(entry: &Map) -> Result<Vec<Map>> {
    let prompt = |item: &Value| {
        let prompt = item.as_map().filter(|prompt| prompt.contains("name")).ok_or_else(|| {
            Diagnostic::parse("Invalid vars_prompt data structure, missing 'name' key")
                .at(entry.key_origin("vars_prompt"))
        })?;
        keywords::refuse_unknown(prompt, &[PROMPT_KEYS], "vars_prompt").map(|()| prompt.clone())
    };
    keywords::list(entry, "vars_prompt").iter().map(prompt).collect()
}

/// A play with tags of its own gathers facts only when those are selected.
fn gathering_entry(play: &Map, origin: Option<Origin>, always: bool) -> Map {
    let option = |name| Some((name, play.get(name).filter(|value| !value.is_none())?.clone()));
    let args: Map = ["gather_subset", "gather_timeout", "fact_path"].into_iter().filter_map(option).collect();
    let entry = Map::new().with(Text::authored("name", origin), "Gathering Facts").with("gather_facts", args);
    entry.with("tags", always.then_some("always")).with("run_once", false)
}

impl Loader {
    /// The task that `validate_argspec` asks for. The specs are in `PLAYBOOK.meta.yml`.
    fn play_validation(&mut self, entry: &Map, file: &Path, inherited: &Inherited) -> Result<Vec<Step>> {
        let Some(wanted) = entry.get("validate_argspec").filter(|wanted| !wanted.is_none()) else {
            return Ok(Vec::new());
        };
        let origin = entry.key_origin("validate_argspec");
        let refuse = |message: String| Diagnostic::parse(message).at(origin);
        let wanted = self.render_now(wanted, inherited)?;
        let name = match wanted.to_bool() {
            Some(false) => return Ok(Vec::new()),
            Some(true) => entry
                .get("name")
                .ok_or_else(|| refuse("A play name is required when validate_argspec is True.".into()))?,
            None => &wanted,
        };
        let name = self.render_now(name, inherited)?.to_string();
        let files = ["yml", "yaml"].map(|ending| file.with_extension(format!("meta.{ending}")));
        let path = files
            .iter()
            .find(|path| path.is_file())
            .ok_or_else(|| refuse(format!("A playbook meta file is required: {}", files[0].display())))?;
        let specs = self.play.files.load_mapping(path)?;
        let spec = specs.get("argument_specs").and_then(|specs| specs.get(&name));
        let spec = spec.ok_or_else(|| refuse(format!("No argument_specs entry '{name}' in {}.", path.display())))?;
        let context = Map::new()
            .with("type", "play")
            .with("name", &name)
            .with("argument_spec_name", &name)
            .with("path", path.as_path());
        self.validation_task(
            &format!("Validating arguments against arg spec {name}"),
            spec,
            &Map::new(),
            context,
            origin,
            inherited.clone(),
        )
    }
}
