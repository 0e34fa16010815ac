//! Keeps what a become user's Python has compiled, for that user's next runner. No other user gets it, since it is code.

use std::collections::BTreeSet;
use std::sync::Arc;

use protocol::{Escalation, Request};
use sdk::kept::Kept;

/// The payloads of `Bytecode` frames, by user and file.
static KEPT: Kept = Kept::up_to(32 << 20);

pub struct UsersBytecode {
    /// With the flags, since those can name another user.
    user: String,
    /// The files for which this runner has been given what there was.
    given: BTreeSet<String>,
}

impl UsersBytecode {
    pub fn of(escalation: &Escalation) -> Self {
        Self { user: format!("{:?}", (&escalation.user, &escalation.words)), given: BTreeSet::new() }
    }

    pub fn keep(&self, payload: &[u8]) {
        if let Some((sha1, _)) = foreign::bytecode::parse(payload) {
            KEPT.add(&format!("{} {sha1}", self.user), &payload.into());
        }
    }

    pub fn unsent(&mut self, request: &Request) -> Vec<Arc<[u8]>> {
        let Request::Program(module, _) = request else { return Vec::new() };
        let files = module.attachments.iter().filter(|file| self.given.insert(file.sha1.clone()));
        files.filter_map(|file| KEPT.get(&format!("{} {}", self.user, file.sha1))).collect()
    }
}
