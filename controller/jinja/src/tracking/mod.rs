//! The state of the render in progress.
//!
//! A render is all that happens between a call of a templar from outside and its return. It nests: a template reads a
//! variable that is a template, which reads `hostvars`, which another templar renders. Each such step takes a [`DepthGuard`].
//! The outermost level begins the render and brings its [`RenderControl`], and dropping it ends the render.
//!
//! Each file here keeps one part of the state.

mod budget;
mod cache;
mod ciphertexts;
mod cycles;
mod missing_key;
mod notices;
mod reads;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
pub use budget::{check_complete, check_memory, outside_memory_limit, spend, spend_turns};
pub use cache::{Memo, cached};
pub use ciphertexts::{ciphertext, ciphertext_of, remember_ciphertext};
pub use cycles::begin;
pub use missing_key::{missing_key, remember_missing_key};
pub use notices::{Notices, collect_notices, record_notice};
use pycompat::regex;
pub use reads::{Reads, note_impure, note_secret};

use crate::control::RenderControl;

/// Variables, macros, includes and lookups inside each other.
pub const MAX_DEPTH: usize = 500;

thread_local! {
    /// Nothing could carry this along: lazy values and `hostvars` render through `Object::get`, which takes only a key.
    static RENDER: RefCell<Render> = RefCell::default();
}

#[derive(Default)]
struct Render {
    /// 0 between renders.
    depth: usize,
    /// The address at which the outermost level stands on the stack.
    stack_base: usize,
    control: RenderControl,
    /// Present during [`rehearse`], also between renders.
    paths_read: Option<Vec<PathBuf>>,
    /// The hosts that were last found in `hostvars`, newest first. They too stay between renders.
    hosts: VecDeque<Arc<str>>,
    budget: budget::Budget,
    reads: Reads,
    reads_at_start: Reads,
    templates: cycles::OpenTemplates,
    variables: cache::VariableCache,
    /// Present during [`collect_notices`], also between renders.
    notices: Option<Notices>,
    missing_key: Option<missing_key::MissingKey>,
}

impl Render {
    fn start(&mut self, control: &RenderControl, stack_base: usize) {
        (self.control, self.stack_base, self.reads_at_start) = (control.clone(), stack_base, self.reads);
        self.budget.start();
        regex::renew_time_limit();
    }

    fn end(&mut self) {
        let control = std::mem::take(&mut self.control);
        if self.reads.has_impure_since(self.reads_at_start) {
            control.note_may_differ();
        }
        self.budget = budget::Budget::default();
        self.variables.clear();

        self.missing_key = None;
    }
}

/// One level of recursion. Leaving the outermost level ends the render.
pub struct DepthGuard(());

/// One level deeper. `control` counts only if this begins a render.
pub fn enter(control: &RenderControl) -> Result<DepthGuard> {
    let level = DepthGuard(());
    let position = (&raw const control).addr();
    RENDER.with_borrow_mut(|render| {
        let depth = render.depth;
        render.depth += 1;
        if depth == 0 {
            render.start(control, position);
        } else if depth > MAX_DEPTH || render.stack_base.abs_diff(position) > base::stack::size() / 2 {
            return Err(render.budget.exhaust(render.templates.too_deep()));
        }
        render.spend(budget::STEP)
    })?;
    Ok(level)
}

/// One level deeper, within a render.
pub fn descend() -> Result<DepthGuard> {
    enter(&RenderControl::default())
}

impl Drop for DepthGuard {
    fn drop(&mut self) {
        RENDER.with_borrow_mut(|render| {
            render.depth -= 1;
            if render.depth == 0 {
                render.end();
            }
        });
    }
}

/// Whether this thread is in a render whose warnings must not be shown. They come from many layers, such as the YAML
/// reader and Python plugins, so whoever shows warnings asks this.
pub fn is_rendering_quietly() -> bool {
    RENDER.with_borrow(|render| render.paths_read.is_some() || render.control.is_quiet())
}

/// Does `work` ahead of a task's turn. All of it counts as a quiet render, and the paths that it depends on are returned.
pub fn rehearse<T>(work: impl FnOnce() -> T) -> (T, Vec<PathBuf>) {
    let swap = |paths| RENDER.with_borrow_mut(|render| std::mem::replace(&mut render.paths_read, paths));
    let (outer, result) = (swap(Some(Vec::new())), work());
    (result, swap(outer).unwrap_or_default())
}

/// For [`rehearse`]: this file or folder on the controller was read, or looked for.
pub fn note_path(path: &Path) {
    RENDER.with_borrow_mut(|render| render.paths_read.iter_mut().for_each(|paths| paths.push(path.into())));
}

pub fn note_host(name: &Arc<str>) {
    const REMEMBERED: usize = 32;
    RENDER.with_borrow_mut(|render| {
        render.hosts.truncate(REMEMBERED);
        render.hosts.push_front(name.clone());
    });
}

pub fn take_noted_hosts() -> VecDeque<Arc<str>> {
    RENDER.with_borrow_mut(|render| std::mem::take(&mut render.hosts))
}

pub fn is_ahead() -> bool {
    RENDER.with_borrow(|render| render.control.is_ahead())
}

/// Makes a call that could change the world, unless the render is ahead of its task's turn.
pub fn with_effects<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    note_impure();
    refuse_if_ahead()?;
    base::effects::during(call)
}

/// Makes a render that is ahead of its task's turn give up.
pub fn refuse_if_ahead() -> Result<()> {
    if is_ahead() {
        note_impure();
        return Err(Diagnostic::new("This cannot be done ahead of time."));
    }
    Ok(())
}
