//! libFuzzer on the target that `FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use errand_fuzz::{TARGETS, Target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    let chosen = std::env::var("FUZZ_TARGET").unwrap_or_default();
    TARGETS.into_iter().find(|(name, _)| *name == chosen).expect("FUZZ_TARGET names a folder of fuzz/seeds").1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
