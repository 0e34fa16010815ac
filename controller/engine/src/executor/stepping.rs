//! `--step`: asks before each task whether to run it.

use base::diagnostic::{Diagnostic, Result, status_line};

use super::event::{Event, TaskInfo};
use super::run::Run;

/// Whether the task is to run. Hosts that run freely ask one at a time.
pub fn confirm(run: &Run, task: &TaskInfo, host: &str) -> Result<bool> {
    let mut stepping = run.stepping.lock();
    if !*stepping {
        return Ok(true);
    } else if run.interrupt.is_raised() {
        return Ok(false);
    }
    let _hold = status_line::hold();
    let on_host = if task.in_lockstep { String::new() } else { format!(" on {host}") };
    let title = task.source.written_title();
    let question = format!("Perform task: {}: {title}{on_host} (N)o/(y)es/(c)ontinue: ", task.kind());
    run.listener.observe(&Event::Question(&question));
    let answer = super::prompt::read_line(run.interrupt)?;
    if run.interrupt.is_raised() {
        return Ok(false);
    }
    let answer = answer.ok_or_else(|| {
        Diagnostic::new("--step got no answer, because the input has ended.")
            .hint("Run it on a terminal, or give it a line with y, n or c for each task.")
    })?;
    run.listener.observe(&Event::Answered(&question));
    run.epoch.advance();
    let answer = answer.trim().to_lowercase();
    *stepping = !matches!(answer.as_str(), "c" | "continue");
    let is_taken = !*stepping || matches!(answer.as_str(), "y" | "yes");
    // Results that have waited go before this host's next question.
    parking_lot::MutexGuard::unlock_fair(stepping);
    Ok(is_taken)
}
