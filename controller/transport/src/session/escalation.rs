//! `become`: the settings that choose sudo, su or doas, and the words for their refusals.

use base::config::accounts::local_user;
use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};
use protocol::{Escalation, Method};

use super::ConnectionKeywords;
use crate::connection::{HostSettings, Route};

/// `None` if become is off, or would lead to the user who logs in.
pub fn resolve(
    keywords: &ConnectionKeywords,
    route: &dyn Route,
    settings: &HostSettings,
) -> Result<Option<Escalation>> {
    if !settings.first(&[&DEFAULT_BECOME], keywords.escalate)?.flag()? {
        return Ok(None);
    }
    let name = settings.first(&[&DEFAULT_BECOME_METHOD], keywords.become_method.as_deref())?;
    let (method, [user, program, flags, password]) = match name.as_str() {
        "sudo" | "ansible.builtin.sudo" | "ansible.legacy.sudo" => {
            (Method::Sudo, [&SUDO_USER, &SUDO_EXE, &SUDO_FLAGS, &SUDO_PASSWORD])
        }
        "su" | "ansible.builtin.su" | "ansible.legacy.su" => (Method::Su, [&SU_USER, &SU_EXE, &SU_FLAGS, &SU_PASSWORD]),
        "doas" | "community.general.doas" => (Method::Doas, [&DOAS_USER, &DOAS_EXE, &DOAS_FLAGS, &DOAS_PASSWORD]),
        other => {
            let error = name.error(format!("The become plugin '{other}' was not found."));
            return Err(error.suggest(other, ["sudo", "su", "doas"]).hint("errand has sudo, su and doas."));
        }
    };
    let user = settings.first(&[user, &DEFAULT_BECOME_USER], keywords.become_user.as_deref())?.operand()?;
    let user = user.unwrap_or_else(|| "root".into());
    let login = if route.is_local() { local_user().map(|user| user.name.as_str()) } else { route.user() };
    if login == Some(&user) && !settings.config.flag(&BECOME_ALLOW_SAME_USER) {
        return Ok(None);
    }
    let mut words = settings.first(&[program, &DEFAULT_BECOME_EXE], keywords.become_exe.as_deref())?.words()?;
    if words.is_empty() {
        words.extend(program.default.map(str::to_owned));
    }
    words.extend(settings.first(&[flags, &DEFAULT_BECOME_FLAGS], keywords.become_flags.as_deref())?.words()?);
    let (mut prompts, mut folders) = (Vec::new(), Vec::new());
    match method {
        Method::Sudo => folders.extend(settings.get(&SUDO_CHDIR)?.text()?),
        Method::Su => prompts = settings.get(&SU_PROMPTS)?.list()?,
        Method::Doas => prompts = settings.get(&DOAS_PROMPTS)?.list()?,
    }
    let password = settings.first(&[password, &BECOME_PASSWORD], None::<&str>)?;
    if password.as_str().contains(['\n', '\r']) {
        return Err(Diagnostic::new(format!("{} holds a line break, so it cannot be typed.", password.name()))
            .hint("Remove the line break, with the trim filter for example."));
    }
    Ok(Some(Escalation { method, user, words, password: password.secret()?, prompts, folders }))
}

pub fn missing_password(escalation: &Escalation) -> Diagnostic {
    Diagnostic::new(format!("Missing {} password", escalation.method.name()))
        .hint("Pass -K to be asked for it, or set ansible_become_password.")
}

pub fn wrong_password(escalation: &Escalation) -> Diagnostic {
    let name = escalation.method.name();
    let owner = if escalation.method == Method::Su { "the become user" } else { "the user who logs in" };
    Diagnostic::new(format!("Incorrect {name} password"))
        .hint(format!("{name} wants the password of {owner}. Check -K or ansible_become_password."))
}

/// Why the program ended, having said `output`, without running its command.
pub fn refusal(escalation: &Escalation, output: &str, password_sent: bool, lacks_terminal: bool) -> Diagnostic {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.to_lowercase().contains(phrase));
    if password_sent && says(&["authentication fail", "incorrect password", "sorry, try again", "su: sorry"]) {
        return wrong_password(escalation);
    }
    if escalation.password.is_none()
        && says(&["password is required", "authentication required", "authorization required"])
    {
        return missing_password(escalation);
    }
    let name = escalation.method.name();
    let report = Diagnostic::new(format!("Could not become '{}' with {name}: {output}", escalation.user));
    if lacks_terminal {
        return report.hint("This connection has no terminal. Set ansible_user to that user instead.");
    }
    report.hint(format!("Check that the user exists, and that {name} is installed and allows this."))
}
