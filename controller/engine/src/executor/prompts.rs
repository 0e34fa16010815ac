//! `vars_prompt`: asks for a play's variables on the terminal before it starts.

use std::io::{IsTerminal, Write};

use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::{Map, Text, Value};
use base::vault;
use jinja::Templar;

use super::event::Event;
use super::run::Run;
use crate::playbook::Play;
use crate::playbook::keywords::{Keyword, VarsPrompt};

/// A variable that `-e` sets is not asked for, nor is one that has an `earlier` answer from the run that is resumed.
pub fn ask(run: &Run, play: &Play, templar: &Templar, earlier: &Map) -> Result<Map> {
    let mut answers = Map::new();
    for prompt in &play.prompts {
        let name = prompt.name.get(templar)?.unwrap_or_default();
        if run.store.inputs.extra_vars.iter().any(|vars| vars.contains(&name)) {
            continue;
        }
        if let Some((name, answer)) = earlier.iter().find(|(known, _)| known.as_str() == Some(&name)) {
            answers.insert(name.clone(), answer.clone());
            continue;
        }
        // The run that follows the check asks.
        if run.resumption().is_check {
            continue;
        }
        let default = prompt.default.get(templar)?;
        let text = prompt.prompt.get(templar)?.unwrap_or_else(|| name.clone());
        let is_private = prompt.private.get(templar)? != Some(false);
        let confirms = prompt.confirm.get(templar)? == Some(true);
        let (scheme, is_unsafe) = (prompt.encrypt.get(templar)?, prompt.r#unsafe.get(templar)? == Some(true));
        let keywords = Map::new().with("name", &name).with("private", is_private).with("prompt", &text);
        let keywords = keywords.with("encrypt", scheme.as_ref()).with("confirm", confirms);
        let keywords = keywords
            .with("salt_size", prompt.salt_size.written().cloned())
            .with("salt", prompt.salt.written().cloned());
        run.emit(Event::Prompting(&keywords.with("default", default.as_ref()).with("unsafe", is_unsafe)));
        let typed = if std::io::stdin().is_terminal() {
            let shown =
                default.as_ref().map(|default| format!(" [{}]", secrets::mask_value(default))).unwrap_or_default();
            Some(read_confirmed(&format!("{text}{shown}: "), is_private, confirms)?)
        } else {
            warn(Diagnostic::new("Not prompting as we are not in interactive mode").hint("Pass the value with -e."));
            None
        };
        let answer = typed.clone().filter(|typed| !typed.is_empty()).or(default).or(typed).unwrap_or("None".into());
        let origin = prompt.name.origin();
        let answer = match scheme {
            Some(scheme) => hash(&answer, scheme, prompt, templar).map_err(|error| error.at(origin))?,
            None => Text::authored(&answer, None).with_trust(!is_unsafe).into(),
        };
        // The mark on its name keeps a private answer from whatever lists variables.
        answers.insert(Text::authored(&name, origin).with_vault_mark(is_private), answer);
    }
    Ok(answers)
}

fn hash(password: &str, scheme: String, prompt: &VarsPrompt, templar: &Templar) -> Result<Value> {
    let option = |keyword: &Keyword<Value>| keyword.written().cloned().unwrap_or_default();
    let vars = Map::new().with("password", password).with("scheme", scheme);
    let templar = templar.with_vars(vars.with("salt", option(&prompt.salt)).with("size", option(&prompt.salt_size)));
    templar.expression(&Text::authored("password | password_hash(scheme, salt=salt, salt_size=size)", None))
}

/// A question that went into a pipe would be seen by nobody, and would spoil a JSON document.
fn prompt_stream() -> Box<dyn Write> {
    if std::io::stdout().is_terminal() { Box::new(std::io::stdout()) } else { Box::new(std::io::stderr()) }
}

fn read_confirmed(question: &str, private: bool, confirm: bool) -> Result<String> {
    let read = |question: &str| {
        if private {
            return vault::ask(question);
        }
        write!(prompt_stream(), "{question}")?;
        std::io::stdout().flush()?;
        std::io::stdin().lines().next().transpose()?.ok_or_else(|| Diagnostic::new("No answer was entered."))
    };
    loop {
        let answer = read(question)?;
        if !confirm || read(&format!("confirm {question}"))? == answer {
            return Ok(answer);
        }
        writeln!(prompt_stream(), "***** VALUES ENTERED DO NOT MATCH ****")?;
    }
}
