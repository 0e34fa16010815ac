//! What sops decrypts is as secret as what comes out of the vault, although ansible-core gives it no mark.

use base::value::Value;

/// A vars plugin and a lookup, a filter, and a project's own copy of the first two. The action `load_vars` needs no
/// entry, since it tells ansible-core's loader that its text is secret.
const DECRYPTING: [&str; 3] = ["community.sops.sops", "community.sops.decrypt", "ansible.legacy.sops"];

/// What the plugin of this full name has returned, marked and remembered as a secret if it is one that decrypts.
pub fn conceal_decrypted(full_name: &str, value: Value) -> Value {
    if !DECRYPTING.contains(&full_name) {
        return value;
    }
    jinja::note_secret();
    value.remember_as_secret();
    value.map_text(&|text| text.clone().with_vault_mark(true))
}
