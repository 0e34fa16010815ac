use action_params::script::Params;
use protocol::ActionData;
use pycompat::shlex;
use sdk::prelude::*;

module! {
    /// Send a script to a host and run it there
    ///
    /// The script is removed afterwards. What follows its name is read by the host's shell. A script that runs always
    /// counts as a change; check mode skips it, unless `creates` or `removes` tells whether it would run.
    name: "script",
    params: Params,
    run: run,
    features: [PartialCheck, FreeForm, OverShell, NoAsync, Irreplaceable, LookAheadIfGuarded],
    returns: {
        /// The exit code.
        rc: int,
        /// The standard output.
        stdout: str,
        /// The standard error.
        stderr: str,
    },
    examples: "
- name: Enrol the host, once
  script: enrol.sh --site north
  args:
    creates: /etc/enrolled
",
}

fn run(params: Params, target: &mut Target) -> Result {
    let given = |path: &Option<Path>| path.clone().filter(|path| !path.is_empty());
    let (creates, removes) = (given(&params.creates), given(&params.removes));
    if let Some(path) = creates.as_ref().filter(|path| target.exists(path)) {
        return Ok(fields! { skipped: true, msg: format!("{path} exists, matching creates option") });
    }
    if let Some(path) = removes.as_ref().filter(|path| !target.exists(path)) {
        return Ok(fields! { skipped: true, msg: format!("{path} does not exist, matching removes option") });
    }
    let folder = params.chdir.filter(|folder| !folder.is_empty());
    if let Some(folder) = folder.as_ref().filter(|folder| !folder.starts_with('/')) {
        return Err(failure!("chdir {folder} must be an absolute path for a Unix-aware remote node").parameter("chdir"));
    }
    // The controller leaves the script out when it cannot find it, which matters only if the guards let it run.
    let ActionData::Script(script) = target.action_data() else { bail!("The script was not sent.") };
    if target.check_mode() {
        if creates.is_none() && removes.is_none() {
            return Ok(fields! { skipped: true, msg: "Check mode is not supported for this task." });
        }
        target.apply(&Command::new([&script.name, &script.arguments]))?;
        return Ok(JsonMap::new());
    }
    let path = target.scratch_file(&script.name, 0o700, |file| target.receive(0, file))?;
    let interpreter = match params.executable {
        // A host is driven through its shell when no folder there allows execution.
        None if !target.is_native() => interpreter_of(&target.read(&path)?),
        given => given,
    };
    let enter = folder.map(|folder| format!("cd {} &&", shlex::quote(&folder)));
    let words: Vec<_> =
        enter.into_iter().chain(interpreter).chain([shlex::quote(&path).into(), script.arguments.clone()]).collect();
    let output = target.apply(&Command::new(["/bin/sh", "-c", &words.join(" ")]))?;
    let result = fields! { rc: output.rc, stdout: output.stdout, stderr: output.stderr };
    if output.succeeded() { Ok(result) } else { Err(Failure::new("non-zero return code").with(result).with_changed()) }
}

/// What the kernel would run for this file: its `#!` line, which has one argument at most. `None` for a binary.
fn interpreter_of(script: &[u8]) -> Option<String> {
    let first_line = String::from_utf8_lossy(script.split(|byte| *byte == b'\n').next()?);
    match first_line.strip_prefix("#!") {
        Some(line) => Some(shlex::join(line.trim().splitn(2, [' ', '\t']).map(str::trim))),
        None => (!first_line.contains('\0')).then(|| "/bin/sh".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::interpreter_of;

    #[test]
    fn the_first_line_names_the_interpreter() {
        assert_eq!(interpreter_of(b"#! /usr/bin/env -S perl -w\n").unwrap(), "/usr/bin/env '-S perl -w'");
        assert_eq!(interpreter_of(b"echo hi").unwrap(), "/bin/sh");
        assert_eq!(interpreter_of(b"\x7fELF\0"), None);
    }
}
