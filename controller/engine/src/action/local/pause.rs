//! `pause`.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use base::diagnostic::{Context, Diagnostic};
use transport::connection::meter::{self, Phase};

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
    let Params { seconds, minutes, prompt, echo } = task.params()?;
    let minutes = minutes.map(|minutes| minutes.trunc() * 60.0);
    let now = || chrono::Local::now().format("%Y-%m-%d %H:%M:%S%.6f").to_string();
    let (start, started) = (now(), Instant::now());
    let hidden = if echo { "" } else { " (output is hidden)" };
    let question = |text: &str| format!("[{}]\n{text}{hidden}:", task.title);
    let mut result = Map::new().with("rc", 0).with("stderr", "").with("echo", echo).with("user_input", "");
    if let Some(wait) = minutes.or(seconds).map(|seconds| (seconds as u64).max(1)) {
        task.console.say(&format!("Pausing for {wait} seconds{hidden}"));
        if prompt.is_some() {
            task.console.say("(ctrl+C then 'C' = continue early, ctrl+C then 'A' = abort)\r");
        }
        if let Some(prompt) = prompt.as_deref()
            && std::io::stdin().is_terminal()
        {
            task.console.say(&question(prompt));
        }
        sleep(task, Duration::from_secs(wait))?;
    } else if std::io::stdin().is_terminal() {
        task.console.say(&question(prompt.as_deref().unwrap_or("Press enter to continue, Ctrl+C to interrupt")));
        result.insert("user_input", meter::span(Phase::Wait, || read_answer(task, echo))?);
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

/// Reads on a thread of its own, since a blocked read would not notice Ctrl-C.
fn read_answer(task: &LocalTask, echo: bool) -> Result<String, Halt> {
    let reader = std::thread::spawn(move || match echo {
        true => std::io::stdin().lines().next().unwrap_or(Ok(String::new())),
        false => rpassword::read_password(),
    });
    while !reader.is_finished() {
        sleep(task, Duration::from_millis(20))?;
    }
    let answer = reader.join().map_err(|_| Diagnostic::new("The terminal could not be read."))?;
    Ok(answer.context(|| "Unable to read the answer")?)
}
