//! Runs every case in tests/cases against errand.

use errand_tests::cases::{Case, Programs};
use errand_tests::hosts::has_prerequisites;
use errand_tests::{errand_links, workspace_root};
use libtest_mimic::{Arguments, Failed, Trial};

/// These run again in the other execution modes, which must give the same transcript.
const IN_EVERY_MODE: &str = "core-modules";

fn main() -> std::process::ExitCode {
    let links = tempfile::tempdir().expect("there is a temp folder");
    errand_links(links.path());
    let mut trials = Vec::new();
    for case in Case::find(&workspace_root().join("tests/cases")).expect("the cases can be read") {
        let name = format!("{}/{}", case.topic(), case.path.file_stem().unwrap_or_default().display());
        let other_modes = ["oneshot", "shell"].into_iter().filter(|_| case.topic() == IN_EVERY_MODE);
        for mode in [None].into_iter().chain(other_modes.map(Some)) {
            let environment = mode.map(|mode| ("ERRAND_EXEC_MODE", mode.into())).into_iter().collect();
            let (path, programs) = (case.path.clone(), Programs { folder: links.path().into(), environment });
            let name = mode.map_or(name.clone(), |mode| format!("{name} ({mode})"));
            trials.push(Trial::test(name, move || check(&Case::read(&path)?, &programs)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn check(case: &Case, programs: &Programs) -> Result<(), Failed> {
    if case.needs_sandbox() && !has_prerequisites(&["ip"]) {
        return Ok(());
    }
    let transcript = case.run(programs)?;
    if transcript.lines == case.expected {
        return Ok(());
    }
    let (expected, actual) = (case.expected.join("\n") + "\n", transcript.lines.join("\n") + "\n");
    let diff =
        similar::TextDiff::from_lines(&expected, &actual).unified_diff().header("expected", "actual").to_string();
    let errors: Vec<&str> =
        transcript.raw.lines().filter(|line| line.starts_with("[ERROR]") || line.contains("panicked")).collect();
    Err(format!("{diff}\n{}", errors.join("\n")).into())
}
