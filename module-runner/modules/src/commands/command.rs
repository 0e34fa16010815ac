use chrono::{Local, NaiveDateTime, TimeDelta, Timelike};
use pycompat::{bytes, shlex};
use sdk::prelude::*;

module! {
    /// Run a program, without a shell
    ///
    /// The command line is split into words as a shell would split it, but pipes, redirections and wildcards have no
    /// meaning; `shell` has those.
    ///
    /// A command that runs always counts as a change. Check mode skips it, unless `creates` or `removes` tells
    /// whether it would run.
    name: "command",
    params: Params,
    run: run,
    features: [PartialCheck, FreeForm, OverShell, LogsAsCommand, ShowsOutput, LookAheadIfGuarded],
    returns: {
        /// The words of the command.
        cmd: list,
        /// Its exit code, or the negated number of the signal that ended it.
        rc: int,
        /// Its standard output.
        stdout: str,
        /// Its standard error.
        stderr: str,
        /// Its standard output, line by line.
        stdout_lines: list,
        /// Its standard error, line by line.
        stderr_lines: list,
        /// When it started.
        start: str,
        /// When it ended.
        end: str,
        /// How long it took.
        delta: str,
        /// Why it did not run, or that it failed.
        msg: str,
    },
    examples: "
- name: Build the index once
  command: indexer --all /srv/books
  args:
    creates: /srv/books/.index

- name: Pass words that need no quoting
  command:
    argv: [logger, --tag, deploy, \"it's done\"]
",
}

params! {
    Params {
        /// Whether `$NAME` and `~` in the words are expanded. A name that is not set stays as written.
        expand_argument_vars: bool = true,
        /// Not used: it gives a warning. `shell` can choose its interpreter.
        executable: Option<String>,
        /// Set by `shell`.
        _uses_shell: bool = false,
    }
    include { common: Common }
}

params! {
    Common {
        /// The command line, written straight after the module's name.
        _raw_params: Option<String>,
        /// The command line.
        cmd: Option<String>,
        /// The program and its arguments, one word each.
        argv: Option<Vec<String>>,
        /// The folder to run it in.
        chdir: Option<Path>,
        /// Do not run if anything matches this path or wildcard pattern.
        creates: Option<Path>,
        /// Run only if something matches this path or wildcard pattern.
        removes: Option<Path>,
        /// Its standard input.
        stdin: Option<String>,
        /// Whether a newline is added to `stdin`.
        stdin_add_newline: bool = true,
        /// Whether newlines at the end of the output are dropped.
        strip_empty_ends: bool = true,
    }
    rules [
        Rule::MutuallyExclusive(&["_raw_params", "cmd", "argv"]),
        Rule::RequiredOneOf(&["_raw_params", "cmd", "argv"]),
    ]
}

impl Common {
    fn line(&self) -> Option<&str> {
        self._raw_params.as_deref().or(self.cmd.as_deref()).filter(|line| !line.trim().is_empty())
    }

    fn words(&self) -> Result<Vec<String>> {
        let words = match self.line() {
            Some(line) => shlex::split(line).map_err(|reason| {
                Failure::new(reason).hint("Check the quotes in the command line, or give its words in `argv`.")
            })?,
            None => self.argv.clone().unwrap_or_default(),
        };
        let failure = match self.argv {
            _ if !words.is_empty() => return Ok(words),
            Some(_) => Failure::new("Error executing command.").with(fields! { cmd: "", stdout: "", stderr: "" }),
            None => Failure::new("Argument 'args' to run_command must be list or string").with(fields! { cmd: () }),
        };
        Err(failure.with(fields! { rc: 257 }).hint("No command was given."))
    }
}

fn run(params: Params, target: &mut Target) -> Result {
    if params._uses_shell {
        return run_in_shell(params.common, params.executable.as_deref(), target);
    }
    if let Some(executable) = params.executable.filter(|executable| !executable.is_empty()) {
        target.warn(format!(
            "As of Ansible 2.4, the parameter 'executable' is no longer supported with the 'command' module. \
             Not using '{executable}'."
        ));
    }
    let words = params.common.words()?;
    let expand = |word: &String| if params.expand_argument_vars { target.expand(word) } else { word.clone() };
    let command = Command::new(words.iter().map(expand));
    run_guarded(params.common, command, words.into(), target)
}

pub fn run_in_shell(params: Common, executable: Option<&str>, target: &mut Target) -> Result {
    let (line, shown) = match params.line() {
        Some(line) => (line.to_owned(), line.into()),
        None => params.words().map(|words| (shlex::join(&words), words.into()))?,
    };
    let shell = executable.filter(|executable| !executable.is_empty()).unwrap_or("/bin/sh");
    run_guarded(params, Command::new([shell, "-c", &line]), shown, target)
}

fn run_guarded(params: Common, mut command: Command, shown: Json, target: &mut Target) -> Result {
    let mut result = fields! { cmd: shown, stdout: "", stderr: "", start: (), end: (), delta: () };
    let given = |path: Option<Path>| path.filter(|path| !path.is_empty());
    if let Some(folder) = given(params.chdir) {
        target.enter(&folder).map_err(|cause| {
            let failure = Failure::new("Unable to change directory before execution.");
            failure.hint(cause.message()).parameter("chdir").with(result.clone())
        })?;
    }

    let (creates, removes) = (given(params.creates), given(params.removes));
    let reason_to_skip = match (&creates, &removes) {
        (Some(path), _) if !target.glob(path).is_empty() => Some((path, "exists")),
        (_, Some(path)) if target.glob(path).is_empty() => Some((path, "does not exist")),
        _ => None,
    };
    if let Some((path, state)) = reason_to_skip {
        let verb = if target.check_mode() { "Would" } else { "Did" };
        let (msg, stdout) =
            (format!("{verb} not run command since '{path}' {state}"), format!("skipped, since {path} {state}"));
        result.extend(fields! { rc: 0, msg: msg, stdout: stdout });
        return Ok(result);
    }

    if let Some(input) = params.stdin.filter(|input| !input.is_empty()) {
        command = command.stdin(bytes::encode(&(input + if params.stdin_add_newline { "\n" } else { "" })));
    }
    if target.check_mode() {
        result.extend(fields! { rc: 0, msg: "Command would have run if not in check mode" });
        // Only `creates` or `removes` can tell that the command would change something.
        if creates.is_none() && removes.is_none() {
            result.extend(fields! { skipped: true });
        } else {
            target.apply(&command)?;
        }
        return Ok(result);
    }
    let start = Local::now().naive_local();
    let output = target.apply(&command)?;
    let end = Local::now().naive_local();
    let ends: &[char] = if params.strip_empty_ends { &['\r', '\n'] } else { &[] };
    let has_succeeded = output.succeeded();
    for (name, mut text) in [("stdout", output.stdout), ("stderr", output.stderr)] {
        text.truncate(text.trim_end_matches(ends).len());
        result.insert(name.into(), text.into());
    }
    result.extend(fields! {
        rc: output.rc,
        start: format_moment(start),
        end: format_moment(end),
        delta: format_delta(end - start),
        msg: "",
    });
    if has_succeeded {
        Ok(result)
    } else {
        Err(Failure::new("The command exited with a non-zero return code.").with(result).with_changed())
    }
}

pub fn format_moment(moment: NaiveDateTime) -> String {
    format!("{}.{:06}", moment.format("%Y-%m-%d %H:%M:%S"), moment.nanosecond() / 1000)
}

pub fn format_delta(delta: TimeDelta) -> String {
    let (seconds, micros) = (delta.num_seconds().max(0), delta.subsec_nanos().max(0) / 1000);
    format!("{}:{:02}:{:02}.{micros:06}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_guard_makes_it_idempotent() {
        let host = crate::test_host();
        host.write("in/x", "");
        host.converge("command", json!({"cmd": "touch 'a b.done'", "chdir": "in", "creates": "*.done"}));
        assert!(host.path("in/a b.done").exists());
    }

    #[test]
    fn check_mode_skips_an_unguarded_command() {
        let host = crate::test_host();
        assert_eq!(host.checking().run("command", json!({"cmd": "touch a"}))["skipped"], true);
        assert!(host.snapshot().is_empty());
    }

    #[test]
    fn a_program_that_is_not_there_is_not_a_change() {
        let result = crate::test_host().run("command", json!({"argv": ["no-such-program", "a b"]}));
        assert_eq!((&result["rc"], &result["cmd"]), (&json!(2), &json!("no-such-program 'a b'")));
        assert_eq!(result.get("changed"), None);
    }

    #[test]
    fn output_that_is_not_utf8_still_names_its_file() {
        let host = crate::test_host();
        let name = host.run("shell", json!({"cmd": r#"touch "$(printf 'caf\351')"; ls"#}))["stdout"].take();
        host.converge("file", json!({"path": name, "state": "absent"}));
    }
}
