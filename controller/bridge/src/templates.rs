//! What templates ask of Python plugins: filters, tests, lookups, and options for the `config` lookup.

use std::sync::Arc;

use base::collections::PluginType;
use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Value};
use jinja::{Environment, ExternalPlugins, FoundOption, PluginKind, RenderContext};
use protocol::Json;
use serde::Serialize;

use super::derived_secrets::Following;
use super::documentation::PluginOption;
use super::message::Request;
use super::plugins::{PluginFile, Plugins};
use super::values::Wire;
use super::worker::Caller;
use super::workers::{Work, Workers};

#[derive(Serialize)]
struct Preload<'a>(PluginFile<'a>);

impl Request for Preload<'_> {
    const FUNCTION: &'static str = "plugins.preload";
    type Reply = ();
}

#[derive(Serialize)]
struct CallPlugin<'a> {
    #[serde(flatten)]
    plugin: PluginFile<'a>,
    positional: Vec<Json>,
    named: Json,
}

impl Request for CallPlugin<'_> {
    const FUNCTION: &'static str = "plugins.call";
    type Reply = Wire;
}

impl Plugins {
    /// Makes the workers for an environment, and has its templates find their plugins in those.
    pub fn install(environment: &Environment) -> Arc<Workers> {
        let workers = Workers::new(environment.catalog.clone(), &environment.config, environment.vault.clone());
        environment.set_external_plugins(Arc::new(Self::new(workers.clone())));
        workers
    }
}

impl ExternalPlugins for Plugins {
    fn provides(&self, kind: PluginKind, name: &str) -> bool {
        matches!(self.definition(kind.into(), name), Ok(Some(_)))
    }

    fn obstacle(&self, kind: PluginKind, name: &str) -> Option<Diagnostic> {
        self.definition(kind.into(), name).err()
    }

    fn option(&self, kind: &str, plugin: &str, option: &str, context: &dyn RenderContext) -> Result<FoundOption> {
        let kind = PluginType::named(kind).filter(|kind| PluginType::CONFIGURABLE.contains(kind));
        let Some(kind) = kind else { return Ok(FoundOption::NoPlugin) };
        let Some(options) = PluginOption::find(self, kind, plugin)? else { return Ok(FoundOption::NoPlugin) };
        let Some(found) = options.iter().find(|known| known.name == option) else { return Ok(FoundOption::NoOption) };
        let (value, origin) = found.value(context.config(), &|name| context.resolve(name))?.ok_or_else(|| {
            Diagnostic::new(format!("Required config '{option}' for '{plugin}' {} plugin not provided.", kind.noun()))
        })?;
        Ok(FoundOption::Value { value, origin })
    }

    fn overrides(&self, kind: PluginKind, name: &str) -> bool {
        self.has_own(kind, name)
    }

    fn call(
        &self,
        kind: PluginKind,
        name: &str,
        positional: &[Value],
        named: &Map,
        context: &dyn RenderContext,
    ) -> Result<Value> {
        let kind = PluginType::from(kind);
        let definition = self
            .definition(kind, name)?
            .ok_or_else(|| Diagnostic::new(format!("No {} named '{name}'.", kind.noun())))?;
        let plugin = definition.describe(kind);
        let is_quiet = jinja::is_rendering_quietly();
        let following = Following::Everything;
        let caller =
            Caller { plugin: Some(plugin.file), context: Some(context), is_quiet, following, ..Caller::default() };
        let result = self.workers().for_task(Work::Template, |worker, deadline| {
            let positional = positional.iter().map(|value| worker.offer(value)).collect::<Result<_>>()?;
            let named = worker.offer(&named.clone().into())?;
            worker.call(&CallPlugin { plugin, positional, named }, Caller { deadline, ..caller })
        })?;
        self.workers().preload(&Preload(plugin));
        Ok(super::decrypted::conceal_decrypted(plugin.name, result.0))
    }
}
