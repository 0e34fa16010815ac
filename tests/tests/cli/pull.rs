//! `errand pull`.
