//! What the caller of a render decides about it: when it must stop, whether it may have effects, whether it may warn.
//!
//! A [`RenderControl`] is a value that a `Templar` carries. The control of the templar that begins a render governs all
//! of it, including what other templars render on the way, as for `hostvars`. Clones share what they find out, so the
//! caller keeps one and asks it afterwards what happened.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use base::diagnostic::{self, Diagnostic};
use base::value::{Text, Value};

/// Lets ordinary renders finish after an interrupt, so that a task that has run still gets its verdict.
const GRACE: Duration = Duration::from_millis(500);

/// By default a render runs to its end, with effects and warnings.
#[derive(Clone, Default)]
pub struct RenderControl {
    interrupt: Option<(Arc<AtomicBool>, Latch)>,
    deadline: Option<(Instant, Latch)>,
    /// Present ahead of a task's turn, and set by a render that could turn out otherwise next time.
    ahead: Option<Latch>,
    is_quiet: bool,
}

/// A flag that is shared among clones, and stays set.
#[derive(Clone, Default)]
struct Latch(Arc<AtomicBool>);

impl Latch {
    fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

impl RenderControl {
    /// Ends a long render once `interrupt` is raised. All later ones then fail too.
    pub fn interruptible(interrupt: Arc<AtomicBool>) -> Self {
        Self { interrupt: Some((interrupt, Latch::default())), ..Self::default() }
    }

    /// Whether the interrupt ended a render. Whatever was made of that error must be dropped.
    pub fn was_interrupted(&self) -> bool {
        self.interrupt.as_ref().is_some_and(|(_, has_stopped)| has_stopped.is_set())
    }

    /// Like this one, and ends a render at `deadline`.
    pub fn with_deadline(&self, deadline: Option<Instant>) -> Self {
        Self { deadline: deadline.map(|deadline| (deadline, Latch::default())), ..self.clone() }
    }

    /// Whether the deadline ended a render.
    pub fn timed_out(&self) -> bool {
        self.deadline.as_ref().is_some_and(|(_, has_stopped)| has_stopped.is_set())
    }

    /// Like this one, without warnings.
    pub fn quiet(&self) -> Self {
        Self { is_quiet: true, ..self.clone() }
    }

    pub fn is_quiet(&self) -> bool {
        self.is_quiet
    }

    /// Raises a warning, unless this is quiet. Those raised within a render are dropped without it.
    pub fn warn(&self, warning: Diagnostic) {
        if !self.is_quiet {
            diagnostic::warn(warning);
        }
    }

    /// Runs `work` ahead of a task's turn. The control that it gets is quiet, and fails each lookup or plugin that could
    /// have an effect. `None` if it rendered something that could turn out otherwise next time.
    pub fn ahead<T>(&self, work: impl FnOnce(&Self) -> T) -> Option<T> {
        let may_differ = Latch::default();
        let result = work(&Self { ahead: Some(may_differ.clone()), ..self.quiet() });
        if may_differ.is_set() {
            self.note_may_differ();
            return None;
        }
        Some(result)
    }

    pub fn is_ahead(&self) -> bool {
        self.ahead.is_some()
    }

    pub(crate) fn note_may_differ(&self) {
        if let Some(may_differ) = &self.ahead {
            may_differ.set();
        }
    }

    /// Whether a render must end now. `end_of_grace` belongs to that render, and starts as `None`.
    pub(crate) fn must_stop(&self, end_of_grace: &mut Option<Instant>) -> bool {
        if let Some((deadline, has_stopped)) = &self.deadline
            && Instant::now() >= *deadline
        {
            has_stopped.set();
            return true;
        }
        let Some((interrupt, has_stopped)) = &self.interrupt else { return false };
        if !interrupt.load(Ordering::Relaxed) {
            return false;
        }
        let now = Instant::now();
        if now >= *end_of_grace.get_or_insert(now + GRACE) {
            has_stopped.set();
        }
        has_stopped.is_set()
    }
}

/// Stands for a value that is not known ahead of a task's turn. A render that reads it gives up, as it does at the clock.
pub fn unknown_yet() -> Value {
    Text::authored("{{ now() }}", None).into()
}
