//! The host that a task runs on: its own, or the one that it is delegated to.
//!
//! A delegated task has two sets of variables. Its keywords and arguments are rendered with those of its own host, and
//! its connection is made from those of the delegate.

use std::sync::Arc;

use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::Templar;
use transport::connection::Stop;
use transport::session::{ConnectionKeywords, Endpoint};

use crate::connection::{ConnectionVariables, HostPlugins};
use crate::executor::batch::Batch;
use crate::inventory::{Layer, Level, Name, name_value};
use crate::playbook::Task;
use crate::vars::Scope;

pub struct Destination {
    pub name: Name,
    delegated_vars: Option<Value>,
    /// Over the variables of the task's own host, for its keywords.
    own: Templar,
    own_scope: Arc<Scope>,
    /// Over those of the destination, for its connection.
    of_destination: Templar,
    scope: Arc<Scope>,
}

impl Destination {
    /// `item` holds the loop's variables, which `scope` has already.
    pub fn new(batch: &Batch, task: &Task, host: &Name, scope: &Scope, item: &Map) -> Result<Self> {
        let undelegated = Self::own(host, scope);
        let Some(written) = task.keywords.delegate_to.get(&undelegated.own)?.filter(|name| !name.is_empty()) else {
            refuse_lost_delegate(task, &undelegated.own)?;
            return Ok(undelegated);
        };
        let name = batch.run.store.inventory().resolve_host(&written).unwrap_or_else(|| written.into());
        let mut of_destination = batch.scope_under(scope.control(), &task.inherited, Some(&name))?;
        // As in Ansible, the delegate's variables are rendered under the name of the task's own host.
        of_destination.push(Layer::new(Level::Loop, item.clone().with("inventory_hostname", name_value(host.clone()))));
        let mut shown = of_destination.clone();
        shown.underlay(Layer::new(Level::Connection, Map::new().with("ansible_host", name_value(name.clone()))));
        let (delegated_vars, scope) = (Some(shown.as_value()), Arc::new(of_destination));
        Ok(Self { name, delegated_vars, of_destination: Scope::templar_over(&scope), scope, ..undelegated })
    }

    /// The host itself, wherever a task is delegated.
    pub fn own(host: &Name, scope: &Scope) -> Self {
        let (name, own_scope) = (host.clone(), Arc::new(scope.clone()));
        let own = Scope::templar_over(&own_scope);
        Self { name, delegated_vars: None, of_destination: own.clone(), own, scope: own_scope.clone(), own_scope }
    }

    pub fn is_delegate(&self) -> bool {
        self.delegated_vars.is_some()
    }

    pub fn templar(&self) -> &Templar {
        &self.of_destination
    }

    pub fn endpoint(&self, batch: &Batch, task: &Task) -> Result<Endpoint> {
        self.endpoint_of(self.connection_variables(), batch, task)
    }

    pub fn connection_variables(&self) -> ConnectionVariables<'_> {
        let is_delegate = self.is_delegate();
        ConnectionVariables { host: &self.name, is_delegate, scope: &self.scope, templar: &self.of_destination }
    }

    /// The way to the task's own host, if it is delegated.
    pub fn delegator(&self, host: &Name, batch: &Batch, task: &Task) -> Result<Option<Endpoint>> {
        let variables = ConnectionVariables { host, is_delegate: false, scope: &self.own_scope, templar: &self.own };
        self.is_delegate().then(|| self.endpoint_of(variables, batch, task)).transpose()
    }

    fn endpoint_of(&self, of_host: ConnectionVariables, batch: &Batch, task: &Task) -> Result<Endpoint> {
        let ConnectionVariables { host, templar: variables, .. } = of_host;
        let (written, templar) = (&task.keywords, &self.own);
        let keywords = ConnectionKeywords {
            connection: written.connection.get(templar)?,
            remote_user: written.remote_user.get(templar)?,
            port: written.port.get(templar)?,
            escalate: written.r#become.get(templar)?,
            become_user: written.become_user.get(templar)?,
            become_method: written.become_method.get(templar)?,
            become_flags: written.become_flags.get(templar)?,
            become_exe: written.become_exe.get(templar)?,
        };
        let variable = |name: &str| Ok(variables.resolve(name)?.filter(|value| *value != Value::Omit));
        let (run, interrupted) = (batch.run, batch.run.interrupt.flag());
        let plugins = HostPlugins {
            plugins: &run.connection_plugins,
            keywords: &keywords,
            variables: of_host,
            allows_connections: run.options.container.is_none(),
            stop: Stop { interrupted: &interrupted, deadline: None, must_finish: false },
        };
        let resolve =
            |variable: &dyn Fn(&str) -> _| Endpoint::resolve(host, &keywords, variable, run.config(), Some(&plugins));
        match &run.options.container {
            Some(container) => container.endpoint(host, &variable, &resolve, variables.control()),
            None => resolve(&variable),
        }
    }

    /// How the report names a delegate.
    pub fn label(&self, host: &Name, endpoint: Option<&Endpoint>) -> Option<String> {
        let address = endpoint.map(Endpoint::address).filter(|address| *address != &*self.name);
        let label = || address.map_or_else(|| self.name.to_string(), |address| format!("{}({address})", self.name));
        (self.is_delegate() && self.name != *host).then(label)
    }

    /// `scope` with a value under each spelling of a connection variable that has none. The connection never reads these.
    pub fn with_connection_vars(&self, mut scope: Scope, batch: &Batch, task: &Task) -> Scope {
        let config = batch.run.config();
        let (keywords, templar) = (&task.keywords, &self.own);
        let setting = |keyword: Result<Option<Value>>, setting| {
            keyword.ok().flatten().unwrap_or_else(|| config.value(setting).clone())
        };
        let mut vars = Map::with_capacity(14)
            .with("ansible_connection", setting(keywords.connection.get_unconverted(templar), &DEFAULT_TRANSPORT))
            .with("ansible_timeout", config.value(&DEFAULT_TIMEOUT).clone())
            .with("ansible_shell_executable", config.value(&DEFAULT_EXECUTABLE).clone())
            .with(
                "ansible_module_compression",
                config.value(&base::config::settings::inert::DEFAULT_MODULE_COMPRESSION).clone(),
            )
            .with("ansible_pipelining", config.flag(&ANSIBLE_PIPELINING))
            .with("environment", task.keywords.environment.to_vec());
        for (spellings, otherwise) in [
            (["ansible_ssh_host", "ansible_host"], name_value(self.name.clone())),
            (
                ["ansible_ssh_user", "ansible_user"],
                setting(keywords.remote_user.get_unconverted(templar), &DEFAULT_REMOTE_USER),
            ),
            (
                ["ansible_ssh_port", "ansible_port"],
                setting(keywords.port.get_unconverted(templar), &DEFAULT_REMOTE_PORT),
            ),
        ] {
            let value =
                spellings.iter().find_map(|name| self.of_destination.resolve(name).ok().flatten()).unwrap_or(otherwise);
            if !value.is_none() {
                for name in spellings {
                    vars.insert(name, value.clone());
                }
            }
        }
        if let Some(delegated) = &self.delegated_vars {
            vars.insert("ansible_delegated_vars", Map::new().with(name_value(self.name.clone()), delegated.clone()));
        }
        scope.underlay(Layer::new(Level::Connection, vars));
        scope
    }
}

/// A template that comes to nothing must not bring a task that is meant for another host to its own.
fn refuse_lost_delegate(task: &Task, templar: &Templar) -> Result<()> {
    let template = task.keywords.delegate_to.written().filter(|it| it.as_text().is_some_and(|it| it.is_template()));
    let Some(template) = template else { return Ok(()) };
    if matches!(templar.render(template)?, Value::Omit) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("Empty hostname produced from delegate_to: \"{template}\""))
        .at(template.origin())
        .hint("Give its variable a value, or use 'omit' to run the task on its own host."))
}
