//! Work that a module leaves to a pack, so that the module itself can be in a smaller program.

use protocol::{JsonMap, ModuleRequest};

use super::Target;
use crate::{Failure, Result, bail, execute_helper, failure, packs_for, registry};

impl Target<'_> {
    /// Runs a [`Feature::Helper`](crate::Feature::Helper) as this task's user, with its environment. A helper only
    /// looks, or writes to the scratch folder, so it runs in check mode too.
    pub fn call_helper(&self, name: &str, args: JsonMap) -> Result {
        let helper = registry::find_helper(name).ok_or_else(|| failure!("This program has no helper {name}."))?;
        // Only the packs that a module declares are offered with its request. This lets its unit tests notice.
        if let Some(caller) = registry::find(&self.request.module)
            && !packs_for(self.request).any(|pack| Some(pack) == helper.pack)
        {
            bail!("The {} module does not declare that it needs the pack of {name}.", caller.name);
        }
        if self.system.is_read_only() {
            bail!("A helper reaches beyond the host, so it waits for its task's turn.");
        }
        let (cwd, environment) = (Some(self.cwd.clone()), self.request.environment.clone());
        let request = ModuleRequest { module: name.into(), args, cwd, environment, ..ModuleRequest::default() };
        let result = execute_helper(helper, &request, self.system, self.peer).result;
        if result.contains_key("failed") { Err(Failure::from_result(result)) } else { Ok(result) }
    }
}
