//! `become`: the settings that choose sudo, su, doas or a plugin, and the words for their refusals.

use std::sync::Arc;

use base::config::Setting;
use base::config::accounts::local_user;
use base::config::settings::connection::*;
use base::diagnostic::{Diagnostic, Result};
use protocol::{Escalation, Method};

use super::keywords::{ConnectionKeywords, FoundBecome, PythonPlugins};
use crate::connection::{HostSettings, PythonBecome, Route};

type Resolved = (Escalation, Option<Arc<dyn PythonBecome>>);

/// A native method, with the settings for its user, program, flags and password.
fn native(name: &str) -> Option<(Method, [&'static Setting; 4])> {
    Some(match name {
        "sudo" | "ansible.builtin.sudo" | "ansible.legacy.sudo" => {
            (Method::Sudo, [&SUDO_USER, &SUDO_EXE, &SUDO_FLAGS, &SUDO_PASSWORD])
        }
        "su" | "ansible.builtin.su" | "ansible.legacy.su" => (Method::Su, [&SU_USER, &SU_EXE, &SU_FLAGS, &SU_PASSWORD]),
        "doas" | "community.general.doas" => (Method::Doas, [&DOAS_USER, &DOAS_EXE, &DOAS_FLAGS, &DOAS_PASSWORD]),
        _ => return None,
    })
}

pub fn is_native_become(name: &str) -> bool {
    native(name).is_some()
}

/// `None` if become is off, or would lead to the user who logs in.
pub fn resolve(
    keywords: &ConnectionKeywords,
    route: &dyn Route,
    settings: &HostSettings,
    plugins: Option<&dyn PythonPlugins>,
) -> Result<Option<Resolved>> {
    if route.properties().needs_core || !settings.first(&[&DEFAULT_BECOME], keywords.escalate)?.flag()? {
        return Ok(None);
    }
    let found = settings.first(&[&DEFAULT_BECOME_METHOD], keywords.become_method.as_deref())?;
    let name = found.as_str();
    let is_login = |user: &str| {
        let login = if route.is_local() { local_user().map(|user| user.name.as_str()) } else { route.user() };
        login == Some(user) && !settings.config.flag(&BECOME_ALLOW_SAME_USER)
    };
    if let Some(plugins) = plugins
        && let Some(FoundBecome { plugin, user, password }) = plugins.become_method(name)?
    {
        refuse_line_break("The become password", password.as_ref().map_or("", |password| password.reveal()))?;
        let (user, words, prompts, folders) = (user.unwrap_or_default(), vec![name.into()], Vec::new(), Vec::new());
        let escalation = Escalation { method: Method::Plugin, user, words, password, prompts, folders, command: None };
        return Ok((!is_login(&escalation.user)).then_some((escalation, Some(plugin))));
    }
    let Some((method, [user, program, flags, password])) = native(name) else {
        let error = found.error(format!("The become plugin '{name}' was not found."));
        let hint =
            "errand has sudo, su and doas. Any other comes from become_plugins/ or from an installed collection.";
        return Err(error.suggest(name, ["sudo", "su", "doas"]).hint(hint));
    };
    let user = settings.first(&[user, &DEFAULT_BECOME_USER], keywords.become_user.as_deref())?.operand()?;
    let user = user.unwrap_or_else(|| "root".into());
    if is_login(&user) {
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
        Method::Plugin => {}
    }
    let password = settings.first(&[password, &BECOME_PASSWORD], None::<&str>)?;
    refuse_line_break(password.name(), password.as_str())?;
    Ok(Some((Escalation { method, user, words, password: password.secret()?, prompts, folders, command: None }, None)))
}

fn refuse_line_break(name: &str, password: &str) -> Result<()> {
    if password.contains(['\n', '\r']) {
        return Err(Diagnostic::new(format!("{name} holds a line break, so it cannot be typed."))
            .hint("Remove the line break, with the trim filter for example."));
    }
    Ok(())
}

pub fn missing_password(escalation: &Escalation) -> Diagnostic {
    Diagnostic::new(format!("Missing {} password", escalation.name()))
        .hint("Pass -K to be asked for it, or set ansible_become_password.")
}

pub fn wrong_password(escalation: &Escalation) -> Diagnostic {
    let name = escalation.name();
    let wish = match escalation.method {
        Method::Su => format!("{name} wants the password of the become user. "),
        Method::Sudo | Method::Doas => format!("{name} wants the password of the user who logs in. "),
        Method::Plugin => String::new(),
    };
    Diagnostic::new(format!("Incorrect {name} password")).hint(format!("{wish}Check -K or ansible_become_password."))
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
    let name = escalation.name();
    let report = Diagnostic::new(format!("Could not become '{}' with {name}: {output}", escalation.user));
    if lacks_terminal {
        return report.hint("This connection has no terminal. Set ansible_user to that user instead.");
    }
    report.hint(format!("Check that the user exists, and that {name} is installed and allows this."))
}
