//! Stands for the result of a task that has not run yet, so that later conditions and arguments can be rehearsed.
//!
//! Asked whether the task has failed, changed something or found its file, it answers as a converged host would, and
//! notes that as an assumption for the runner to check. Any other question makes the render that asks it worthless.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Map, Object, Value};
use parking_lot::Mutex;
use protocol::UsualOutcome;

/// What all the expected results of one rehearsal have been asked.
#[derive(Debug, Default)]
pub struct Questions {
    /// Each with the requests of the plan that it is about.
    assumptions: Mutex<Vec<(Range<usize>, UsualOutcome)>>,
    has_unanswerable: AtomicBool,
}

impl Questions {
    pub fn assume(&self, requests: &Range<usize>, that: UsualOutcome) {
        self.assumptions.lock().push((requests.clone(), that));
    }

    pub fn take_assumptions(&self) -> Vec<(Range<usize>, UsualOutcome)> {
        std::mem::take(&mut self.assumptions.lock())
    }

    /// Whether there has been one that only the real result can answer, since the last call.
    pub fn take_unanswerable(&self) -> bool {
        self.has_unanswerable.swap(false, Ordering::Relaxed)
    }
}

#[derive(Clone, Debug)]
pub struct Expected {
    pub questions: Arc<Questions>,
    /// The task's requests in the plan. None, if it does not reach its host.
    pub requests: Range<usize>,
    pub part: Part,
    /// The fields that do not depend on the host, such as what `changed_when` makes of `changed`.
    pub known: Map,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Result,
    /// What sums up a loop whose items have no `changed_when` or `failed_when`, apart from what is known.
    Summary,
    /// The `stat` in a result.
    Stat,
    /// Nothing can be assumed.
    Opaque,
}

impl Expected {
    pub fn value(&self) -> Value {
        Value::Object(Arc::new(self.clone()))
    }

    /// A field that is true or false. `None` if there is no telling.
    pub fn flag(&self, name: &str) -> Option<bool> {
        self.field(name).map(|value| value.is_some_and(|value| value.is_truthy()))
    }

    /// The inner `None` is a field that the result will not have.
    fn field(&self, name: &str) -> Option<Option<Value>> {
        if let Some(known) = self.known.get(name) {
            return Some(Some(known.clone()));
        }
        let (that, value) = match (self.part, name) {
            _ if self.requests.is_empty() => return None,
            (Part::Result | Part::Summary, "failed") => (UsualOutcome::Succeeds, Some(false.into())),
            (Part::Result | Part::Summary, "changed") => (UsualOutcome::ChangesNothing, Some(false.into())),
            (Part::Result | Part::Summary, "skipped") => (UsualOutcome::IsNotSkipped, None),
            (Part::Result, "rc") => (UsualOutcome::ExitsWithZero, Some(0.into())),
            (Part::Result, "stat") => {
                (UsualOutcome::Exists, Some(Self { part: Part::Stat, known: Map::new(), ..self.clone() }.value()))
            }
            (Part::Stat, "exists") => (UsualOutcome::Exists, Some(true.into())),
            _ => return None,
        };
        self.questions.assume(&self.requests, that);
        Some(value)
    }

    fn give_up(&self) {
        self.questions.has_unanswerable.store(true, Ordering::Relaxed);
    }
}

impl Object for Expected {
    fn type_name(&self) -> &'static str {
        "dict"
    }

    fn keys(&self) -> Option<Vec<Value>> {
        self.give_up();
        Some(Vec::new())
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        key.as_str().and_then(|name| self.field(name)).ok_or_else(|| {
            self.give_up();
            Diagnostic::new("This is not known ahead of the task's turn.")
        })
    }

    fn stored(&self) -> Option<Map> {
        self.give_up();
        None
    }
}
