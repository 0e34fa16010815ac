//! libFuzzer on the target that `FUZZ_TARGET` names.

#![no_main]

use std::sync::LazyLock;

use errand_fuzz::{Target, target};

static CHOSEN: LazyLock<Target> = LazyLock::new(|| {
    target(&std::env::var("FUZZ_TARGET").unwrap_or_default()).expect("FUZZ_TARGET names a folder of fuzz/seeds")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| CHOSEN(input));
