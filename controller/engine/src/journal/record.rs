//! What a run writes into its journal. The order of the fields and the numbers of the variants are the format.

use std::sync::Arc;

use base::value::{Map, Value};

use super::encoding::{Decoder, Encoder, Stored, stored_fields};
use super::signature::{Kind, Signature};
use crate::action::local::CustomStats;
use crate::inventory::Name;
use crate::playbook::{Iterations, Task, TaskInstance};
use crate::vars::VarUpdate;

/// A play's path.
pub type PlayName = Arc<str>;

pub enum Record {
    /// A text that reports must hide, and which part of it if not all.
    Secret(Vec<u8>, Option<(usize, usize)>),
    /// A play begins, with these answers to its `vars_prompt`.
    Play(PlayName, Map),
    Batch(PlayName, Vec<Name>),
    Task(PlayName, TaskRecord),
    /// `clear_host_errors` has dealt with the host's failure.
    Cleared(Name),
    Host((PlayName, Name), HostRecord),
    /// What is done on the host from here on goes back, unless `Confirmed` follows in the same run.
    Guarded(Name),
    Confirmed(Name),
    /// The host's record is for `errand undo`, so a guard's confirmation must leave it.
    Undoable(Name),
}

pub enum HostRecord {
    Item(ItemRecord),
    /// These requests are about to leave.
    Sent(Vec<SentRequest>),
    /// The requests with these numbers have a result in the journal, or have not run.
    Settled(Vec<u64>),
    /// The host goes back to the task at this position.
    Rewound(usize),
    /// The host has come to the end of the play.
    Done,
    /// A loop begins whose items are computed.
    List(ListRecord),
}

pub struct TaskRecord {
    pub task: RecordedTask,
    /// The one that ran it, and then those for which it ran under `run_once`.
    pub hosts: Vec<Position>,
    pub is_shared: bool,
    pub outcome: Outcome,
}

pub struct Position {
    pub host: Name,
    pub iterations: Iterations,
    /// How many tasks the host had come past in this play.
    pub index: usize,
    /// Whether this task or an earlier one has failed with no `rescue` ahead, or lost the host.
    pub is_stopped: bool,
}

pub struct ItemRecord {
    pub task: RecordedTask,
    /// The task after it, which would take its place if it were removed.
    pub follower: Option<RecordedTask>,
    pub iterations: Iterations,
    pub is_stopped: bool,
    pub item: Value,
    pub outcome: Outcome,
    /// The item's place in its loop.
    pub index: Option<usize>,
}

#[derive(Clone)]
pub struct ListRecord {
    pub task: RecordedTask,
    pub iterations: Iterations,
    /// A digest of the loop as it is written, and of the variables that it names.
    pub source: u64,
    pub items: Value,
}

/// What a converging task, or an item of one, has asked of its host.
#[derive(Clone, Copy, PartialEq)]
pub struct Input {
    /// Of its rendered arguments, and of the files that it sends.
    pub digest: u64,
    /// A digest of its `dest` or `path`.
    pub target: Option<u64>,
}

#[derive(Clone)]
pub struct SentRequest {
    pub number: u64,
    /// The number of the first request that it was sent with.
    pub batch: u64,
    pub task: RecordedTask,
    /// As reports show it.
    pub title: Arc<str>,
    pub item: Option<Value>,
    /// The item's place in its loop.
    pub index: Option<usize>,
}

/// The part of a result that later tasks depend on.
#[derive(Clone, Default)]
pub struct Outcome {
    pub fields: Map,
    pub var_updates: Vec<(Option<Name>, VarUpdate)>,
    pub stats: Vec<CustomStats>,
    pub notifications: Vec<Value>,
    pub inclusions: Vec<RecordedInclusion>,
    pub is_summary: bool,
    pub ignored: bool,
    pub no_log: bool,
    /// It has no result at all: a `meta` task whose condition was false, or a no under `--step`.
    pub is_passed_over: bool,
    pub inputs: Vec<Input>,
}

#[derive(Clone)]
pub struct RecordedInclusion {
    /// The loop's variables.
    pub item: Map,
    pub index: Option<usize>,
    pub label: Option<String>,
}

/// A run notes the task itself, and leaves the signature to whoever writes the record out.
#[derive(Clone)]
pub enum RecordedTask {
    Loaded(Arc<Task>),
    Read(Arc<Signature>),
}

impl Outcome {
    pub fn passed_over() -> Self {
        Self { is_passed_over: true, ..Self::default() }
    }

    /// Another host's failure has sent this one to a `rescue`, under `any_errors_fatal`.
    pub fn dragged_along() -> Self {
        Self { fields: Map::new().with("failed", true), ..Self::passed_over() }
    }

    pub fn is_dragged_along(&self) -> bool {
        self.is_passed_over && self.went_wrong()
    }

    pub fn has_run(&self) -> bool {
        !self.is_passed_over && !self.fields.flag("skipped")
    }

    pub fn has_changed(&self) -> bool {
        self.fields.flag("changed")
    }

    /// Whether it took its host out of the ordinary course of the play.
    pub fn went_wrong(&self) -> bool {
        !self.ignored && (self.fields.flag("failed") || self.fields.flag("unreachable"))
    }
}

impl RecordedTask {
    pub fn signature(&self) -> Arc<Signature> {
        match self {
            Self::Loaded(task) => Signature::of(task).into(),
            Self::Read(signature) => signature.clone(),
        }
    }
}

stored_fields!(TaskRecord { task, hosts, is_shared, outcome });
stored_fields!(Position { host, iterations, index, is_stopped });
stored_fields!(ItemRecord { task, follower, iterations, is_stopped, item, outcome } added { index });
stored_fields!(ListRecord { task, iterations, source, items });
stored_fields!(Input { digest, target });
stored_fields!(SentRequest { number, batch, task, title, item } added { index });
stored_fields!(Outcome {
    fields,
    var_updates,
    stats,
    notifications,
    inclusions,
    is_summary,
    ignored,
    no_log,
    is_passed_over
} added { inputs });
stored_fields!(RecordedInclusion { item, index, label });
stored_fields!(CustomStats { data, per_host, aggregate });
stored_fields!(Signature { path, title, is_named, is_handler, action, digest, always_fails } added { kind });

/// Stores an enum as its variant's number, and then that variant's values.
macro_rules! stored_variants {
    ($name:ident { $($number:literal => $variant:ident $(($($value:ident),*))?),* }) => {
        impl Stored for $name {
            fn put(&self, out: &mut Encoder) {
                match self {$(
                    Self::$variant $(($($value),*))? => {
                        out.bytes.push($number);
                        $($($value.put(out);)*)?
                    }
                )*}
            }

            fn take(input: &mut Decoder) -> Option<Self> {
                match u8::take(input)? {
                    $($number => {
                        $($(let $value = Stored::take(input)?;)*)?
                        Some(Self::$variant $(($($value),*))?)
                    })*
                    _ => None,
                }
            }
        }
    };
}

stored_variants!(Record {
    0 => Secret(text, part),
    1 => Play(play, answers),
    2 => Batch(play, hosts),
    3 => Task(play, task),
    4 => Cleared(host),
    5 => Host(place, record),
    6 => Guarded(host),
    7 => Confirmed(host),
    8 => Undoable(host)
});
stored_variants!(HostRecord {
    0 => Item(item),
    1 => Sent(all),
    2 => Settled(numbers),
    3 => Rewound(index),
    4 => Done,
    5 => List(list)
});
stored_variants!(Kind { 0 => Acts, 1 => Converges, 2 => Reads, 3 => Local });
stored_variants!(VarUpdate { 0 => Facts(vars), 1 => Included(vars), 2 => Set(vars) });

impl Stored for Iterations {
    fn put(&self, out: &mut Encoder) {
        self.indexes().to_vec().put(out);
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        Some(Vec::take(input)?.into_iter().fold(Self::default(), |outer, index| outer.enter(index)))
    }
}

/// A task is written in full the first time, and after that as its number. Zero says that a new one follows.
impl Stored for RecordedTask {
    fn put(&self, out: &mut Encoder) {
        if let Self::Loaded(task) = self {
            let next = out.tasks.len() + 1;
            let number = *out.tasks.entry(TaskInstance::of(task)).or_insert(next);
            if number < next {
                return number.put(out);
            }
        }
        0usize.put(out);
        matches!(self, Self::Loaded(_)).put(out);
        match self {
            Self::Loaded(task) => out.new_tasks.push((out.bytes.len(), task.clone())),
            Self::Read(signature) => signature.put(out),
        }
    }

    fn take(input: &mut Decoder) -> Option<Self> {
        if let Some(index) = usize::take(input)?.checked_sub(1) {
            return input.tasks.get(index).cloned().map(Self::Read);
        }
        let (is_numbered, signature) = (bool::take(input)?, Arc::new(Signature::take(input)?));
        input.tasks.extend(is_numbered.then(|| signature.clone()));
        Some(Self::Read(signature))
    }
}
