//! The order in which a play's, a host's and a task's variables override one another.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::settings::base::PLAYBOOK_VARS_ROOT;
use base::config::{Config, paths};
use base::diagnostic::{Diagnostic, DiagnosticKind, Result};
use base::value::{Map, Value};
use jinja::RenderControl;
use parking_lot::Mutex;

use super::{Files, Inherited, Role, keywords};
use crate::inventory::{self, Layer, Level, Name};
use crate::vars::{Rehearsed, Scope};

/// A play's share of the variables. Cheap to clone.
#[derive(Clone)]
pub struct PlayVars {
    pub files: Arc<Files>,
    /// The folder of the file that the play is in.
    pub dir: Arc<Path>,
    pub(super) vars: Vec<Layer>,
    vars_files: Arc<[Value]>,
    read_files: Arc<Mutex<HashMap<String, Map>>>,
    role_defaults: Vec<Layer>,
    role_vars: Vec<Layer>,

    /// `ansible_play_name`, `ansible_play_hosts` and the like.
    pub magic: Map,
    /// Set while later tasks are rehearsed.
    pub rehearsed: Option<Rehearsed>,
    /// For the renders of [`PlayVars::scope`].
    control: RenderControl,
}

impl PlayVars {
    pub(super) fn new(files: &Arc<Files>, dir: &Path, vars: Vec<Layer>, vars_files: Vec<Value>) -> Self {
        let lists = ["ansible_role_names", "ansible_play_role_names", "ansible_dependent_role_names", "role_names"];
        Self {
            files: files.clone(),
            dir: dir.into(),
            vars,
            vars_files: vars_files.into(),
            read_files: Arc::default(),
            role_defaults: Vec::new(),
            role_vars: Vec::new(),

            magic: lists.into_iter().map(|name| (name, Vec::new())).collect(),
            rehearsed: None,
            control: files.control.clone(),
        }
    }

    pub fn config(&self) -> &Config {
        self.files.store.config()
    }

    /// With `control` for all that is rendered while content is loaded.
    pub fn under(self, control: &RenderControl) -> Self {
        Self { control: control.clone(), ..self }
    }

    /// The play's `vars`.
    pub fn own_layers(&self) -> &[Layer] {
        &self.vars
    }

    pub fn add_answers(&mut self, answers: Map) {
        self.vars.push(Layer::new(Level::VarsPrompt, answers));
    }

    /// Lists a role among the play's. A `public` one shares its defaults and variables with every task.
    pub fn add_role(&mut self, role: &Role, public: bool) {
        let dependencies = role.all_dependencies();
        let mut add_name = |list: &str, role: &Role, may_repeat: bool| {
            let name = Value::from(&*role.name);
            if let Some(Value::List(names)) = self.magic.get_mut(list)
                && (may_repeat || !names.contains(&name))
            {
                // Includes in a loop make it as long as the loop, so it must not be copied.
                *names = names.joined(&vec![name].into());
            }
        };
        add_name("ansible_play_role_names", role, true);
        add_name("role_names", role, true);
        add_name("ansible_role_names", role, false);
        for dependency in &dependencies {
            add_name("ansible_dependent_role_names", dependency, false);
            add_name("ansible_role_names", dependency, false);
        }
        if public {
            let roles = dependencies.into_iter().chain([role]);
            let defaults = roles.clone().map(|role| role.layer(Level::RoleDefaults, &role.defaults));
            self.role_defaults = self.condense(self.role_defaults.iter().cloned().chain(defaults));
            let vars = roles.map(|role| role.layer(Level::RoleVars, &role.vars));
            self.role_vars = self.condense(self.role_vars.iter().cloned().chain(vars));
        }
    }

    /// Folds layers of one level into one, so that a play with many roles does not search them all for each name.
    pub(super) fn condense(&self, layers: impl Iterator<Item = Layer>) -> Vec<Layer> {
        let layers: Vec<Layer> = layers.filter(|layer| !layer.vars.is_empty()).collect();
        match &layers[..] {
            [first, _, ..] if !self.files.store.inputs.explaining => {
                vec![Layer::new(first.level, inventory::flatten(layers.iter().map(|layer| &layer.vars), self.config()))]
            }
            _ => layers,
        }
    }

    /// The variables of the play, or of one of its tasks, with a host's or without.
    pub fn scope(&self, task: Option<&Inherited>, host: Option<&Name>) -> Result<Scope> {
        self.scope_under(&self.control, task, host)
    }

    /// Like [`PlayVars::scope`]. `control` governs its renders, beginning with the names in `vars_files`.
    pub fn scope_under(&self, control: &RenderControl, task: Option<&Inherited>, host: Option<&Name>) -> Result<Scope> {
        let mut scope = Scope::new(&self.files.store).with_control(control).with_rehearsed(&self.rehearsed);
        scope.extend(&self.role_defaults);
        scope.extend(task.map_or(&[], |task| &task.role_layers.defaults));
        if let Some(host) = host {
            let dirs = task.and_then(|task| self.vars_roots(task));
            scope.push_host(
                host,
                dirs.as_ref().map(|dirs| dirs.iter().map(PathBuf::as_path).collect::<Vec<_>>()).as_deref(),
            )?;
        }
        scope.extend(&self.vars);
        for entry in self.vars_files.iter() {
            let vars = self.vars_file(entry, &scope, task.and(host))?;
            scope.push(Layer::new(Level::VarsFiles, vars));
        }
        scope.extend(&self.role_vars);
        if let Some(task) = task {
            scope.extend(&task.role_layers.vars);
            scope.extend(&task.vars);
        }
        if let Some(host) = host {
            scope.push_runtime_vars(host);
        }
        if let Some(task) = task {
            scope.extend(&task.role_layers.params);
            scope.extend(&task.include_params);
        }
        scope.push_command_line();
        scope.push(Layer::new(Level::Magic, self.magic.clone()));
        if let Some(task) = task {
            scope.push(Layer::new(Level::Magic, task.magic.clone()));
        }
        Ok(scope)
    }

    /// Where `group_vars` and `host_vars` are looked for, if not beside the playbook.
    fn vars_roots(&self, task: &Inherited) -> Option<Vec<PathBuf>> {
        let count = match self.config().text(&PLAYBOOK_VARS_ROOT)? {
            "all" => usize::MAX,
            "bottom" => 1,
            _ => return None,
        };
        Some(
            keywords::list(&task.magic, "ansible_search_path")
                .iter()
                .take(count)
                .map(|dir| dir.to_string().into())
                .collect(),
        )
    }

    /// One entry of `vars_files`: a file, or the first of several that exists. Empty if none does.
    fn vars_file(&self, entry: &Value, so_far: &Scope, host: Option<&Name>) -> Result<Map> {
        for written in entry.as_list().unwrap_or(std::slice::from_ref(entry)) {
            let name = match written.as_text().filter(|text| !text.is_template()) {
                Some(_) => written.clone(),
                None => match self.render_file_name(written, so_far) {
                    // Until facts are gathered, a name may be waiting for one.
                    Err(error) if error.kind() == DiagnosticKind::Undefined => {
                        if !host.is_some_and(|host| self.files.store.has_fact(host, "module_setup")) {
                            let warning = Diagnostic::new("skipping vars_files item due to an undefined variable");
                            so_far.control().warn(warning.at(written.origin()).note(error.to_string(), None));
                            return Ok(Map::new());
                        }
                        return Err(error.context(format!("an undefined variable was found when attempting to template the vars_files item '{written}'")));
                    }
                    other => other?,
                },
            };
            let refusal = || {
                Diagnostic::parse(format!("Invalid `vars_files` value of type '{}'. A `vars_files` value should either be a string or list of strings.", name.type_name()))
                    .at(written.origin())
            };
            let name = name.as_str().ok_or_else(refusal)?;
            if let Some(vars) = self.read_files.lock().get(name) {
                return Ok(vars.clone());
            }
            let folders = [self.dir.join("vars"), self.dir.to_path_buf()];
            let places = folders.iter().map(|folder| paths::resolve(name, folder));
            if let Some(path) = places.inspect(|path| jinja::note_path(path)).find(|path| path.is_file()) {
                let vars = self
                    .files
                    .load_mappings(&path)
                    .map_err(|error| error.context(format!("Invalid vars_files file '{}'", path.display())))?;
                vars.keys().for_each(keywords::warn_if_reserved);
                self.read_files.lock().insert(name.into(), vars.clone());
                return Ok(vars);
            }
        }
        if host.is_some() {
            let warning =
                Diagnostic::new(format!("The vars_files entry {} was not found, and is left out.", entry.repr()));
            so_far
                .control()
                .warn(warning.at(entry.origin()).hint("Check the path, which starts at the playbook's folder."));
        }
        Ok(Map::new())
    }

    fn render_file_name(&self, written: &Value, so_far: &Scope) -> Result<Value> {
        let mut scope = so_far.clone();
        scope.push_command_line();
        scope.push(Layer::new(Level::Magic, self.magic.clone()));
        scope.into_templar().render(written)
    }
}
