//! The many small files of /sys, read with one command where each would take a round trip to the host's shell.

use std::collections::BTreeMap;

use pycompat::fnmatch;
use sdk::prelude::*;

use super::Probe;

/// A folder, and patterns for the paths in it. Only files that are harmless to read may match.
const PATTERNS: [(&str, &str); 4] = [
    ("/sys/block", "* */* */slaves/* */holders/* */*/holders/* */*/size */*/start"),
    ("/sys/block/*/queue", "logical_block_size hw_sector_size scheduler discard_granularity rotational"),
    ("/sys/block/*/device", "vendor model sas_address sas_device_handle serial"),
    ("/sys/devices/virtual/dmi/id", "*"),
];

/// Prints each path and its text, with a NUL before both. It starts no further program.
const SCRIPT: &str = r#"for path in $*; do
    [ -e "$path" ] || continue
    printf '\0%s\0' "$path"
    [ -f "$path" ] && while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; line=; done <"$path"
done 2>&-; :"#;

pub struct Snapshot(BTreeMap<String, String>);

fn patterns() -> impl Iterator<Item = String> {
    PATTERNS.into_iter().flat_map(|(folder, names)| names.split(' ').map(|name| join(folder, name)))
}

/// Whether a path that the snapshot lacks is not there.
pub fn covers(path: &str) -> bool {
    let depth = |path: &str| path.matches('/').count();
    patterns().any(|pattern| depth(&pattern) == depth(path) && fnmatch::matches(path, &pattern))
}

impl Snapshot {
    pub fn take(probe: &Probe) -> Option<Self> {
        let listing = probe.output("sh", &["-c", SCRIPT, "sh", &Vec::from_iter(patterns()).join(" ")])?;
        let mut fields = listing.split('\0').skip(1).map(String::from);
        Some(Self(std::iter::from_fn(|| fields.next().zip(fields.next())).collect()))
    }

    pub fn text(&self, path: &str) -> Option<String> {
        self.0.get(path).cloned()
    }

    pub fn names_in(&self, folder: &str) -> Vec<String> {
        self.0.keys().filter(|path| dirname(path) == folder).map(|path| basename(path).into()).collect()
    }
}
