//! The flags that have hosts record a run.

use base::config::Config;
use base::config::settings::connection::UNDOABLE;
use clap::Args;

#[derive(Args)]
#[command(next_help_heading = "Undo")]
pub struct RecordFlags {
    /// Have each host record how to reverse every change, for `errand undo`
    #[arg(long)]
    undoable: bool,
}

impl RecordFlags {
    pub fn apply(&self, config: &mut Config) {
        if self.undoable {
            config.set(&UNDOABLE, true);
        }
    }
}
