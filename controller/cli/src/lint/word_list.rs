//! Lists of names that are written as one string, with spaces between.

pub(super) fn is_listed(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|listed| listed == name)
}
