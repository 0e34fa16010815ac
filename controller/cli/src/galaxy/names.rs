//! What may be the name of a collection.

pub fn is_collection_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(|c: char| !c.is_ascii_digit()) && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    name.split_once('.').is_some_and(|(namespace, name)| is_word(namespace) && is_word(name))
}

/// Where an installed role has its version.
pub const ROLE_RECORD: &str = "meta/.galaxy_install_info";

pub fn invalid_collection_name(name: &str) -> base::diagnostic::Diagnostic {
    let message = format!("Invalid collection name '{name}', name must be in the format <namespace>.<collection>.");
    base::diagnostic::Diagnostic::new(message).hint("Both parts have only letters, digits and _, as in acme.tools.")
}
