//! The warnings that a task causes on the controller, which also go into its result.

use base::diagnostic::{Diagnostic, Notice};

use super::RENDER;

#[derive(Default)]
pub struct Notices {
    pub warnings: Vec<Diagnostic>,
    pub deprecations: Vec<Diagnostic>,
}

/// Does `work`, and gives what [`record_notice`] was told on this thread meanwhile.
pub fn collect_notices<T>(work: impl FnOnce() -> T) -> (T, Notices) {
    let swap = |notices| RENDER.with_borrow_mut(|render| std::mem::replace(&mut render.notices, notices));
    let (outer, result) = (swap(Some(Notices::default())), work());
    (result, swap(outer).unwrap_or_default())
}

/// For whoever shows warnings, which come from many layers.
pub fn record_notice(notice: &Notice) {
    const KEPT: usize = 100;
    RENDER.with_borrow_mut(|render| {
        let (list, said) = match (&mut render.notices, *notice) {
            (Some(notices), Notice::Warning(said)) => (&mut notices.warnings, said),
            (Some(notices), Notice::Deprecation(said)) => (&mut notices.deprecations, said),
            _ => return,
        };
        if list.len() < KEPT && list.iter().all(|known| known.cause() != said.cause()) {
            list.push(said.clone());
        }
    });
}
