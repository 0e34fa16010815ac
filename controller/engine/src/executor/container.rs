//! Keeps a run inside containers, whatever hosts and connections its content names. `errand test` uses it.

use std::sync::Arc;

use base::config::Setting;
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use transport::session::Endpoint;

use crate::inventory::{LOCALHOST_NAMES, Name};

type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<Value>>;

pub trait Containers: Send + Sync {
    /// For any host at all.
    fn route_to(&self, host: &str) -> Result<ContainerRoute>;
}

pub struct ContainerRoute {
    /// No variable or keyword changes them.
    pub settings: Vec<(&'static Setting, Value)>,
    /// How "The tasks for HOST" goes on, if the user may not expect that.
    pub warning: Option<&'static str>,
}

#[derive(Clone)]
pub struct ContainerOverride {
    pub containers: Arc<dyn Containers>,
    /// The host of every play, whatever its pattern says.
    pub only_host: Option<Name>,
    /// Whether what is meant for localhost runs on the controller.
    pub allows_localhost: bool,
}

impl ContainerOverride {
    fn lets_out(&self, host: &str) -> bool {
        self.allows_localhost && LOCALHOST_NAMES.contains(&host)
    }

    pub(super) fn host_of_play(&self, terms: &[String]) -> Option<Name> {
        self.only_host.clone().filter(|_| !terms.iter().all(|term| self.lets_out(term)))
    }

    pub(super) fn endpoint(
        &self,
        host: &str,
        variable: Lookup,
        resolve: &dyn Fn(Lookup) -> Result<Endpoint>,
        control: &jinja::RenderControl,
    ) -> Result<Endpoint> {
        if self.lets_out(host)
            && let Some(local) = Some(resolve(variable)?).filter(Endpoint::is_local)
        {
            return Ok(local);
        }
        let route = self.containers.route_to(host)?;
        if let Some(fate) = route.warning {
            let warning = Diagnostic::new(format!("The tasks for {host} {fate}."));
            control.warn(match LOCALHOST_NAMES.contains(&host) {
                true => warning.hint("With --allow-localhost they run on this machine."),
                false => warning,
            });
        }
        let pinned = |name: &str| match route.settings.iter().find(|(setting, _)| setting.vars.contains(&name)) {
            Some((_, value)) => Ok(Some(value.clone())),
            None => variable(name),
        };
        resolve(&pinned)
    }
}
