//! Bodies that the controller has sent, so that it need not send them again. In memory, they leave nothing to clean up.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, PoisonError};

pub struct Kept {
    limit: usize,
    contents: Mutex<Contents>,
}

struct Contents {
    by_checksum: BTreeMap<String, Arc<[u8]>>,
    oldest_first: VecDeque<String>,
    bytes: usize,
}

impl Kept {
    pub const fn up_to(limit: usize) -> Self {
        Self {
            limit,
            contents: Mutex::new(Contents { by_checksum: BTreeMap::new(), oldest_first: VecDeque::new(), bytes: 0 }),
        }
    }

    pub fn get(&self, checksum: &str) -> Option<Arc<[u8]>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner).by_checksum.get(checksum).cloned()
    }

    /// The body must have been checked against the checksum. It replaces one that was kept under that.
    pub fn add(&self, checksum: &str, body: &Arc<[u8]>) {
        let mut contents = self.contents.lock().unwrap_or_else(PoisonError::into_inner);
        contents.bytes += body.len();
        match contents.by_checksum.insert(checksum.into(), body.clone()) {
            Some(replaced) => contents.bytes -= replaced.len(),
            None => contents.oldest_first.push_back(checksum.into()),
        }
        while contents.bytes > self.limit
            && let Some(oldest) = contents.oldest_first.pop_front()
        {
            contents.bytes -= contents.by_checksum.remove(&oldest).map_or(0, |body| body.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_make_room() {
        let kept = Kept::up_to(4);
        ["a", "b", "b", "c"].iter().for_each(|checksum| kept.add(checksum, &[0; 2].into()));
        assert_eq!(["a", "b", "c"].map(|checksum| kept.get(checksum).is_some()), [false, true, true]);
    }
}
