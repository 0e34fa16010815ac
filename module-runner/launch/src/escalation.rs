//! The command lines of sudo, su and doas, and how password prompts look.

use protocol::{Escalation, Method};
use pycompat::shlex::quote;

/// The command line that runs `command`, itself a command line, as the user. sudo will ask with `prompt`.
pub fn wrap(escalation: &Escalation, command: &str, prompt: &str) -> String {
    let mut words = escalation.words.clone();
    let user = escalation.user.as_str();
    let added = match (escalation.method, &escalation.password) {
        (Method::Sudo, Some(_)) => {
            words = words.iter().filter_map(|word| allow_prompting(word)).collect();
            vec!["-k", "-S", "-p", prompt, "-u", user]
        }
        (Method::Sudo, None) => vec!["-S", "-p", prompt, "-u", user],
        (Method::Su, _) => vec![user, "-c", command],
        (Method::Doas, Some(_)) => vec!["-u", user],
        (Method::Doas, None) => vec!["-n", "-u", user],
        // Without its command, a plugin must not leave the task to the user who logs in.
        (Method::Plugin, _) => return "false".into(),
    };
    let mut line: Vec<String> = words.iter().map(String::as_str).chain(added).map(|word| quote(word).into()).collect();
    if escalation.method != Method::Su {
        line.push(command.into());
    }
    line.join(" ")
}

/// Whether `output` ends as the prompt does of a program that does not let us choose one.
pub fn seems_to_ask(escalation: &Escalation, output: &str) -> bool {
    let last_line = last_line(output);
    // su translates its prompt, but in every language it is an unfinished line that ends in a colon.
    // su's own errors start as one too, when they are written in pieces.
    let is_question = last_line.ends_with([':', '：']) && !last_line.ends_with(&format!("{}:", escalation.name()));
    let chooses_prompt = escalation.method == Method::Sudo && !escalation.words.iter().any(|word| word == "su");
    (!chooses_prompt && is_question) || escalation.prompts.iter().any(|prompt| last_line.contains(prompt.as_str()))
}

/// Whether `output` holds one of a plugin's prompts. Without a password to type, a finished line is only a banner.
pub fn shows_prompt(escalation: &Escalation, output: &str, is_unfinished: bool) -> bool {
    let is_prompt = |line: &str| escalation.prompts.iter().any(|prompt| line.trim().starts_with(prompt.as_str()));
    if escalation.password.is_some() {
        output.lines().any(is_prompt)
    } else {
        is_unfinished && is_prompt(last_line(output))
    }
}

pub fn last_line(output: &str) -> &str {
    output.rsplit('\n').next().unwrap_or_default().trim()
}

/// A word of sudo's flags without `-n`, which would keep it from asking.
fn allow_prompting(word: &str) -> Option<String> {
    let is_switches = |letters: &str| letters.chars().all(|letter| "ABbEHikNnPSs".contains(letter));
    match word.strip_prefix('-') {
        Some("n" | "-non-interactive") => None,
        Some(letters) if is_switches(letters) => Some(word.replace('n', "")),
        _ => Some(word.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn escalation(method: Method, words: &str, password: Option<&str>) -> Escalation {
        let words = words.split(' ').map(str::to_owned).collect();
        let password = password.map(|text| text.to_owned().into());
        Escalation {
            method,
            user: "a b".into(),
            words,
            password,
            prompts: Vec::new(),
            folders: Vec::new(),
            command: None,
        }
    }

    #[test]
    fn sudo_may_ask_only_when_there_is_a_password() {
        let line = |password| wrap(&escalation(Method::Sudo, "sudo -Hn -n -gnobody", password), "id", "P");
        assert_eq!(line(None), "sudo -Hn -n -gnobody -S -p P -u 'a b' id");
        assert_eq!(line(Some("secret")), "sudo -H -gnobody -k -S -p P -u 'a b' id");
    }

    #[test]
    fn a_prompt_of_su_is_recognised_in_any_language() {
        let su = escalation(Method::Su, "su", Some("secret"));
        for prompt in ["Password: ", "Welcome\nMot de passe : ", "密码：", "Пароль:"] {
            assert!(seems_to_ask(&su, prompt), "{prompt}");
        }
        for other in ["", "Last login:\n", "su: ", "su: Authentication failure\n"] {
            assert!(!seems_to_ask(&su, other), "{other}");
        }
    }
}
