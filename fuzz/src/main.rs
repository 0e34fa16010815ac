//! libFuzzer's entry. Clippy does not see this file, since its feature rebuilds OpenSSL, so it holds nothing else.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| errand_fuzz::run_chosen(input));
