//! The host that a task runs on: its own, or the one that it is delegated to.

use super::batch::Batch;
use super::job::Job;
use crate::config::settings::connection::{
    ASYNC_DIR, DEFAULT_EXECUTABLE, DEFAULT_REMOTE_USER, DEFAULT_TIMEOUT, DEFAULT_TRANSPORT,
};
use crate::diagnostic::Result;
use crate::inventory::{Layer, Level, Name, name_value};
use crate::playbook::Task;
use crate::session::{Endpoint, Keywords};
use crate::template::Templar;
use crate::value::{Map, Text, Value};
use crate::vars::Scope;

pub struct Target {
    pub name: Name,
    delegated_vars: Option<Value>,
    /// Over the variables of the task's own host, for its keywords.
    own: Templar,
    /// Over those of the target, for its connection.
    reached: Templar,
}

impl Target {
    /// `item` holds the loop's variables, which `scope` has already.
    pub fn new(batch: &Batch, task: &Task, host: &Name, scope: &Scope, item: &Map) -> Result<Self> {
        let own = scope.templar();
        let Some(written) = task.inherited.keyword::<String>("delegate_to", &own)?.filter(|name| !name.is_empty())
        else {
            return Ok(Self { name: host.clone(), delegated_vars: None, reached: own.clone(), own });
        };
        let name = batch.run.store.inventory().resolve_host(&written).unwrap_or_else(|| written.into());
        let mut reached = batch.scope(&task.inherited, Some(&name))?;
        // As in Ansible, the delegate's variables are rendered under the name of the task's own host.
        reached.push(Layer::new(Level::Loop, item.clone().with("inventory_hostname", name_value(host.clone()))));
        Ok(Self { name, delegated_vars: Some(reached.as_value()), own, reached: reached.into_templar() })
    }

    pub fn is_delegate(&self) -> bool {
        self.delegated_vars.is_some()
    }

    pub fn endpoint(&self, batch: &Batch, task: &Task) -> Result<Endpoint> {
        let text = |name| task.inherited.keyword::<String>(name, &self.own);
        let keywords = Keywords {
            connection: text("connection")?,
            remote_user: text("remote_user")?,
            port: task.inherited.keyword("port", &self.own)?,
            escalate: task.inherited.keyword("become", &self.own)?,
            become_user: text("become_user")?,
            become_method: text("become_method")?,
            become_flags: text("become_flags")?,
            become_exe: text("become_exe")?,
        };
        let variable = |name: &str| Ok(self.reached.resolve(name)?.filter(|value| *value != Value::Omit));
        Endpoint::resolve(&self.name, &keywords, &variable, batch.run.config())
    }

    pub fn async_dir(&self, batch: &Batch) -> Result<String> {
        let configured = batch.run.config().value(&ASYNC_DIR);
        Ok(self.reached.resolve("ansible_async_dir")?.as_ref().unwrap_or(configured).to_string())
    }

    /// How the report names a delegate.
    pub fn label(&self, host: &Name, endpoint: Option<&Endpoint>) -> Option<String> {
        let address = endpoint.map(Endpoint::address).filter(|address| *address != &*self.name);
        let label = || address.map_or_else(|| self.name.to_string(), |address| format!("{}({address})", self.name));
        (self.is_delegate() && self.name != *host).then(label)
    }
}

impl Job<'_> {
    /// Gives the connection's variables a value where nothing else does. The connection itself never reads these.
    pub fn with_connection_vars(&self, mut scope: Scope, target: &Name, delegate: Option<&Target>) -> Scope {
        let (config, inherited) = (self.batch.run.config(), &self.task.inherited);
        let setting = |keyword, setting| inherited.written(keyword).unwrap_or(config.value(setting)).clone();
        let address = delegate.and_then(|target| target.reached.resolve("ansible_host").ok().flatten());
        let mut vars = Map::new()
            .with("ansible_host", address.unwrap_or_else(|| name_value(target.clone())))
            .with("ansible_ssh_host", Text::authored("{{ ansible_host }}", None))
            .with("ansible_connection", setting("connection", &DEFAULT_TRANSPORT))
            .with("ansible_timeout", config.value(&DEFAULT_TIMEOUT).clone())
            .with("ansible_shell_executable", config.value(&DEFAULT_EXECUTABLE).clone());
        // A keyword that is a template may well be made from the variable.
        let user = Some(setting("remote_user", &DEFAULT_REMOTE_USER))
            .filter(|user| user.as_text().is_some_and(|user| !user.contains("ansible_user")));
        user.map(|user| vars.insert("ansible_user", user));
        if let Some(delegated) = delegate.and_then(|target| target.delegated_vars.clone()) {
            vars.insert("ansible_delegated_vars", Map::new().with(name_value(target.clone()), delegated));
        }
        scope.underlay(Layer::new(Level::Connection, vars));
        scope
    }
}
