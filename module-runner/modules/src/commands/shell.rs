use sdk::prelude::*;

use super::command::{Common, run_in_shell};

module! {
    /// Run a command line in a shell
    ///
    /// Like `command`, with pipes, redirections and all else that the shell offers. Pass variables through the `quote`
    /// filter before putting them in the line.
    name: "shell",
    params: Params,
    run: |params: Params, target| run_in_shell(params.common, params.executable.as_deref(), target),
    features: [PartialCheck, FreeForm, OverShell, Irreplaceable, LogsAsCommand, ShowsOutput, LookAheadIfGuarded],
    returns: {
        /// The command line.
        cmd: str,
        /// Its exit code.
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
    },
    examples: "
- name: Count the failed logins
  shell: set -o pipefail; journalctl -u ssh | grep -c Failed
  args:
    executable: /bin/bash
  register: failures
  changed_when: false
",
}

params! {
    Params {
        /// The shell, if not /bin/sh.
        executable: Option<String>,
    }
    include { common: Common }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_failing_line_keeps_its_output() {
        let result =
            crate::test_host().run("shell", json!({"cmd": "tr a b; printf 'e\\377\\n' >&2; kill -9 $$", "stdin": "a"}));
        assert_eq!([&result["failed"], &result["changed"]], [true, true]);
        assert_eq!(
            json!([result["rc"], result["stdout"], result["stderr"]]),
            json!([-9, "b", pycompat::bytes::decode(b"e\xff")])
        );
    }
}
