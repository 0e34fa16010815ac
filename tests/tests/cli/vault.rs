//! `errand vault`.
