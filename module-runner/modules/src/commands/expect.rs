use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Local;
use pycompat::json::to_str;
use pycompat::regex::{self, Flags, Regex};
use pycompat::{bytes, shlex};
use sdk::prelude::*;
use sdk::system::{Terminal, TerminalEvent};

use super::command::{format_delta, format_moment};

module! {
    /// Run a program on a terminal and answer its prompts
    ///
    /// There is no shell, as with `command`. The host needs no pexpect. Check mode skips the task.
    name: "expect",
    params: Params,
    run: run,
    pack: Rare,
    features: [],
    returns: {
        /// All that the program printed.
        stdout: str,
        /// Its exit code.
        rc: int,
    },
    examples: "
- name: Set the administrator's password
  expect:
    command: shopctl passwd admin
    responses:
      (?i)password: '{{ admin_password }}'
  no_log: true
",
}

params! {
    Params {
        /// The command line.
        command: String,
        /// Python regular expressions, each with the answer to give when it appears. A list gives its answers in turn.
        responses: JsonMap,
        /// The folder to run it in.
        chdir: Option<Path>,
        /// Do not run if this path exists.
        creates: Option<Path>,
        /// Run only if this path exists.
        removes: Option<Path>,
        /// The seconds to wait for the next prompt or the end. Null waits for ever.
        timeout: Json = 30,
        /// Whether the answers show in the output.
        echo: bool = false,
    }
}

const OUTPUT_LIMIT: usize = 64 << 20;

struct Prompt<'p> {
    pattern: &'p str,
    regex: Arc<Regex>,
    answers: VecDeque<String>,
    repeats: bool,
}

fn run(params: Params, target: &mut Target) -> Result {
    let timeout = match &params.timeout {
        Json::Null => None,
        seconds => {
            Some(Duration::from_secs(to_str(seconds).parse().context("timeout must be a whole number of seconds")?))
        }
    };
    let mut prompts = Vec::new();
    for (pattern, answers) in &params.responses {
        let regex = regex::compile(pattern, Flags { dot_all: true, ..Flags::default() })?;
        let list = answers.as_array().map_or(std::slice::from_ref(answers), Vec::as_slice);
        prompts.push(Prompt {
            pattern,
            regex,
            answers: list.iter().map(to_str).collect(),
            repeats: !answers.is_array(),
        });
    }
    let words = shlex::split(&params.command).map_err(|reason| Failure::new(reason).parameter("command"))?;
    if words.is_empty() {
        return Err(Failure::new("no command given").with(fields! { rc: 256 }));
    }
    if let Some(folder) = &params.chdir {
        target.enter(folder)?;
    }
    let reason_to_skip = match (&params.creates, &params.removes) {
        (Some(path), _) if target.exists(path) => Some(format!("{path} exists")),
        (_, Some(path)) if !target.exists(path) => Some(format!("{path} does not exist")),
        _ => None,
    };
    if let Some(reason) = reason_to_skip {
        return Ok(fields! { cmd: params.command, stdout: format!("skipped, since {reason}"), rc: 0 });
    }

    let (start, mut output) = (Local::now().naive_local(), Vec::new());
    let converse = |target: &Target| {
        let terminal = target.spawn_on_terminal(&Command::new(&words), params.echo).map_err(|cause| {
            failure!("The command was not found or was not executable: {}.", words[0]).hint(cause.message())
        })?;
        converse(terminal, &mut prompts, timeout, &mut output, target)
    };
    let rc = target.apply(step::Custom(converse))?.flatten();
    let end = Local::now().naive_local();
    let result = fields! {
        cmd: params.command,
        stdout: String::from_utf8_lossy(&output).trim_end_matches(['\r', '\n']),
        rc: rc,
        start: format_moment(start),
        end: format_moment(end),
        delta: format_delta(end - start),
    };
    match rc {
        Some(0) => Ok(result),
        Some(_) => Err(Failure::new("non-zero return code").with(result).with_changed()),
        None => Err(Failure::new("command exceeded timeout")
            .hint("It may be waiting at a prompt that `responses` lacks.")
            .with(result)
            .with_changed()),
    }
}

/// Gives the exit code, or `None` if the time ran out.
fn converse(
    mut terminal: Terminal,
    prompts: &mut [Prompt],
    timeout: Option<Duration>,
    output: &mut Vec<u8>,
    target: &Target,
) -> Result<Option<i32>> {
    let (mut answered, mut since) = (0, Instant::now());
    while timeout.is_none_or(|timeout| since.elapsed() < timeout) {
        target.keep_going()?;
        match terminal.listen().context("Could not read from the program")? {
            TerminalEvent::Exit(code) => return Ok(Some(code)),
            TerminalEvent::Silence => continue,
            TerminalEvent::Output(_) if output.len() > OUTPUT_LIMIT => {
                bail!("The program printed more than {} MiB.", OUTPUT_LIMIT >> 20)
            }
            TerminalEvent::Output(chunk) => output.extend(chunk),
        }
        loop {
            let unanswered = bytes::decode(&output[answered..]);
            let mut found = Vec::new();
            for prompt in prompts.iter_mut() {
                let range = prompt.regex.search(&unanswered)?.map(|appearance| appearance.range());
                found.extend(range.filter(|range| range.end > 0).map(|range| (range, prompt)));
            }
            let Some((range, prompt)) = found.into_iter().min_by_key(|(range, _)| range.start) else { break };
            let answer = if prompt.repeats { prompt.answers.front().cloned() } else { prompt.answers.pop_front() };
            let answer = answer.ok_or_else(|| {
                let heard = unanswered[..range.end].replace('\r', "\\r").replace('\n', "\\n");
                failure!("No remaining responses for '{}', output was 'b'{heard}''", prompt.pattern)
            })?;
            terminal
                .answer(&bytes::encode(&format!("{}\n", answer.trim_end_matches('\n'))))
                .context("Could not answer the program")?;
            (answered, since) = (answered + bytes::encode(&unanswered[..range.end]).len(), Instant::now());
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    const QUIZ: &str = "sh -c 'for n in 1 2; do printf Name: > /dev/tty; read a < /dev/tty; echo \"<$a>\"; done'";

    #[test]
    fn prompts_on_the_terminal_are_answered_in_turn() {
        let result = crate::test_host().run("expect", json!({"command": QUIZ, "responses": {"(?i)name:": ["x", 2]}}));
        assert_eq!(result["stdout"], "Name:<x>\r\nName:<2>");
    }

    #[test]
    fn running_out_of_answers_or_time_fails() {
        let host = crate::test_host();
        host.refuses("expect", json!({"command": QUIZ, "responses": {"Name": ["x"]}})).saying("No remaining");
        assert_eq!(
            host.refuses("expect", json!({"command": QUIZ, "responses": {}, "timeout": 1})),
            "command exceeded timeout"
        );
    }
}
