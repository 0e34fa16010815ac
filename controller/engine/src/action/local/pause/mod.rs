//! `pause`.

mod keyboard;

use self::keyboard::{Keyboard, Typed};

use std::time::{Duration, Instant};

use base::diagnostic::Diagnostic;

use super::prelude::*;

module! {
    /// Wait for a time, or for an answer
    name: "pause",
    params: Params,
    features: [Check, Local, RunsOnce, Waits, Irreplaceable],
    returns: {},
    examples: "\n- pause: {seconds: 5}\n",
}

params! {
    Params {
        /// The seconds to wait.
        seconds: Option<f64>,
        /// The minutes to wait.
        minutes: Option<f64>,
        /// A question, whose answer is returned as `user_input`.
        prompt: Option<String>,
        /// Whether the answer shows as it is typed.
        echo: bool = true,
    }
    rules [Rule::MutuallyExclusive(&["minutes", "seconds"])]
}

pub static ACTION: Action = Action::whole(&MODULE, ActionKind::Local(run));

fn run(task: &LocalTask) -> Result<Done, Halt> {
    for name in ["minutes", "seconds"] {
        if let Some(given) = task.args.get(name).filter(|given| given.as_str().is_some() && given.to_float().is_none())
        {
            let why = format!("invalid literal for int() with base 10: {}", given.hidden().repr());
            return Err(task.refuse(
                name,
                format!("argument '{name}' is of type str and we were unable to convert to int: {why}"),
            ));
        }
    }
    let Params { seconds, minutes, prompt, echo } = task.params()?;
    let minutes = minutes.map(|minutes| minutes.trunc() * 60.0);
    let now = || chrono::Local::now().format("%Y-%m-%d %H:%M:%S%.6f").to_string();
    let (start, started) = (now(), Instant::now());
    let hidden = if echo { "" } else { " (output is hidden)" };
    let question = |text: &str| format!("[{}]\n{text}{hidden}:", task.title);
    let mut result = Map::new().with("rc", 0).with("stderr", "").with("echo", echo).with("user_input", "");
    let keyboard = Keyboard::open();
    if let Some(wait) = minutes.or(seconds).map(|seconds| (seconds as u64).max(1)) {
        keyboard.iter().for_each(Keyboard::expect_key);
        task.console.say(&format!("Pausing for {wait} seconds{hidden}"));
        if prompt.is_some() {
            task.console.say("(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\r");
        }
        match &keyboard {
            Some(keyboard) => {
                prompt.iter().for_each(|prompt| task.console.say(&question(prompt)));
                wait_unless_interrupted(task, keyboard, Duration::from_secs(wait))?;
            }
            None => sleep(task, Duration::from_secs(wait))?,
        }
    } else if let Some(keyboard) = &keyboard {
        keyboard.expect_line(echo);
        task.console.say(&question(prompt.as_deref().unwrap_or("Press enter to continue, Ctrl+C to interrupt")));
        match await_input(task, keyboard)? {
            Typed::Text(answer) => _ = result.insert("user_input", answer),
            Typed::Interrupt => offer_to_abort(task, keyboard)?,
            Typed::End => {}
        }
    } else {
        result.insert("warnings", Value::from_iter(["Not waiting for response to prompt as stdin is not interactive"]));
    }
    let elapsed = started.elapsed().as_secs_f64();
    let (amount, unit) = if seconds.is_some() { (elapsed, "seconds") } else { (elapsed / 60.0, "minutes") };
    let summary = format!("Paused for {} {unit}", Value::from((amount * 100.0).round() / 100.0));
    Ok(result.with("start", start).with("stop", now()).with("delta", elapsed as i64).with("stdout", summary).into())
}

fn sleep(task: &LocalTask, duration: Duration) -> Result<(), Halt> {
    let left = task.deadline.map_or(duration, |deadline| deadline.saturating_duration_since(Instant::now()));
    match task.console.sleep(duration.min(left)) {
        false => Err(Halt::Interrupted),
        true if left < duration => Err(Halt::TimedOut),
        true => Ok(()),
    }
}

const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

fn await_input(task: &LocalTask, keyboard: &Keyboard) -> Result<Typed, Halt> {
    loop {
        match keyboard.read() {
            Some(typed) => return Ok(typed),
            None => sleep(task, BETWEEN_LOOKS)?,
        }
    }
}

fn wait_unless_interrupted(task: &LocalTask, keyboard: &Keyboard, duration: Duration) -> Result<(), Halt> {
    let started = Instant::now();
    while let Some(left) = duration.checked_sub(started.elapsed()) {
        if let Some(Typed::Interrupt) = keyboard.read() {
            return offer_to_abort(task, keyboard);
        }
        sleep(task, left.min(BETWEEN_LOOKS))?;
    }
    Ok(())
}

fn offer_to_abort(task: &LocalTask, keyboard: &Keyboard) -> Result<(), Halt> {
    keyboard.expect_key();
    task.console.say("Press 'C' to continue the play or 'A' to abort \r");
    loop {
        match await_input(task, keyboard)? {
            Typed::Text(key) if key.starts_with(['c', 'C']) => return Ok(()),
            Typed::Text(key) if !key.starts_with(['a', 'A']) => {}
            _ => return Err(Diagnostic::new("user requested abort!").into()),
        }
    }
}
