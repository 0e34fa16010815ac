//! A module that lacks a library tells the user to install it on the host, but a lent Python has those of the controller.

use protocol::{HINT_KEY, LentPython};
use sdk::prelude::*;

pub fn advise_on_library(result: &mut JsonMap, offer: &LentPython) {
    let message = result.get("msg").and_then(Json::as_str).filter(|_| result.contains_key("failed"));
    if let Some(hint) = message.and_then(|message| advice(message, offer)) {
        result.insert(HINT_KEY.into(), hint.into());
    }
}

fn advice(message: &str, offer: &LentPython) -> Option<String> {
    let after = |phrase| message.split_once(phrase)?.1.split([')', '\'']).next();
    let (library, import) = (after("Python library ("), after("No module named '"));
    let speaks_of_lack = ["required", "import", "missing", "install"].iter().any(|word| message.contains(word));
    let subject = library.or(import).or(speaks_of_lack.then_some(message))?.to_lowercase();
    let words: Vec<&str> = subject.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').collect();
    let is_named = |name: &&String| words.contains(&&*name.to_lowercase());
    if let Some(name) = offer.withheld.iter().find(is_named) {
        return Some(format!("errand lends no bindings to a host's own system. Install the host's package of {name}."));
    }
    let (start, installer) = ("The host runs a Python that errand has lent.", &offer.installer);
    let install = |what: &str, name: &str| format!("{start} On the controller, install {what}: {installer} {name}");
    // The name of an import may be another project's on PyPI.
    let provider =
        |name: &str| install(&format!("the package that provides {name}, which may have another name"), name);
    match (library, import.and_then(|name| name.split('.').next()), offer.missing.iter().find(is_named)) {
        (Some(library), ..) if !library.contains(' ') => Some(install("it", library)),
        (_, Some("ansible" | "ansible_collections"), _) => None,
        (.., Some(name)) => Some(provider(name)),
        (Some(library), ..) => Some(provider(library.split(' ').next()?)),
        (_, Some(name), _) => {
            Some(format!("{start} It has only what the module imports by name, and {name} is not among that."))
        }
        (None, None, None) => None,
    }
}
