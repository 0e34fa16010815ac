//! `errand config`, and where settings come from.
