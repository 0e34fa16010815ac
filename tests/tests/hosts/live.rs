//! `--live` and the status line.
