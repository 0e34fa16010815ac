//! `for` and its `loop` object.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base::diagnostic::{Diagnostic, Result};
use base::value::{Object, Value};
use parking_lot::Mutex;

use super::output::Output;
use super::statements::Flow;
use super::{Closure, Renderer, rendering_error};
use crate::call::FunctionCall;
use crate::callable::Callable;
use crate::data::{self, access, mutable::Mutable};
use crate::stdlib::operators;
use crate::syntax::tree::{For, Name};
use crate::tracking;

#[derive(Debug)]
pub struct LoopObject {
    turns: Arc<Turns>,
    depth: usize,
    recursion: Option<(Arc<For>, Closure)>,
}

#[derive(Debug)]
struct Turns {
    /// A mutable list is walked as it grows, as in Python.
    items: Value,
    index: AtomicUsize,
    last_changed: Mutex<Option<Value>>,
}

impl Turns {
    fn item(&self, index: usize) -> Option<Value> {
        access::lookup(&self.items, &index.into())
    }

    fn cycle(&self, mut call: FunctionCall) -> Result<Value> {
        let choices = call.take_positional();
        call.no_arguments()?;
        let turn = self.index.load(Ordering::Relaxed).checked_rem(choices.len());
        turn.map(|turn| choices[turn].clone()).ok_or_else(|| Diagnostic::new("no items for cycling given"))
    }

    fn changed(&self, mut call: FunctionCall) -> Result<Value> {
        let current = data::settle(&data::tuple(call.take_positional()))?;
        call.no_arguments()?;
        let previous = self.last_changed.lock().replace(current.clone());
        Ok(previous.map_or(Ok(false), |previous| operators::equal(&previous, &current))?.eq(&false).into())
    }
}

impl Object for LoopObject {
    fn type_name(&self) -> &'static str {
        "LoopContext"
    }

    fn get(&self, key: &Value) -> Result<Option<Value>> {
        let turns = &self.turns;
        let (index, length) = (turns.index.load(Ordering::Relaxed), data::length(&turns.items)?);
        let method = |run: fn(&Turns, FunctionCall) -> Result<Value>| {
            let turns = turns.clone();
            Callable::value(move |call| run(&turns, call))
        };
        Ok(Some(match key.as_str().unwrap_or_default() {
            "index" => (index + 1).into(),
            "index0" => index.into(),
            "revindex" => length.saturating_sub(index).into(),
            "revindex0" => length.saturating_sub(index + 1).into(),
            "first" => (index == 0).into(),
            "last" => (index + 1 >= length).into(),
            "length" => length.into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => index
                .checked_sub(1)
                .and_then(|previous| turns.item(previous))
                .unwrap_or_else(|| data::undefined("there is no previous item")),
            "nextitem" => turns.item(index + 1).unwrap_or_else(|| data::undefined("there is no next item")),
            "cycle" => method(Turns::cycle),
            "changed" => method(Turns::changed),
            _ => return Ok(None),
        }))
    }
}

impl<'a> Renderer<'a> {
    pub fn for_loop(&mut self, each: &Arc<For>, source: &Value, depth: usize, out: &mut Output) -> Result<()> {
        let items = self.loop_items(each, source).map_err(|error| rendering_error(error).at(each.items.place))?;
        let turns = Arc::new(Turns { items, index: AtomicUsize::new(0), last_changed: Mutex::new(None) });
        let recursion = each.recursive.then(|| (each.clone(), self.closure()));
        let state = each
            .uses_loop
            .then(|| (Name::from("loop"), data::object(LoopObject { turns: turns.clone(), depth, recursion })));
        let mut index = 0;
        while let Some(item) = turns.item(index) {
            tracking::spend_turns(1)?;
            turns.index.store(index, Ordering::Relaxed);
            index += 1;
            let flow = self.scoped(self.frame, |this| {
                this.assign(&each.target, item).map_err(|error| error.at(each.items.place))?;
                if let Some((name, state)) = &state {
                    this.set(name, state.clone());
                }
                this.run(&each.body, out)
            })?;
            if flow == Flow::Break {
                break;
            }
        }
        if index == 0 {
            self.scoped(self.frame, |this| this.run(&each.otherwise, out))?;
        }
        Ok(())
    }

    fn loop_items(&mut self, each: &For, source: &Value) -> Result<Value> {
        let Some(condition) = &each.condition else {
            let is_indexed =
                source.type_name() == "range" || data::downcast::<Mutable>(source).is_some() && data::is_list(source);
            return if is_indexed { Ok(source.clone()) } else { data::elements(source).map(Value::List) };
        };
        let mut kept = Vec::new();
        for item in data::elements(source)?.iter() {
            tracking::spend_turns(1)?;
            let holds = self.scoped(self.frame, |this| {
                this.assign(&each.target, item.clone())?;
                this.holds(condition)
            })?;
            if holds {
                kept.push(item.clone());
            }
        }
        Ok(kept.into())
    }

    /// `loop(items)`
    pub fn recurse(&mut self, state: &LoopObject, mut call: FunctionCall<'a>) -> Result<Value> {
        let Some((each, closure)) = &state.recursion else {
            return Err(rendering_error(Diagnostic::new(
                "The loop must have the 'recursive' marker to be called recursively.",
            )));
        };
        let [items] = call.bind(["iterable"])?;
        let _level = tracking::descend()?;
        let mut out = Output::default();
        self.scoped(self.reopen(*closure)?, |this| this.for_loop(each, &items.value(), state.depth + 1, &mut out))?;
        out.join()
    }
}
