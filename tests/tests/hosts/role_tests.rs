//! `errand test`.
