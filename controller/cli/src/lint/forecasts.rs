//! Asks the engine what would stop a run of each playbook, and of each role that no playbook uses.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::diagnostic::Origin;
use engine::executor::forecast::{self, Fault, Forecast, Given};
use engine::vars::Store;

use super::Violation;
use super::declarations::{Declaration, Suspect};
use super::rules::*;
use super::templates::Skipped;
use super::walk::Walker;

/// The inventory and the variables that a run would be given.
pub struct RunInputs {
    pub store: Arc<Store>,
    pub given: Given,
}

impl RunInputs {
    /// Those that `-e` or the inventory gives to any host.
    pub fn variable_names(&self) -> HashSet<String> {
        let hosts = Vec::from_iter(self.store.inventory().host_names().cloned());
        let (layers, _) = jinja::rehearse(|| {
            Vec::from_iter(hosts.iter().filter_map(|host| self.store.inventory_layers(host, None).ok()))
        });
        let maps = layers
            .iter()
            .flat_map(|layers| layers.iter())
            .map(|layer| &layer.vars)
            .chain(&self.store.inputs.extra_vars);
        let names: HashSet<&str> = maps.flat_map(|vars| vars.named()).map(|(name, _)| name).collect();
        names.into_iter().map(String::from).collect()
    }
}

/// For each task, by its real file and its first line. `None` if it has the tag that skips all rules.
pub type SkippedByTask = HashMap<(PathBuf, u32), Option<Skipped>>;

pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or(path.into())
}

impl Walker<'_> {
    pub fn forecasts(&self, inputs: &RunInputs) -> Vec<Suspect> {
        // An imported playbook may count on what comes before it.
        let playbooks = self.playbooks.iter().filter(|path| !self.imported.contains(&real_path(path)));
        let mut all =
            Vec::from_iter(playbooks.flat_map(|path| forecast::of_playbook(path, &inputs.store, inputs.given)));
        let unused = self.role_homes.iter().filter(|role| !self.roles_in_plays.contains(&real_path(role)));
        all.extend(unused.flat_map(|role| forecast::of_role(role, &inputs.store)));
        all.into_iter().filter_map(|forecast| self.suspect(forecast)).collect()
    }

    fn suspect(&self, Forecast { fault, error, task, unless_declared }: Forecast) -> Option<Suspect> {
        let file_of = |origin: Origin| real_path(Path::new(&*origin.source.name()));
        let (task, file) = (task?, file_of(task?));
        // Where a file is malformed, that has been said, or has been allowed on purpose.
        if !self.files.contains(&file) || (fault == Fault::Load && self.malformed_files.contains(&file)) {
            return None;
        }
        let skipped = self.skipped_by_task.get(&(file, task.line)).cloned().unwrap_or(Some(Skipped::default()))?;
        let violation = |rule| Violation::from_error(rule, &error);
        let mut violation = match fault {
            Fault::Load => violation(SYNTAX_CHECK).detail("malformed"),
            Fault::Undefined => violation(UNDEFINED_VARIABLE),
            Fault::Conditional => violation(CONDITIONAL),
            Fault::Parameter => violation(ARGS).detail("module"),
            Fault::RoleArguments => violation(ARGS).detail("role"),
            Fault::MissingSource => violation(MISSING_SOURCE),
            Fault::MissingHandler => violation(MISSING_HANDLER),
        };
        // It may lie in an option of the command line.
        violation.origin = violation.origin.filter(|origin| file_of(*origin).is_file()).or(Some(task));
        let declaration = if fault == Fault::MissingHandler { Declaration::Handler } else { Declaration::Variable };
        Some(Suspect { violation, skipped, unless: unless_declared.map(declaration) })
    }
}
