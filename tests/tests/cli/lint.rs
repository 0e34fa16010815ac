//! `errand lint`.
