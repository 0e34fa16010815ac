//! The size of the stacks that templates and includes recurse on.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

const SMALLEST: usize = 16 << 20;
const LARGEST: usize = 256 << 20;

/// What `ulimit -d` or `-v` allows. A stack counts in full against both, though a page costs nothing until it is used.
static MEMORY_LIMIT: LazyLock<usize> = LazyLock::new(|| {
    let limits = [Resource::Data, Resource::As].into_iter().filter_map(|resource| getrlimit(resource).current);
    limits.min().and_then(|bytes| bytes.try_into().ok()).unwrap_or(usize::MAX)
});

/// For a thread that runs tasks.
pub fn size() -> usize {
    (*MEMORY_LIMIT / 64).clamp(SMALLEST, LARGEST)
}

/// For the thread that also loads the playbooks, whose imports may nest deeply.
pub fn size_for_loading() -> usize {
    (4 * size()).min(LARGEST)
}

/// How many threads leave most of the memory for their work.
pub fn affordable_threads() -> usize {
    (*MEMORY_LIMIT / 8 / size()).max(1)
}
