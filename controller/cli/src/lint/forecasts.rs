//! Asks the engine what would stop a run of each playbook, and of each role that no playbook uses.

use std::path::Path;

use base::diagnostic::Origin;
use engine::executor::forecast::{self, Fault, Forecast};

use super::Violation;
use super::declarations::{Declaration, Suspect};
use super::inputs::RunInputs;
use super::rules::*;
use super::templates::Skipped;
use super::walk::{Walker, real_path};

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
            Fault::Unread => Violation { is_only_a_warning: true, ..violation(LOAD_FAILURE).detail("encrypted") },
            Fault::Loop => violation(ARGS).detail("loop"),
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
