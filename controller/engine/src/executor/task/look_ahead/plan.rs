//! The requests that a rehearsal has found, and how many of them are sure to get their turn.
//!
//! The host may be the controller, or share its disk. A request could then write a file that another task reads on the
//! controller, which would see it too early or too late. So the plan also counts how many are sure on such a host.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::paths;
use protocol::{Assumption, ModuleRequest};
use sdk::Feature;
use transport::session::{BatchCall, BatchCalls, Call, Endpoint};

use super::expected::Questions;
use crate::executor::prefetch::Turn;
use crate::playbook::declares;

/// No more requests are added once their files are this large together.
const MAX_BYTES: u64 = 4 << 20;

pub struct Plan {
    turns: Vec<Turn>,
    calls: Vec<BatchCall>,
    pub questions: Arc<Questions>,
    /// Whether no other host is at work, so that later tasks can be sure.
    pub is_alone: bool,
    /// `None` as long as all are.
    sure: Option<usize>,
    sure_if_shared: Option<usize>,
    bytes: u64,
    /// The paths on the controller that the tasks depend on: as they were named, and with links resolved.
    named_reads: HashSet<PathBuf>,
    reads: Vec<PathBuf>,
    /// `/` stands for a request that could write anywhere.
    writes: Vec<PathBuf>,
}

impl Plan {
    pub fn new(is_alone: bool) -> Self {
        Self {
            turns: Vec::new(),
            calls: Vec::new(),
            questions: Arc::default(),
            is_alone,
            sure: None,
            sure_if_shared: None,
            bytes: 0,
            named_reads: HashSet::new(),
            reads: Vec::new(),
            writes: Vec::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.calls.len()
    }

    pub fn is_heavy(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn is_sure(&self) -> bool {
        self.sure.is_none()
    }

    /// Something may now go otherwise than the rehearsal shows, so all further requests are only observed.
    pub fn doubt(&mut self) {
        self.sure.get_or_insert(self.len());
    }

    /// Whether a request that is carried out before all others goes the same way. Trying to become another user for a
    /// task that is then skipped would show in the host's log, or count as a wrong password.
    pub fn has_reached_user_of(&self, endpoint: &Endpoint) -> bool {
        let sure = &self.calls[..self.sure.unwrap_or(self.len())];
        endpoint.becomes().is_none() || sure.iter().any(|call| call.endpoint.shares_runner_with(endpoint))
    }

    pub fn add(&mut self, turn: Turn, call: Call<'static>, endpoint: &Endpoint, is_conditional: bool) {
        let needed_from = self.len();
        for (requests, that) in self.questions.take_assumptions() {
            for earlier in self.calls[requests].iter_mut().filter(|it| it.assumptions.iter().all(|it| it.that != that))
            {
                earlier.assumptions.push(Assumption { that, needed_from });
            }
        }
        if self.is_sure() {
            self.note_write(&call.request);
            self.bytes += call.request.attachments.iter().map(|attachment| attachment.size).sum::<u64>();
        }
        self.turns.push(turn);
        self.calls.push(BatchCall { call, endpoint: endpoint.clone(), assumptions: Vec::new(), is_conditional });
    }

    pub fn note_reads(&mut self, named: Vec<PathBuf>) {
        for path in named {
            if self.is_sure() && self.sure_if_shared.is_none() && self.named_reads.insert(path.clone()) {
                let real = paths::real(&path);
                if self.writes.iter().any(|written| overlap(written, &real) || overlap(written, &path)) {
                    self.sure_if_shared = Some(self.len());
                }
                self.reads.push(real);
            }
        }
    }

    fn note_write(&mut self, request: &ModuleRequest) {
        if sdk::module_only_reads(request) || self.sure_if_shared.is_some() {
            return;
        }
        let named = ["dest", "path"].iter().find_map(|key| request.args.get(*key)?.as_str());
        let is_plain = |path: &&str| path.starts_with('/') && !path.contains('$');
        let named = named.filter(is_plain).filter(|_| declares(&request.module, Feature::EditsOnePath));
        let named = Path::new(named.unwrap_or("/"));
        // It may replace a link, or write through it.
        let written = [paths::real(named), named.into()];
        if self.reads.iter().chain(&self.named_reads).any(|read| written.iter().any(|path| overlap(path, read))) {
            self.sure_if_shared = Some(self.len().max(1));
        }
        self.writes.extend(written);
    }

    pub fn to_observe(&self) -> (Vec<Turn>, BatchCalls) {
        let copy = |it: &BatchCall| BatchCall {
            call: it.call.duplicate(),
            endpoint: it.endpoint.clone(),
            assumptions: Vec::new(),
            is_conditional: it.is_conditional,
        };
        (self.turns.clone(), BatchCalls { calls: self.calls.iter().map(copy).collect(), ..BatchCalls::default() })
    }

    pub fn into_batch(self) -> (Vec<Turn>, BatchCalls) {
        let sure = self.sure.unwrap_or(self.len());
        let sure_if_shared = self.sure_if_shared.map_or(sure, |count| count.min(sure));
        let controller_files = if sure_if_shared < sure { self.telling_files() } else { Vec::new() };
        let Self { turns, calls, is_alone, .. } = self;
        (turns, BatchCalls { calls, sure, sure_if_shared, controller_files, observes_after_effects: is_alone })
    }

    /// A host that has none of these does not see the controller's files: of each path that was read, the nearest part
    /// that exists.
    fn telling_files(&self) -> Vec<String> {
        let existing = self.reads.iter().filter_map(|path| path.ancestors().find(|part| part.exists()));
        let mut folders = HashSet::new();
        let mut files: Vec<&Path> = existing.filter(|path| path.is_dir() || folders.insert(path.parent())).collect();
        // A folder such as /root is on every host, so a file in it tells more.
        let all = files.clone();
        files.retain(|folder| !all.iter().any(|other| other != folder && other.starts_with(folder)));
        files.sort();
        files.dedup();
        files.iter().map(|path| path.to_string_lossy().into_owned()).collect()
    }
}

fn overlap(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
