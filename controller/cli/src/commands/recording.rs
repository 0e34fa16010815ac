//! The flags that have hosts record a run.

use base::config::Config;
use base::config::settings::connection::{GUARD, UNDOABLE};
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Undo")]
pub struct RecordFlags {
    /// Have each host record how to reverse every change, for `errand undo`
    #[arg(long)]
    undoable: bool,
    /// Have each host roll a play back if errand cannot get in after it, or is gone for this long [default: 60]
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, require_equals = true, default_missing_value = "60")]
    guard: Option<u32>,
}

impl RecordFlags {
    pub fn apply(&self, config: &mut Config) {
        if self.undoable {
            config.set(&UNDOABLE, true);
        }
        if let Some(seconds) = self.guard {
            config.set(&GUARD, i64::from(seconds));
        }
    }
}
