//! Turns a role into steps and handlers, whether a play lists it or a task imports or includes it.

use std::hash::BuildHasher;
use std::sync::Arc;

use base::config::settings::base::DEFAULT_PRIVATE_ROLE_VARS;
use base::diagnostic::{Diagnostic, Origin, Result};
use base::value::{Map, Text, Value};

use super::inherited::RoleLayers;
use super::keywords::{self, Names};
use super::loader::refuse_other_options;
use super::role::Usage;
use super::{Inherited, Loaded, Loader, ModuleCall, Role, Step, Task};
use crate::inventory::Level;

const ENTRY_POINTS: [&str; 4] = ["tasks", "vars", "defaults", "handlers"];
/// The last two are for `include_role` alone.
const OPTIONS: Names = &[
    "name",
    "role",
    "tasks_from",
    "vars_from",
    "defaults_from",
    "handlers_from",
    "allow_duplicates",
    "public",
    "rolespec_validate",
    "apply",
    "rescuable",
];

/// The rendered arguments of `include_role` or `import_role`.
#[derive(Clone, PartialEq)]
pub struct RoleRequest {
    usage: Usage,
    apply: Map,
    public: Option<bool>,
    /// Whether a role that cannot be loaded fails its hosts, and not the run.
    pub rescuable: bool,
}

pub(super) fn check_options(args: &Map, action: &str) -> Result<()> {
    refuse_other_options(args, if action == "include_role" { OPTIONS } else { &OPTIONS[..OPTIONS.len() - 2] }, action)?;
    match args.get("name").or(args.get("role")) {
        None | Some(Value::None) => Err(Diagnostic::parse(format!("'name' is a required field for {action}."))),
        Some(_) => Ok(()),
    }
}

impl RoleRequest {
    pub fn new(args: &Map, entry: &Map) -> Result<Self> {
        let flag = |name| {
            let refusal = || Diagnostic::parse(format!("'{name}' must be true or false.")).at(args.key_origin(name));
            args.get(name).map(|value| value.to_bool().ok_or_else(refusal)).transpose()
        };
        let from = |folder| Some((folder, args.get(&format!("{folder}_from")).filter(|file| !file.is_none())?.clone()));
        let name =
            args.get("name").or(args.get("role")).ok_or_else(|| Diagnostic::parse("The role's name is missing."))?;
        let usage = Usage {
            name: name.to_string(),
            origin: args.keys().find_map(Value::origin),
            entry: Map::new().with("vars", keywords::vars(entry)?),
            params: Map::new(),
            entry_points: ENTRY_POINTS.into_iter().filter_map(from).collect(),
            allow_duplicates: flag("allow_duplicates")?.or(Some(true)),
            skips_validation: flag("rolespec_validate")? == Some(false),
        };
        let apply = args.get("apply").and_then(Value::as_map).cloned().unwrap_or_default();
        Ok(Self { usage, apply, public: flag("public")?, rescuable: flag("rescuable")? != Some(false) })
    }

    pub fn name(&self) -> &str {
        &self.usage.name
    }
}

impl Loader {
    pub(super) fn import_role(&mut self, entry: &Map, call: &ModuleCall, inherited: Inherited) -> Result<Vec<Step>> {
        check_options(&call.args, "import_role")?;
        let args = self.render_now(&call.args.clone().into(), &inherited)?;
        let request = RoleRequest::new(args.as_map().unwrap_or(&call.args), entry)?;
        let public = request.public.unwrap_or(!self.play.config().flag(&DEFAULT_PRIVATE_ROLE_VARS));
        self.requested_role(&request, public, inherited)
    }

    /// The steps that one `include_role` brings in. `item` holds its loop variables.
    pub fn include_role(mut self, include: &Task, request: &RoleRequest, item: &Map) -> Result<Loaded> {
        let mut inherited = self.below_include(include, &request.apply, item)?;
        inherited.collections.clone_from(&include.inherited.collections);
        let mut request = request.clone();
        // Each item of a loop is a use of its own.
        if request.usage.allow_duplicates == Some(false) {
            let mut vars = keywords::vars(&request.usage.entry)?;
            vars.update(item);
            request.usage.entry.insert("vars", vars);
        }
        self.loaded.steps = self.requested_role(&request, request.public == Some(true), inherited)?;
        if !include.inherited.is_survey {
            include.inherited.catalog.refuse_unasked_plugins()?;
        }
        Ok(self.loaded)
    }

    fn requested_role(&mut self, request: &RoleRequest, public: bool, mut inherited: Inherited) -> Result<Vec<Step>> {
        if let Some(parent) = inherited.role().cloned() {
            for (name, nearest) in [
                ("ansible_parent_role_names", Value::from(&*parent.name)),
                ("ansible_parent_role_paths", parent.path.as_path().into()),
            ] {
                let farther = keywords::list(&inherited.magic, name);
                inherited.magic.insert(name, std::iter::once(nearest).chain(farther).collect::<Value>());
            }
        }
        let role = self.role(request.usage.clone(), &inherited, &[])?;
        // It joins the play after the roles that it imports, so its variables beat theirs.
        let steps = self.role_steps(&role, &inherited)?;
        self.play.add_role(&role, public);
        self.loaded.roles.push((role, public));
        Ok(steps)
    }

    /// The role's dependencies, then the role. Their handlers join the play's.
    pub(super) fn role_steps(&mut self, role: &Arc<Role>, outer: &Inherited) -> Result<Vec<Step>> {
        let inherited = self.enter_role(role, outer)?;
        let mut steps = Vec::new();
        for dependency in &role.dependencies {
            steps.extend(self.role_steps(dependency, &inherited)?);
        }
        if let Some(file) = role.entry_point("handlers")? {
            let handlers = self.file(&file, inherited.for_handlers())?;
            self.add_handlers(&handlers);
        }
        let mut own = self.role_validation(role, &inherited)?;
        if let Some(file) = role.entry_point("tasks")? {
            own.extend(self.file(&file, inherited)?);
        }
        steps.push(Step::Role(role.clone(), own));
        Ok(steps)
    }

    fn enter_role(&self, role: &Arc<Role>, outer: &Inherited) -> Result<Inherited> {
        let mut inherited = outer.clone();
        inherited.absorb(&role.usage.entry)?;
        inherited.collections = keywords::list(&role.meta, "collections").iter().map(Value::to_string).collect();
        inherited.include_dir = None;
        inherited.roles.push(role.clone());
        inherited.role_layers = Arc::new(self.role_layers(role, &outer.roles));
        let hash = foldhash::fast::FixedState::default().hash_one(&role.identity);
        inherited.magic.update(&Map::from_iter([
            ("role_name", Value::from(role.short_name())),
            ("ansible_role_name", Value::from(&*role.name)),
            ("role_path", role.path.as_path().into()),
            ("role_uuid", format!("00000000-0000-0000-{:04x}-{:012x}", hash >> 48, hash << 16 >> 16).into()),
            ("ansible_collection_name", role.collection.clone().into()),
        ]));
        role.usage.entry.get("tags").iter().try_for_each(|tags| self.add_tags(&mut inherited, tags))?;
        Ok(inherited)
    }

    /// What a role's tasks see of it, of its dependencies, and of the roles that `above` it led here.
    fn role_layers(&self, role: &Role, above: &[Arc<Role>]) -> RoleLayers {
        let (dependencies, above) = (role.all_dependencies(), above.iter().map(|role| &**role));
        let given = |role: &Role| role.layer(Level::RoleVars, &keywords::vars(&role.usage.entry).unwrap_or_default());
        let own = |role: &Role| role.layer(Level::RoleVars, &role.vars);
        let defaults = dependencies.iter().copied().chain(above.clone()).chain([role]);
        let vars = above.clone().flat_map(|role| [given(role), own(role)]).chain(dependencies.iter().copied().map(own));
        RoleLayers {
            defaults: self.play.condense(defaults.map(|role| role.layer(Level::RoleDefaults, &role.defaults))),
            vars: self.play.condense(vars.chain([own(role), given(role)])),
            params: self
                .play
                .condense(above.chain([role]).map(|role| role.layer(Level::RoleParams, &role.usage.params))),
        }
    }

    /// The task that checks a role's arguments, if the role has a spec for its entry point.
    fn role_validation(&mut self, role: &Role, inherited: &Inherited) -> Result<Vec<Step>> {
        if role.usage.skips_validation {
            return Ok(Vec::new());
        }
        let files = ["yml", "yaml", "json"].map(|ending| role.path.join(format!("meta/argument_specs.{ending}")));
        let holder = match files.iter().find(|file| file.is_file()) {
            Some(file) => self.play.files.load_mapping(file)?,
            None => role.meta.clone(),
        };
        let entry_point = role.usage.entry_points.get("tasks").map_or("main".into(), Value::to_string);
        let Some(spec) =
            holder.get("argument_specs").and_then(|specs| specs.get(&entry_point)).filter(|spec| spec.is_truthy())
        else {
            return Ok(Vec::new());
        };
        let summary = spec.get("short_description").map(|summary| format!(" - {summary}")).unwrap_or_default();
        let context = Map::new().with("type", "role").with("name", role.short_name());
        let context = context.with("argument_spec_name", &entry_point).with("path", role.path.as_path());
        let name = format!("Validating arguments against arg spec '{entry_point}'{summary}");
        let mut inherited = inherited.clone();
        inherited.enter_file(&role.path.join("tasks/main.yml"), &self.play.dir);
        self.validation_task(&name, spec, &role.usage.params, context, role.usage.origin, inherited)
    }

    pub(super) fn validation_task(
        &mut self,
        name: &str,
        spec: &Value,
        provided: &Map,
        context: Map,
        origin: Option<Origin>,
        inherited: Inherited,
    ) -> Result<Vec<Step>> {
        let options =
            spec.get("options").filter(|options| !options.is_none()).cloned().unwrap_or_else(|| Map::new().into());
        let args = Map::new().with("argument_spec", options).with("provided_arguments", provided.clone());
        let entry = Map::new()
            .with(Text::authored("name", origin), Text::authored(name, origin))
            .with("ansible.builtin.validate_argument_spec", args.with("validate_args_context", context))
            .with("tags", "always");
        self.task(&entry, &Arc::new(inherited))
    }
}
