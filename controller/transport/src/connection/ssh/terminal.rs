//! Questions for the person at the terminal: one at a time, and each only once.

use std::fs::File;
use std::io::{IsTerminal, Read, Write};

use parking_lot::{Mutex, MutexGuard};
use rustix::event::{PollFd, PollFlags};

use crate::connection::wait::poll;
use crate::connection::{Result, Secret, Stop, TICK};

static ANSWERS: Mutex<Vec<(String, Secret)>> = Mutex::new(Vec::new());

/// Whether there may be somebody to ask.
pub fn is_attended() -> bool {
    std::io::stdin().is_terminal()
}

/// False where there is nobody to ask.
pub fn confirm(question: &str, stop: &Stop) -> Result<bool> {
    let answer = once(question, true, stop, |mut terminal| {
        _ = terminal.write_all(printable(question).as_bytes());
        while poll(&[PollFd::new(&terminal, PollFlags::IN)], TICK).iter().all(PollFlags::is_empty) {
            stop.check()?;
        }
        let mut line = [0; 256];
        let length = terminal.read(&mut line).unwrap_or(0);
        Ok(String::from_utf8_lossy(&line[..length]).trim().to_lowercase())
    })?;
    Ok(answer.is_some_and(|answer| matches!(answer.reveal(), "yes" | "y")))
}

/// Asks without echo. With `reuse`, an earlier answer to the same question will do.
pub fn ask_secret(question: &str, reuse: bool, stop: &Stop) -> Result<Option<Secret>> {
    once(question, reuse, stop, |_| Ok(rpassword::prompt_password(printable(question)).unwrap_or_default()))
}

fn once(question: &str, reuse: bool, stop: &Stop, ask: impl FnOnce(File) -> Result<String>) -> Result<Option<Secret>> {
    let terminal = is_attended().then(|| File::options().read(true).write(true).open("/dev/tty"));
    let Some(Ok(terminal)) = terminal else { return Ok(None) };
    let mut answers = take_turn(stop)?;
    if let Some((_, answer)) = answers.iter().rfind(|(asked, _)| reuse && asked == question) {
        return Ok(Some(answer.clone()));
    }
    let _hold = base::diagnostic::status_line::hold();
    let answer = Secret::from(ask(terminal)?);
    answers.push((question.into(), answer.clone()));
    Ok(Some(answer))
}

fn take_turn(stop: &Stop) -> Result<MutexGuard<'static, Vec<(String, Secret)>>> {
    loop {
        stop.check()?;
        if let Some(answers) = ANSWERS.try_lock_for(TICK) {
            return Ok(answers);
        }
    }
}

/// Makes a question safe to print, since a server words some of them.
fn printable(text: &str) -> String {
    text.replace(|character: char| character.is_control() && character != '\n', "")
}
