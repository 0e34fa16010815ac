//! libFuzzer's entry.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| errand_fuzz::run_chosen(input));
