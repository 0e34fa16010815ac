//! One host's place in the journal during one play, and the requests that it has out.

use std::sync::Arc;

use base::value::Value;
use indexmap::IndexMap;
use protocol::{Recall, Recalled, Receipt};

use super::state::Resumption;
use crate::inventory::Name;
use crate::journal::{Entry, HostRecord, Journal, PlayName, Position, Progress, Record, SentRequest, Token};
use crate::playbook::Iterations;

pub struct HostJournal {
    journal: Option<Arc<Journal>>,
    /// `None` if the run neither records nor resumes.
    token: Option<Token>,
    keeps_outcomes: bool,
    pub play: PlayName,
    host: Name,
    /// What earlier runs have done. All but `passed` is taken out as it is used.
    pub earlier: Progress,
    /// How many tasks it has come past.
    pub index: usize,
    /// Whether it may only be replayed.
    pub is_held_back: bool,
    /// Whether it is in a loop of which an earlier run has finished a part.
    pub has_finished_items: bool,
    /// Whether it runs a task again that it has come past. It stays set if that does not succeed.
    pub is_repeating: bool,
    /// The variables that replayed tasks have registered, each with its task's title.
    pub old_values: IndexMap<String, String>,
    pub current: Current,
    /// This run's requests that the journal has as sent, and not as settled.
    outstanding: Vec<SentRequest>,
    /// Those that are to be recorded as settled, along with the next result.
    settled: Vec<u64>,
    /// What all its receipts have in common.
    receipt: Option<Receipt>,
}

/// The task, or item of a loop, whose turn it is.
#[derive(Default)]
pub struct Current {
    pub item: Option<Value>,
    pub index: Option<usize>,
    /// Set once the journal has it as sent.
    pub number: Option<u64>,
    /// How many requests it has made.
    pub steps: u32,
    pub was_sent_ahead: bool,
    /// Whether it was an earlier run that sent it.
    pub is_in_doubt: bool,
    pub recalled: Option<Recalled>,
}

impl HostJournal {
    pub fn new(resumption: &Resumption, play: &PlayName, host: &Name, is_held_back: bool) -> Self {
        let earlier = resumption.history().and_then(|history| history.plays.get(play)?.hosts.get(host));
        Self {
            journal: resumption.journal.clone(),
            token: resumption.journal.as_ref().map(|it| it.token).or(resumption.past.as_ref().map(|it| it.token)),
            keeps_outcomes: resumption.keeps_outcomes,
            play: play.clone(),
            host: host.clone(),
            earlier: earlier.cloned().unwrap_or_default(),
            index: 0,
            is_held_back,
            has_finished_items: false,
            is_repeating: false,
            old_values: IndexMap::new(),
            current: Current::default(),
            outstanding: Vec::new(),
            settled: Vec::new(),
            receipt: None,
        }
    }

    /// The tasks that are still to be replayed.
    pub fn ahead(&self) -> &[Entry] {
        self.earlier.passed.get(self.index..).unwrap_or_default()
    }

    /// Whether an earlier run has taken it further than this one has come.
    pub fn is_behind(&self) -> bool {
        self.earlier.is_done || !self.ahead().is_empty()
    }

    /// Whether it has tasks of this play left, and this run is to do them.
    pub fn may_run(&self) -> bool {
        !self.earlier.is_done && !self.is_held_back
    }

    /// Whether one of the coming tasks may have run already, so that none may be sent before its turn.
    pub fn forbids_look_ahead(&self) -> bool {
        self.is_behind() || self.has_finished_items || !self.earlier.after_stop.is_empty() || self.has_begun_next_task()
    }

    /// Whether an earlier run has begun the task that it goes on from.
    pub fn has_begun_next_task(&self) -> bool {
        !self.earlier.in_doubt.is_empty() || self.earlier.unfinished.iter().any(|task| !task.items.is_empty())
    }

    /// Moves past a task that was not replayed.
    pub fn advance(&mut self, iterations: Iterations, is_stopped: bool) -> Position {
        self.index += 1;
        Position { host: self.host.clone(), iterations, index: self.index - 1, is_stopped }
    }

    /// Has it go on from the task at `index` of those that it has come past.
    pub fn rewind(&mut self, index: usize) {
        self.earlier.rewind(index);
        self.note(Some(self.own(HostRecord::Rewound(index))));
    }

    pub fn own(&self, record: HostRecord) -> Record {
        Record::Host((self.play.clone(), self.host.clone()), record)
    }

    /// A result reaches the disk together with the end of the doubt about its request.
    pub fn note(&mut self, record: Option<Record>) {
        let settled = (!self.settled.is_empty()).then(|| HostRecord::Settled(std::mem::take(&mut self.settled)));
        if let Some(journal) = &self.journal {
            journal.note(record.into_iter().chain(settled.map(|settled| self.own(settled))));
        }
    }

    /// Returns when the journal on the disk has these as sent.
    pub fn announce(&mut self, requests: Vec<SentRequest>) {
        if !requests.is_empty() {
            self.outstanding.extend(requests.iter().cloned());
            self.note(Some(self.own(HostRecord::Sent(requests))));
            self.journal.iter().for_each(|journal| journal.write());
        }
    }

    pub fn settle(&mut self, numbers: impl IntoIterator<Item = u64>) {
        for number in numbers {
            if let Some(index) = self.outstanding.iter().position(|request| request.number == number) {
                self.outstanding.remove(index);
            }
            self.earlier.in_doubt.retain(|request| request.number != number);
            self.settled.push(number);
        }
    }

    /// For a result that has come and will not be recorded.
    pub fn keep_in_doubt(&mut self) {
        self.settled.clear();
    }

    /// The requests without a result, those of earlier runs first.
    pub fn in_doubt(&self) -> impl Iterator<Item = &SentRequest> {
        self.earlier.in_doubt.iter().chain(&self.outstanding)
    }

    /// For a host that goes on, whatever became of them.
    pub fn settle_all(&mut self) {
        self.settle(Vec::from_iter(self.in_doubt().map(|request| request.number)));
    }

    /// For the next request of the task whose turn it is, which must have been announced.
    pub fn current_receipt(&mut self, is_watched: bool) -> Option<Receipt> {
        let recall = if self.journal.is_some() { Recall::Collect } else { Recall::Preview };
        let recall = self.current.is_in_doubt.then_some(recall);
        let (number, step) = (self.current.number?, self.current.steps);
        self.current.steps += 1;
        let has_others_in_doubt = self.in_doubt().any(|request| request.number != number);
        Some(Receipt { step, recall, has_others_in_doubt, ..self.receipt(number, is_watched)? })
    }

    pub fn receipt(&mut self, number: u64, is_watched: bool) -> Option<Receipt> {
        let token = self.token?;
        let common = self.receipt.get_or_insert_with(|| Receipt {
            key: hex::encode(&token.derive(&format!("host {}", self.host))[..16]),
            journal: u32::from_le_bytes(std::array::from_fn(|index| token.derive("runners")[index])),
            run: self.journal.as_ref().map_or(0, |journal| journal.run_number),
            may_stay: self.keeps_outcomes,
            ..Receipt::default()
        });
        Some(Receipt { number, is_watched, ..common.clone() })
    }
}
