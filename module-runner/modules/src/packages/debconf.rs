use pycompat::json::{to_str, type_name};
use sdk::prelude::*;

use crate::shared::debian::answers::{self, PASSWORDS};
use crate::shared::debian::status::stanzas;

module! {
    /// Answer a Debian package's question in advance, or read its answers
    ///
    /// Only debconf's database changes: the package is not configured again. A password shows in the result, so give
    /// such a task `no_log`.
    name: "debconf",
    params: Params,
    run: run,
    pack: Packages,
    features: [Check, Diff, OverShell, LookAhead],
    returns: {
        /// The new answer after a change, and otherwise all of the package's answers.
        current: dict,
        /// What was there before a change.
        previous: dict,
    },
    examples: "
- name: Choose how mail is delivered
  debconf:
    name: postfix
    question: postfix/main_mailer_type
    vtype: select
    value: Local only
",
}

choices! {
    Type {
        Boolean = "boolean", Error = "error", Multiselect = "multiselect", Note = "note", Password = "password",
        Seen = "seen", Select = "select", String = "string", Text = "text", Title = "title",
    }
}

params! {
    Params {
        /// The package.
        name["pkg"]: String,
        /// The question. Without it, the answers are only read.
        question["selection", "setting"]: Option<String>,
        /// The question's type. `seen` sets whether it counts as asked, and not its answer.
        vtype: Option<Type>,
        /// The answer, on one line. For `multiselect` it may be a list.
        value["answer"]: Option<Json>,
        /// Do not mark the question as asked.
        unseen: bool = false,
    }
    rules [Rule::RequiredTogether(&["question", "vtype", "value"])]
}

fn run(params: Params, target: &mut Target) -> Result {
    require_word("name", &params.name)?;
    let known = answers::of(target, &params.name)?;
    let mut answers: JsonMap = known.iter().map(|it| (it.question.clone(), it.value.as_str().into())).collect();
    let unchanged = fields! { msg: "", current: answers };
    let Some(question) = params.question.as_deref() else { return Ok(unchanged) };
    let (Some(kind), Some(value)) = (params.vtype, &params.value) else {
        bail!("when supplying a question you must supply a valid vtype and value");
    };
    require_word("question", question)?;
    let wanted = answer_text(kind, value)?;
    let is_there = answers.get(question).and_then(Json::as_str).is_some_and(|present| match kind {
        Type::Seen => known.iter().any(|it| it.question == question && it.is_seen).to_string() == wanted,
        Type::Password => {
            let passwords = target.peek(PASSWORDS).unwrap_or_default();
            stanzas(&passwords).any(|entry| entry.get("Name") == question && entry.get("Value") == wanted.trim())
        }
        Type::Boolean => present.to_lowercase() == wanted,
        Type::Multiselect if value.is_array() => sorted_choices(present) == sorted_choices(&wanted),
        _ => present == wanted.trim(),
    });
    if is_there {
        return Ok(unchanged);
    }

    let set = Command::new([target.require_program("debconf-set-selections")?]).arg_if(params.unseen, "-u");
    let output = target.apply(&set.stdin(format!("{} {question} {kind} {wanted}\n", params.name)))?.checked()?;
    // Ansible gives all of the other answers too when the question is new.
    if answers.contains_key(question) {
        answers.retain(|known, _| known == question);
    }
    answers.entry(question).or_insert("".into());
    let (current, mut after) = (JsonMap::from_iter([(question.into(), wanted.into())]), answers.clone());
    after.extend(current.clone());
    let diff = if target.diff_mode() {
        fields! { before: answers, after: after }
    } else {
        JsonMap::new()
    };
    Ok(fields! { msg: output.stderr, current: current, previous: answers, diff: diff })
}

/// The tools would take anything else for an option, a comment or the next field.
fn require_word(option: &str, word: &str) -> Result<()> {
    if word.is_empty() || word.starts_with(['-', '#']) || word.contains(char::is_whitespace) {
        return Err(failure!("'{word}' is not a valid {option} for debconf.").parameter(option));
    }
    Ok(())
}

fn answer_text(kind: Type, value: &Json) -> Result<String> {
    let refusal = |why: &str| Err(failure!("Invalid value provided for '{kind}': {why}").parameter("value"));
    let text = match (kind, value) {
        (Type::Multiselect, Json::Array(choices)) => match choices.iter().position(|choice| !choice.is_string()) {
            Some(index) => {
                let kind = type_name(&choices[index]);
                return refusal(&format!("sequence item {index}: expected str instance, {kind} found"));
            }
            None => choices.iter().map(to_str).collect::<Vec<_>>().join(", "),
        },
        (_, Json::Array(_) | Json::Object(_)) => return refusal("only multiselect takes a list, and none a mapping"),
        (Type::Boolean | Type::Seen, _) => to_str(value).to_lowercase(),
        _ => to_str(value),
    };
    let line = text.trim_end_matches('\n');
    if line.contains(['\n', '\r']) || line.ends_with('\\') {
        return refusal("debconf-set-selections cannot take a line break, or a backslash at the end");
    }
    Ok(line.into())
}

fn sorted_choices(answer: &str) -> Vec<String> {
    let mut choices: Vec<_> = answer.split(',').map(|choice| choice.trim().to_owned()).collect();
    choices.sort();
    choices
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_one_line() {
        assert_eq!(answer_text(Type::Multiselect, &json!(["b", "1"])).unwrap(), "b, 1");
        assert_eq!(answer_text(Type::Boolean, &json!(true)).unwrap(), "true");
        assert!(
            answer_text(Type::String, &json!("a\nother other/question string b"))
                .err()
                .unwrap()
                .message()
                .contains("line")
        );
        for word in ["--listowners", "a b", ""] {
            assert_eq!(
                require_word("name", word).unwrap_err().message(),
                format!("'{word}' is not a valid name for debconf.")
            );
        }
    }
}
