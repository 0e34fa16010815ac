//! The answers that debconf has for a package.

use std::collections::HashMap;

use pycompat::bytes;
use sdk::prelude::*;

use super::status::{Stanza, raw_stanzas, stanzas};

/// debconf-show hides what is in here.
pub const PASSWORDS: &str = "/var/cache/debconf/passwords.dat";
const QUESTIONS: &str = "/var/cache/debconf/config.dat";
const TEMPLATES: &str = "/var/cache/debconf/templates.dat";

pub struct Answer {
    pub question: String,
    pub value: String,
    pub is_seen: bool,
}

pub fn of(target: &Target, package: &str) -> Result<Vec<Answer>> {
    let show = Command::new([&target.require_program("debconf-show")?, package]).untranslated();
    if let Some(answers) = from_files(target, package) {
        return Ok(answers);
    }
    let answer = |line: &str| {
        let (label, value) = line.split_once(':')?;
        let question = label.trim_start_matches('*').trim().into();
        Some(Answer { question, value: value.trim().into(), is_seen: label.starts_with('*') })
    };
    Ok(target.query(&show)?.checked()?.stdout.lines().filter_map(answer).collect())
}

/// Spares starting Perl, where the database is in the usual three files and the answers are plain.
fn from_files(target: &Target, package: &str) -> Option<Vec<Answer>> {
    if !target.is_native() || !has_usual_database(target) {
        return None;
    }
    let text = [target.peek(QUESTIONS)?, target.peek(PASSWORDS)?].join("\n\n");
    let own: Vec<_> = stanzas(&text).filter(|it| it.get("Owners").split(", ").any(|owner| owner == package)).collect();
    let file = if own.is_empty() { Vec::new() } else { target.try_read(TEMPLATES).ok()? };
    let named = |stanza| Some((<[u8]>::strip_prefix(stanza, b"Name: ")?.split(|byte| *byte == b'\n').next()?, stanza));
    let templates: HashMap<&[u8], &[u8]> = raw_stanzas(&file).filter_map(named).collect();
    let answer = |question: &Stanza| {
        let template = bytes::decode(templates.get(question.get("Template").as_bytes())?);
        let value = match Stanza(&template) {
            template if template.get("Type") == "password" => "(password omitted)",
            template => question.field("Value").unwrap_or(template.get("Default")),
        };
        let is_seen = question.get("Flags").split(", ").any(|flag| flag == "seen");
        // A backslash starts an escape, and a default may have translations.
        let is_plain = !value.contains(['\\', '\n']) && !template.contains("\nDefault-");
        is_plain.then(|| Answer { question: question.get("Name").into(), value: value.into(), is_seen })
    };
    own.iter().map(answer).collect()
}

fn has_usual_database(target: &Target) -> bool {
    let settings = target.peek("/etc/debconf.conf").unwrap_or_default();
    let values = |field| Vec::from_iter(settings.lines().filter_map(|line| Some(line.strip_prefix(field)?.trim())));
    let homes = target.user_by_id(target.login().uid).map(|user| user.home).into_iter();
    values("Filename:") == [QUESTIONS, PASSWORDS, TEMPLATES]
        && values("Driver:") == ["File", "File", "Stack", "File"]
        && values("Name:") == ["config", "passwords", "configdb", "templatedb"]
        && ["Config:", "Templates:", "Stack:"].map(values).concat() == ["configdb", "templatedb", "config, passwords"]
        && !target.environment().any(|(name, _)| name.starts_with("DEBCONF_") || name == "DPKG_ROOT")
        && !homes.chain(target.env("HOME").map(String::from)).any(|home| target.exists(&join(&home, ".debconfrc")))
}
