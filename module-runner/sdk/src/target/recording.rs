//! Tells the recorder of steps that do not go through the [`System`](crate::System), such as programs.

use super::Target;
use crate::undo::{Affects, Begun, StepRecorder};
use crate::{Failure, Result, describe_io_error};

impl Target<'_> {
    /// Whether the run is being recorded, so that it is worth working out what a program affects.
    pub fn is_recorded(&self) -> bool {
        self.system.recorder().is_some()
    }

    /// For a helper that adds notes of its own to the record.
    pub fn recorder(&self) -> Option<&dyn StepRecorder> {
        self.system.recorder()
    }

    /// Says what the task's programs and custom steps affect from now on, where they do not say so themselves.
    pub fn set_affected(&mut self, affects: Affects) {
        self.affected = Some(affects);
    }

    /// Without `affects`, the step cannot be reversed.
    pub(super) fn begin_recorded(&self, affects: Option<&Affects>) -> Result<Option<Begun>> {
        let Some(recorder) = self.system.recorder() else { return Ok(None) };
        let mut affects = affects.cloned();
        if let Some(Affects { trees, states }) = &mut affects {
            if trees.is_empty() && states.is_empty() {
                return Ok(None);
            }
            trees.iter_mut().for_each(|tree| tree.path = self.absolute(&tree.path));
        }
        recorder.begin(affects).map(Some).map_err(|error| Failure::new(error.to_string()))
    }

    pub(super) fn end_recorded(&self, begun: Option<Begun>, claims_no_change: bool) {
        let ended = self.system.recorder().zip(begun).map(|(recorder, begun)| recorder.end(begun, claims_no_change));
        if let Some(Err(error)) = ended {
            self.warn(format!("Undo will need --force for this task: {}", describe_io_error(&error)));
        }
    }
}
