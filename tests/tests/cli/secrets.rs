//! `no_log` and `--mask-secrets`.
