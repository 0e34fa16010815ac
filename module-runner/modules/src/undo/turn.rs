//! What is known during one user's turn at taking steps back, and its report.

use std::io;

use protocol::undo::{Force, Item, Pretended, Privacy, Progress, Replay};
use pycompat::bytes;
use sdk::System;
use sdk::prelude::*;
use sdk::system::{Native, NoPeer, Process};
use sdk::target::digest::Algorithm;
use sdk::undo::format::{Reading, State};
use sdk::undo::{plain_process, read_state, store};

use super::record::{Record, RecordedStep};

pub const CHANGED: &str = "it has changed since the run";
pub const CUT_OFF: &str = "the run was cut off while changing it";

/// Why something was not taken back.
#[derive(Debug)]
pub struct Obstacle(pub String);

pub type Attempt<T = ()> = std::result::Result<T, Obstacle>;

impl From<io::Error> for Obstacle {
    fn from(error: io::Error) -> Self {
        Self(sdk::describe_io_error(&error))
    }
}

impl From<&str> for Obstacle {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}

pub struct Turn<'r> {
    pub record: &'r Record,
    pub order: Replay,
    pub progress: Progress,
}

pub fn key(name: &str) -> String {
    Algorithm::Sha1.of(name.as_bytes())
}

pub fn state_name(state: &State) -> String {
    format!("{} {}", state.name, state.probe.join(" "))
}

impl Turn<'_> {
    pub fn is_left(&self, name: &str) -> bool {
        !self.order.left.is_empty() && self.order.left.contains(&key(name))
    }

    /// Older changes to it are then left too.
    pub fn leave(&mut self, name: &str) {
        self.order.left.insert(key(name));
    }

    pub fn pretended(&self, name: &str) -> Option<&Json> {
        self.order.check.then(|| self.order.pretended.get(&key(name)).map(|it| &it.state)).flatten()
    }

    pub fn pretend(&mut self, name: &str, state: Json, is_private: bool) {
        let pretended = Pretended { state, private_to: is_private.then(store::own_uid) };
        self.progress.pretended.insert(key(name), pretended.clone());
        self.order.pretended.insert(key(name), pretended);
    }

    pub fn done(&self, step: &RecordedStep, part: &str) {
        if !self.order.check {
            self.record.marks.done(step.id, part);
        }
    }

    /// Whether to go ahead with something that is not known to be as the step left it.
    pub fn insists(&self, step: &RecordedStep) -> bool {
        match self.order.force {
            Force::Never => false,
            Force::ForAccess => step.after.is_none(),
            Force::Always => true,
        }
    }

    /// The state as it is now. A preview takes it to be as the step left it, once it has passed a newer step.
    pub fn present(&mut self, step: &RecordedStep, index: usize) -> io::Result<Reading> {
        let state = &step.step.states[index];
        let name = state_name(state);
        let after = step.after.as_ref().and_then(|after| after.get(index)).filter(|_| self.pretended(&name).is_some());
        let present = after.cloned().map_or_else(|| read_state(state), Ok);
        if self.order.check {
            self.pretend(&name, Json::Null, false);
        }
        present
    }

    /// Runs a program, unless this is a preview.
    pub fn run(&self, argv: &[impl AsRef<str>], input: &str) -> Attempt {
        if self.order.check { Ok(()) } else { output(argv, input).map(drop) }
    }

    /// `verb` is all that is told of a task that hides its arguments.
    pub fn report(&mut self, step: &RecordedStep, verb: &str, subject: &str, obstacle: Option<Obstacle>) {
        let is_hidden = step.step.privacy == Privacy::NoNames;
        let what = match is_hidden {
            true => format!("{verb} something hidden, for the task '{}'", step.step.task),
            false => format!("{verb} {}", bytes::displayable(subject)),
        };
        let hide = |reason: String| match is_hidden && reason != CHANGED && reason != CUT_OFF {
            true => "the reason is hidden too".into(),
            false => reason,
        };
        let item = Item { what, obstacle: obstacle.map(|it| hide(it.0)), diff: None };
        if !self.progress.items.iter().rev().take(4).any(|it| (&it.what, &it.obstacle) == (&item.what, &item.obstacle))
        {
            self.progress.items.push(item);
        }
    }
}

/// What a program prints, if it succeeds.
pub fn output(argv: &[impl AsRef<str>], input: &str) -> Attempt<String> {
    let (argv, input) = (Vec::from_iter(argv.iter().map(|word| word.as_ref().to_owned())), bytes::encode(input));
    let mut process = Process { stdin: Some(&input), ..plain_process(&argv) };
    process.environment.push(("DEBIAN_FRONTEND".into(), "noninteractive".into()));
    let program = argv.first().map_or("", |program| basename(program));
    let failed =
        |why: &str| Obstacle(format!("{program} failed: {}", why.split_whitespace().collect::<Vec<_>>().join(" ")));
    let exit = Native.run(&process, &NoPeer).map_err(|error| failed(&sdk::describe_io_error(&error)))?;
    match exit.code {
        0 => Ok(bytes::decode_owned(exit.stdout)),
        _ => Err(failed(&String::from_utf8_lossy(if exit.stderr.is_empty() { &exit.stdout } else { &exit.stderr }))),
    }
}
