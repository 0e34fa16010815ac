//! What one thread knows about the render in progress.
//!
//! It is kept per thread and not per `Templar`, because `hostvars` leads from one host's templates into another's.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use base::diagnostic::{Diagnostic, Result};
use base::value::{Text, Value};
use foldhash::HashMap;
use pycompat::regex;

use super::{Variables, cutoff, limits, memory};

/// Past this many entries the cache starts afresh.
const CACHED_VARIABLES: usize = 50_000;

thread_local! {
    static DEPTH: Cell<usize> = const { Cell::new(0) };
    static STACK_BASE: Cell<usize> = const { Cell::new(0) };
    static MEMORY_BASE: Cell<isize> = const { Cell::new(0) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
    static READS: Cell<Reads> = const { Cell::new(Reads { impure: 0, secret: 0 }) };
    static STATE: RefCell<State> = RefCell::default();
}

#[derive(Default)]
struct State {
    definitions: Vec<Definition>,
    templates_begun: u64,
    variables: HashMap<(usize, Arc<str>), Cached>,
    /// Once a limit is passed nothing more is rendered, since errors can be held back and the work retried.
    exhausted: Option<Diagnostic>,
    /// The `!vault` values that were opened, by the address of their text.
    ciphertexts: HashMap<usize, (Text, String)>,
    missing_key: Option<(Arc<Diagnostic>, Value, Value)>,
}

struct Definition {
    name: Option<Arc<str>>,
    text: Text,
    variables: usize,
    serial: u64,
}

struct Cached {
    memo: Memo,
    /// Keeps the address in the key from being used again.
    _owner: Arc<dyn Variables>,
}

/// One level of recursion. Leaving the outermost level ends the render.
pub struct Level(());

pub fn descend() -> Result<Level> {
    let depth = DEPTH.replace(DEPTH.get() + 1);
    let level = Level(());
    let position = (&raw const depth).addr();
    if depth == 0 {
        STACK_BASE.set(position);
        MEMORY_BASE.set(memory::held());
        regex::renew_time_limit();
        cutoff::begin_render();
    } else if depth > limits::RECURSION || STACK_BASE.get().abs_diff(position) > limits::STACK_BYTES {
        return Err(exhaust(too_deep()));
    }
    spend(1)?;
    Ok(level)
}

impl Drop for Level {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        if DEPTH.get() == 0 {
            STEPS.set(0);
            STATE.with_borrow_mut(|state| {
                state.variables.clear();
                state.ciphertexts.clear();
                (state.exhausted, state.missing_key) = (None, None);
            });
        }
    }
}

pub fn spend(steps: usize) -> Result<()> {
    if cutoff::is_due() {
        return Err(Diagnostic::new("The render was cut short."));
    }
    STEPS.set(STEPS.get().saturating_add(steps));
    if STEPS.get() <= limits::STEPS {
        return check_memory();
    }
    let message = format!("The template takes more than the limit of {} steps.", limits::STEPS);
    Err(exhaust(Diagnostic::new(message).hint("Look for loops inside loops over large lists.")))
}

/// A lookup with `errors='ignore'` swallows any error, which must not leave a partial result that passes for whole.
pub fn check_complete() -> Result<()> {
    spend(0)
}

/// For what is kept for the whole run, and grows only with the author's text.
pub fn outside_memory_limit<T>(work: impl FnOnce() -> T) -> T {
    let before = memory::held();
    let result = work();
    MEMORY_BASE.set(MEMORY_BASE.get().wrapping_add(memory::held().wrapping_sub(before)));
    result
}

pub fn check_memory() -> Result<()> {
    if memory::held().wrapping_sub(MEMORY_BASE.get()) <= limits::MEMORY_BYTES as isize || DEPTH.get() == 0 {
        return Ok(());
    }
    let message = format!("The template takes more than the limit of {} MiB of memory.", limits::MEMORY_BYTES >> 20);
    Err(exhaust(Diagnostic::new(message).hint("Look for variables or loops that multiply a large value.")))
}

fn exhaust(error: Diagnostic) -> Diagnostic {
    STEPS.set(usize::MAX);
    STATE.with_borrow_mut(|state| state.exhausted.get_or_insert(error).clone())
}

fn too_deep() -> Diagnostic {
    let repeated = STATE.with_borrow(|state| {
        let all = &state.definitions;
        all.iter().enumerate().find_map(|(end, later)| {
            let start = all[..end].iter().position(|earlier| same_text(&earlier.text, &later.text))?;
            Some(loop_error(&all[start..end]))
        })
    });
    repeated.unwrap_or_else(|| {
        let limit = limits::RECURSION;
        Diagnostic::new(format!("Recursive loop detected in template: maximum recursion depth exceeded ({limit})"))
            .hint("Look for a macro, include or lookup that calls itself without end.")
    })
}

fn same_text(left: &Text, right: &Text) -> bool {
    std::ptr::eq(left.as_str(), right.as_str())
}

fn loop_error(cycle: &[Definition]) -> Diagnostic {
    let mut names: Vec<&str> = cycle.iter().filter_map(|link| link.name.as_deref()).collect();
    names.extend(names.first().copied());
    let chain = if names.is_empty() { "a value refers to itself".into() } else { names.join(" -> ") };
    Diagnostic::new(format!("Recursive loop detected in template: {chain}"))
        .hint("A variable cannot use its own name, not even to reach a definition that it overrides. Rename one.")
}

fn address(variables: &Arc<dyn Variables>) -> usize {
    Arc::as_ptr(variables).addr()
}

/// A template that is being rendered.
pub struct Rendering {
    _level: Level,
}

/// Fails if this very template is already being rendered with these variables.
pub fn begin(name: Option<&Arc<str>>, text: &Text, variables: &Arc<dyn Variables>) -> Result<Rendering> {
    let level = descend()?;
    let variables = address(variables);
    STATE.with_borrow_mut(|state| {
        state.templates_begun += 1;
        let all = &mut state.definitions;
        // An outermost template has no name even if it is a variable's, so a loop is met on its second turn.
        let is_same =
            |link: &Definition| link.name.is_some() && link.variables == variables && same_text(&link.text, text);
        if let Some(start) = all.iter().position(is_same) {
            return Err(loop_error(&all[start..]));
        }
        all.push(Definition { name: name.cloned(), text: text.clone(), variables, serial: state.templates_begun });
        Ok(Rendering { _level: level })
    })
}

impl Drop for Rendering {
    fn drop(&mut self) {
        STATE.with_borrow_mut(|state| state.definitions.pop());
    }
}

/// Running counts. Two of them tell what the work in between depended on.
#[derive(Clone, Copy)]
pub struct Reads {
    impure: u64,
    secret: u64,
}

impl Reads {
    pub fn now() -> Self {
        READS.get()
    }

    pub fn impure_since(self) -> bool {
        READS.get().impure != self.impure
    }

    pub fn secret_since(self) -> bool {
        READS.get().secret != self.secret
    }
}

/// The result may differ next time: it is random, or comes from the clock, a file or a command.
pub fn note_impure() {
    READS.set(Reads { impure: READS.get().impure + 1, ..READS.get() });
}

pub fn note_secret() {
    READS.set(Reads { secret: READS.get().secret + 1, ..READS.get() });
}

/// A computed value, with what it depended on.
#[derive(Clone, Debug)]
pub struct Memo {
    value: Value,
    secret: bool,
    /// An impure value holds only within the template that first read it, as in Ansible.
    only_within: Option<u64>,
}

impl Memo {
    pub fn compute(compute: impl FnOnce() -> Value) -> Self {
        let before = Reads::now();
        let value = compute();
        Self { value, secret: before.secret_since(), only_within: before.impure_since().then(current_template) }
    }

    pub fn value(&self) -> Value {
        self.value.clone()
    }

    /// The value if it still holds. Reading it counts as reading what it depended on.
    pub fn recall(self) -> Option<Value> {
        match self.only_within {
            Some(template) if template != current_template() => return None,
            Some(_) => note_impure(),
            None => {}
        }
        if self.secret {
            note_secret();
        }
        Some(self.value)
    }
}

fn current_template() -> u64 {
    STATE.with_borrow(|state| state.definitions.last().map_or(0, |definition| definition.serial))
}

/// A variable's value from earlier in this render, or else from `compute`.
pub fn cached(owner: &Arc<dyn Variables>, name: &Arc<str>, compute: impl FnOnce() -> Value) -> Value {
    let key = (address(owner), name.clone());
    let found = STATE.with_borrow(|state| state.variables.get(&key).map(|entry| entry.memo.clone()));
    if let Some(value) = found.and_then(Memo::recall) {
        return value;
    }
    let memo = Memo::compute(compute);
    let value = memo.value();
    if DEPTH.get() > 0 && memo.only_within.is_none() {
        STATE.with_borrow_mut(|state| {
            if state.variables.len() >= CACHED_VARIABLES {
                state.variables.clear();
            }
            state.variables.insert(key, Cached { memo, _owner: owner.clone() });
        });
    }
    value
}

pub fn remember_ciphertext(plain: &Text, envelope: &str) {
    if DEPTH.get() > 0 {
        STATE
            .with_borrow_mut(|state| state.ciphertexts.insert(plain.as_ptr().addr(), (plain.clone(), envelope.into())));
    }
}

/// The envelope of the `!vault` value that this very string is.
pub fn ciphertext(plain: &Text) -> Option<String> {
    STATE.with_borrow(|state| state.ciphertexts.get(&plain.as_ptr().addr()).map(|(_, envelope)| envelope.clone()))
}

/// Most missing keys meet a `default`, so the search for a near name waits until one is reported.
pub fn remember_missing_key(error: &Arc<Diagnostic>, container: &Value, key: &Value) {
    STATE.with_borrow_mut(|state| state.missing_key = Some((error.clone(), container.clone(), key.clone())));
}

/// The container and the key that `error` is about.
pub fn missing_key(error: &Diagnostic) -> Option<(Value, Value)> {
    let (remembered, container, key) = STATE.with_borrow_mut(|state| state.missing_key.take())?;
    (remembered.cause() == error.cause()).then_some((container, key))
}
