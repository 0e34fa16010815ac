//! Runs every case in tests/cases against errand.

use std::path::PathBuf;

use errand_tests::cases::{Case, Programs};
use errand_tests::hosts::has_prerequisites;
use errand_tests::{ansible_python, cache_folder, errand_links, supported_cores, workspace_root};
use libtest_mimic::{Arguments, Failed, Trial};

/// These run again in the other execution modes, which must give the same transcript.
const IN_EVERY_MODE: &str = "core-modules";
/// These run on errand's own `module_utils`, and again on those of ansible-core.
const WITH_AND_WITHOUT_CORE: &str = "custom-modules";
/// These need ansible-core, and run on each release that errand supports.
const ON_EACH_CORE: &str = "plugins";
/// Cases with these modules run again with look-ahead, which a local connection is too fast to turn on.
const LOOKING_AHEAD: [&str; 5] = ["file:", "copy:", "template:", "replace:", "stat:"];
const CORE_SETTING: &str = "ERRAND_ANSIBLE_CORE_PYTHON";

fn main() -> std::process::ExitCode {
    let links = tempfile::tempdir().expect("there is a temp folder");
    errand_links(links.path());
    let (arguments, mut trials) = (Arguments::from_args(), Vec::new());
    for case in cases(&arguments).expect("the cases can be read") {
        let name = format!("{}/{}", case.topic(), case.path.file_stem().unwrap_or_default().display());
        for (label, setting) in variants(&case) {
            let mut environment = Vec::from_iter([(CORE_SETTING, "none".into())].into_iter().chain(setting));
            if case.topic() == ON_EACH_CORE {
                environment
                    .push(("ANSIBLE_COLLECTIONS_PATH", cache_folder().join("collections").display().to_string()));
            }
            let (path, programs) = (case.path.clone(), Programs { folder: links.path().into(), environment });
            let name = label.map_or(name.clone(), |label| format!("{name} ({label})"));
            trials.push(Trial::test(name, move || check(&Case::read(&path)?, &programs)));
        }
    }
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// nextest starts this program once for each case, by its exact name, and then there is no need to read them all.
fn cases(arguments: &Arguments) -> std::io::Result<Vec<Case>> {
    let folder = workspace_root().join("tests/cases");
    let name = arguments.filter.as_deref().filter(|_| arguments.exact).and_then(|name| name.split(' ').next());
    match name.map(|name| folder.join(format!("{name}.case"))).filter(|path| path.exists()) {
        Some(path) => Ok(vec![Case::read(&path)?]),
        None => Case::find(&folder),
    }
}

type Variant = (Option<&'static str>, Option<(&'static str, String)>);

/// The ways in which a topic's cases run, each with its label and its environment variable.
fn variants(case: &Case) -> Vec<Variant> {
    let topic = case.topic();
    if topic == ON_EACH_CORE {
        let on = |(release, python): (_, PathBuf)| (Some(release), Some((CORE_SETTING, python.display().to_string())));
        return supported_cores().into_iter().map(on).collect();
    }
    let mut variants = vec![(None, None)];
    if LOOKING_AHEAD.iter().any(|module| case.mentions(module)) && !case.needs_sandbox() {
        variants.push((Some("look-ahead"), Some(("ERRAND_LOOK_AHEAD", "always".into()))));
    }
    if topic == IN_EVERY_MODE {
        variants.extend(["oneshot", "shell"].map(|mode| (Some(mode), Some(("ERRAND_EXEC_MODE", mode.into())))));
    } else if let Some(python) = (topic == WITH_AND_WITHOUT_CORE).then(ansible_python).flatten() {
        variants.push((Some("ansible-core"), Some((CORE_SETTING, python.display().to_string()))));
    }
    variants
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
