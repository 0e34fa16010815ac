//! `errand galaxy`.
