//! Keeps a run inside one container, whatever hosts and connections its content names. `errand test` uses it.

use base::config::Setting;
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;
use transport::session::Endpoint;

use crate::inventory::{LOCALHOST_NAMES, Name};

type Lookup<'a> = &'a dyn Fn(&str) -> Result<Option<Value>>;

#[derive(Clone)]
pub struct ContainerOverride {
    /// The container's name in the inventory.
    pub host: Name,
    /// The settings that lead there. No variable or keyword changes them.
    pub route: Vec<(&'static Setting, Value)>,
    /// Whether it is the host of a play whatever the pattern says.
    pub takes_every_play: bool,
    /// Whether what is meant for localhost runs on the controller.
    pub allows_localhost: bool,
}

impl ContainerOverride {
    fn lets_out(&self, host: &str) -> bool {
        self.allows_localhost && LOCALHOST_NAMES.contains(&host)
    }

    pub(super) fn host_of_play(&self, terms: &[String]) -> Option<Name> {
        (self.takes_every_play && !terms.iter().all(|term| self.lets_out(term))).then(|| self.host.clone())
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
        if host != &*self.host {
            let warning = Diagnostic::new(format!("The tasks for {host} run in the container."));
            control.warn(match LOCALHOST_NAMES.contains(&host) {
                true => warning.hint("With --allow-localhost they run on this machine."),
                false => warning,
            });
        }
        let pinned = |name: &str| match self.route.iter().find(|(setting, _)| setting.vars.contains(&name)) {
            Some((_, value)) => Ok(Some(value.clone())),
            None => variable(name),
        };
        resolve(&pinned)
    }
}
