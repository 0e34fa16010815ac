//! `--step`, `--slice` and `--fail-on-change`.
