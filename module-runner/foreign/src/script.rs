//! A module that is one file: a script or a binary, which gets its arguments by one of Ansible's conventions.

use protocol::{Convention, INLINE_MARK};
use pycompat::{json, shlex};
use sdk::prelude::*;
use sdk::system::Exit;

/// Stores the module in the task's scratch folder, and runs it there.
pub fn run(
    name: &str,
    body: &[u8],
    convention: &Convention,
    interpreter: &[String],
    args: JsonMap,
    target: &Target,
) -> Result<Exit> {
    let store = |name: &str, mode, bytes: &[u8]| {
        target.scratch_file(name, mode, |file| file.write_all(bytes).context("Could not store the module"))
    };
    let file_name = format!("module_{name}");
    let words = match convention {
        Convention::Inline => {
            let text = String::from_utf8_lossy(body).replace(INLINE_MARK, &json::dumps(&args.into()));
            vec![store(&file_name, 0o700, text.as_bytes())?]
        }
        _ => {
            let text = if *convention == Convention::PairsFile { pairs(&args)? } else { json::dumps(&args.into()) };
            vec![store(&file_name, 0o700, body)?, store("args", 0o600, text.as_bytes())?]
        }
    };
    let exit = target.query_bytes(&Command::new(interpreter).args(words))?;
    if interpreter.is_empty() && exit.stdout.is_empty() && is_for_another_machine(body, target) {
        return Err(failure!("The module {name} is a binary for another kind of processor than this host's.")
            .hint("Build it for the architecture in the host's facts."));
    }
    Ok(exit)
}

fn is_for_another_machine(binary: &[u8], target: &Target) -> bool {
    let machine =
        |binary: &[u8]| binary.starts_with(b"\x7fELF").then(|| binary.get(18..20).map(<[u8]>::to_vec)).flatten();
    let shell = target.try_read("/bin/sh").unwrap_or_default();
    machine(binary).zip(machine(&shell)).is_some_and(|(module, shell)| module != shell)
}

/// Modules read this file with the shell's `.`, so a name must not be able to be anything else.
fn pairs(args: &JsonMap) -> Result<String> {
    let pair = |(name, value): (&String, &Json)| {
        if name.is_empty() || !name.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter)) {
            return Err(failure!("'{name}' cannot be the name of a key=value argument.").parameter(name));
        }
        Ok(format!("{name}={} ", shlex::quote(&json::to_str(value))))
    };
    args.iter().map(pair).collect()
}
