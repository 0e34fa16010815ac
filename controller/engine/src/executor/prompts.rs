//! `vars_prompt`.

use std::io::{IsTerminal, Write};

use base::diagnostic::{Diagnostic, Result, secrets, warn};
use base::value::{Map, Text, Value};
use base::vault;
use jinja::Templar;

use crate::playbook::{Play, keywords};

/// A variable that `-e` sets is not asked for.
pub fn ask(play: &Play, templar: &Templar, extra_vars: &[Map]) -> Result<Map> {
    let mut answers = Map::new();
    for prompt in &play.prompts {
        let text = |key| keywords::read::<String>([prompt], key, templar);
        let flag = |key| keywords::read::<bool>([prompt], key, templar);
        let name = text("name")?.unwrap_or_default();
        if extra_vars.iter().any(|vars| vars.contains(&name)) {
            continue;
        }
        let default = text("default")?;
        let typed = if std::io::stdin().is_terminal() {
            let shown =
                default.as_ref().map(|default| format!(" [{}]", secrets::mask_value(default))).unwrap_or_default();
            let question = format!("{}{shown}: ", text("prompt")?.unwrap_or_else(|| name.clone()));
            Some(read_confirmed(&question, flag("private")? != Some(false), flag("confirm")? == Some(true))?)
        } else {
            warn(Diagnostic::new("Not prompting as we are not in interactive mode").hint("Pass the value with -e."));
            None
        };
        let answer = typed.clone().filter(|typed| !typed.is_empty()).or(default).or(typed).unwrap_or("None".into());
        let origin = prompt.key_origin("name");
        let answer = match text("encrypt")? {
            Some(scheme) => hash(&answer, scheme, prompt, templar).map_err(|error| error.at(origin))?,
            None => Text::authored(&answer, None).with_trust(flag("unsafe")? != Some(true)).into(),
        };
        answers.insert(Text::authored(&name, origin), answer);
    }
    Ok(answers)
}

fn hash(password: &str, scheme: String, prompt: &Map, templar: &Templar) -> Result<Value> {
    let option = |name| prompt.get(name).cloned().unwrap_or_default();
    let vars = Map::new().with("password", password).with("scheme", scheme);
    let templar = templar.with_vars(vars.with("salt", option("salt")).with("size", option("salt_size")));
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
