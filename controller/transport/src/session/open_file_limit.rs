//! Closes idle connections when there are more hosts than open files to go round.

use std::sync::Arc;

use base::diagnostic::trace;

use super::{HostLink, Sessions, shut_down};

/// More descriptors than a link is likely to hold. Below this, nothing needs counting.
const AMPLE: usize = 64;
/// Standard streams, signals, logs and the like.
const OWN: usize = 16;

impl HostLink {
    fn descriptors(&self) -> usize {
        self.connection.descriptors(self.pools.lock().len())
    }
}

impl Sessions {
    /// Keeps connections within half the limit, and leaves the rest to the tasks in flight.
    pub(super) fn make_room(&self) {
        let budget = base::open_files::limit().saturating_sub(OWN) / 2;
        let mut links = self.links.lock();
        if links.len() * AMPLE <= budget {
            return;
        }
        let mut held: usize = links.values().map(|link| link.descriptors()).sum();
        let mut closing = Vec::new();
        while held > budget {
            // Hosts take turns in a cycle, so the one that has just had its turn is needed last.
            let idle = links.iter().filter(|((host, _), link)| host.is_some() && Arc::strong_count(link) == 1);
            let latest = idle.max_by_key(|(_, link)| *link.last_used.lock()).map(|(key, _)| key.clone());
            let Some(link) = latest.and_then(|key| links.remove(&key)) else { break };
            trace(link.connection.host(), || {
                "CLOSE the idle connection, to stay within the limit on open files".into()
            });
            held = held.saturating_sub(link.descriptors());
            closing.push(link);
        }
        drop(links);
        shut_down(&closing);
    }
}
