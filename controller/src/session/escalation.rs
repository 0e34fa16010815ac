//! Becoming another user: the command line of sudo, su or doas, and how to read its answers.

use module_runner::python::shlex::quote;

use super::Keywords;
use crate::config::accounts::local_user;
use crate::config::settings::connection::*;
use crate::connection::{HostSettings, Route, Secret};
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Method {
    Sudo,
    Su,
    Doas,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Escalation {
    method: Method,
    pub user: String,
    /// The program, then its flags.
    words: Vec<String>,
    pub password: Option<Secret>,
    /// Password prompts, for programs that do not let us choose one.
    prompts: Vec<String>,
}

impl Escalation {
    /// `None` if become is off, or would lead to the user who logs in.
    pub fn resolve(keywords: &Keywords, route: &Route, settings: &HostSettings) -> Result<Option<Self>> {
        if !settings.first(&[&DEFAULT_BECOME], keywords.escalate)?.flag()? {
            return Ok(None);
        }
        let name = settings.first(&[&DEFAULT_BECOME_METHOD], keywords.become_method.as_deref())?;
        let (method, [user, program, flags, password]) = match name.as_str() {
            "sudo" | "ansible.builtin.sudo" | "ansible.legacy.sudo" => {
                (Method::Sudo, [&SUDO_USER, &SUDO_EXE, &SUDO_FLAGS, &SUDO_PASSWORD])
            }
            "su" | "ansible.builtin.su" | "ansible.legacy.su" => {
                (Method::Su, [&SU_USER, &SU_EXE, &SU_FLAGS, &SU_PASSWORD])
            }
            "doas" | "community.general.doas" => (Method::Doas, [&DOAS_USER, &DOAS_EXE, &DOAS_FLAGS, &DOAS_PASSWORD]),
            other => {
                let error = name.error(format!("The become plugin '{other}' was not found."));
                return Err(error.suggest(other, ["sudo", "su", "doas"]).hint("errand has sudo, su and doas."));
            }
        };
        let user = settings.first(&[user, &DEFAULT_BECOME_USER], keywords.become_user.as_deref())?.operand()?;
        let user = user.unwrap_or_else(|| "root".into());
        let login = if *route == Route::Local { local_user().map(|user| user.name.as_str()) } else { route.user() };
        if login == Some(&user) && !settings.config.flag(&BECOME_ALLOW_SAME_USER) {
            return Ok(None);
        }
        let mut words = settings.first(&[program, &DEFAULT_BECOME_EXE], keywords.become_exe.as_deref())?.words()?;
        if words.is_empty() {
            words.extend(program.default.map(str::to_owned));
        }
        words.extend(settings.first(&[flags, &DEFAULT_BECOME_FLAGS], keywords.become_flags.as_deref())?.words()?);
        let mut prompts = Vec::new();
        match method {
            Method::Sudo => words.extend(settings.get(&SUDO_CHDIR)?.text()?.map(|path| format!("--chdir={path}"))),
            Method::Su => prompts = settings.get(&SU_PROMPTS)?.list()?,
            Method::Doas => prompts = settings.get(&DOAS_PROMPTS)?.list()?,
        }
        let password = settings.first(&[password, &BECOME_PASSWORD], None::<&str>)?;
        if password.as_str().contains(['\n', '\r']) {
            return Err(Diagnostic::new(format!("{} holds a line break, so it cannot be typed.", password.name()))
                .hint("Remove the line break, with the trim filter for example."));
        }
        Ok(Some(Self { method, user, words, password: password.secret()?, prompts }))
    }

    pub fn name(&self) -> &'static str {
        match self.method {
            Method::Sudo => "sudo",
            Method::Su => "su",
            Method::Doas => "doas",
        }
    }

    /// Whether the password can only be typed at a terminal.
    pub fn wants_terminal(&self) -> bool {
        self.method != Method::Sudo && self.password.is_some()
    }

    /// The command line that runs `command`, itself a command line, as the user. sudo will ask with `prompt`.
    pub fn wrap(&self, command: &str, prompt: &str) -> String {
        let mut words = self.words.clone();
        let user = self.user.as_str();
        let added = match (self.method, &self.password) {
            (Method::Sudo, Some(_)) => {
                words = words.iter().filter_map(|word| allow_prompting(word)).collect();
                vec!["-k", "-S", "-p", prompt, "-u", user]
            }
            (Method::Sudo, None) => vec!["-S", "-p", prompt, "-u", user],
            (Method::Su, _) => vec![user, "-c", command],
            (Method::Doas, Some(_)) => vec!["-u", user],
            (Method::Doas, None) => vec!["-n", "-u", user],
        };
        let mut line: Vec<String> =
            words.iter().map(String::as_str).chain(added).map(|word| quote(word).into()).collect();
        line.extend((self.method != Method::Su).then(|| command.into()));
        line.join(" ")
    }

    /// Whether `output`, all that one descriptor has said since the last answer, ends by asking for the password.
    pub fn asks(&self, output: &str, prompt: &str) -> bool {
        let last_line = output.rsplit('\n').next().unwrap_or_default().trim_end();
        // su translates its prompt, but in every language it is an unfinished line that ends in a colon.
        // su's own errors start as one too, when they are written in pieces.
        let is_question = last_line.ends_with([':', '：']) && !last_line.ends_with(&format!("{}:", self.name()));
        let chooses_prompt = self.method == Method::Sudo && !self.words.iter().any(|word| word == "su");
        output.contains(prompt)
            || (!chooses_prompt && is_question)
            || self.prompts.iter().any(|prompt| last_line.contains(prompt.as_str()))
    }

    pub fn missing_password(&self) -> Diagnostic {
        Diagnostic::new(format!("Missing {} password", self.name()))
            .hint("Pass -K to be asked for it, or set ansible_become_password.")
    }

    pub fn wrong_password(&self) -> Diagnostic {
        let owner = if self.method == Method::Su { "the become user" } else { "the user who logs in" };
        Diagnostic::new(format!("Incorrect {} password", self.name()))
            .hint(format!("{} wants the password of {owner}. Check -K or ansible_become_password.", self.name()))
    }

    /// Why the program ended, having said `output`, without running its command.
    pub fn refusal(&self, output: &str, password_sent: bool, lacks_terminal: bool) -> Diagnostic {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.to_lowercase().contains(phrase));
        if password_sent && says(&["authentication fail", "incorrect password", "sorry, try again", "su: sorry"]) {
            return self.wrong_password();
        }
        if self.password.is_none()
            && says(&["password is required", "authentication required", "authorization required"])
        {
            return self.missing_password();
        }
        let output = match &self.password {
            Some(password) if password_sent => output.replace(password.reveal(), "********"),
            _ => output.into(),
        };
        let report = Diagnostic::new(format!("Could not become '{}' with {}: {output}", self.user, self.name()));
        if lacks_terminal {
            return report.hint("This connection has no terminal. Set ansible_user to that user instead.");
        }
        report.hint(format!("Check that the user exists, and that {} is installed and allows this.", self.name()))
    }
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
        Escalation { method, user: "a b".into(), words, password, prompts: Vec::new() }
    }

    #[test]
    fn sudo_may_ask_only_when_there_is_a_password() {
        let line = |password| escalation(Method::Sudo, "sudo -Hn -n -gnobody", password).wrap("id", "P");
        assert_eq!(line(None), "sudo -Hn -n -gnobody -S -p P -u 'a b' id");
        assert_eq!(line(Some("secret")), "sudo -H -gnobody -k -S -p P -u 'a b' id");
    }

    #[test]
    fn a_prompt_of_su_is_recognised_in_any_language() {
        let su = escalation(Method::Su, "su", Some("secret"));
        for prompt in ["Password: ", "Welcome\nMot de passe : ", "密码：", "Пароль:"] {
            assert!(su.asks(prompt, "P1"), "{prompt}");
        }
        for other in ["", "Last login:\n", "su: ", "su: Authentication failure\n"] {
            assert!(!su.asks(other, "P1"), "{other}");
        }
    }

    #[test]
    fn an_echoed_password_is_not_repeated() {
        let refusal = escalation(Method::Su, "su", Some("secret")).refusal("secret\nno shell", true, false);
        assert!(!refusal.to_string().contains("secret"));
    }
}
