//! Facts that others supply: the host's own `*.fact` files, facter and ohai.

use protocol::ActionData;
use pycompat::config_parser::Dialect;
use sdk::prelude::*;

use super::Probe;

pub fn collect(probe: &Probe) -> JsonMap {
    let mut facts = JsonMap::new();
    for file in probe.names_in(probe.fact_path).iter().filter(|file| !file.starts_with('.')) {
        let Some(name) = file.strip_suffix(".fact") else { continue };
        let fact = read(probe.target, &join(probe.fact_path, file)).unwrap_or_else(|problem| {
            probe.target.warn(&problem);
            problem.into()
        });
        facts.insert(name.into(), fact);
    }
    fields! { local: facts }
}

/// Whether one of the facts that could not be had is a script for a Python that the host lacks.
pub fn needs_python(target: &Target, folder: &str, facts: &Json) -> bool {
    let mut unread = facts.as_object().into_iter().flatten().filter(|(_, fact)| fact.is_string());
    unread.any(|(name, _)| lacks_its_python(target, &join(folder, &format!("{name}.fact"))))
}

fn lacks_its_python(target: &Target, script: &str) -> bool {
    let text = target.peek(script).unwrap_or_default();
    let first_line = text.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    let program = first_line.split_whitespace().find(|word| basename(word) != "env");
    program.is_some_and(|it| ["python", "python3"].contains(&basename(it)) && target.find_program(it).is_none())
}

fn read(target: &Target, path: &str) -> std::result::Result<Json, String> {
    let stat = target
        .try_stat(path, true)
        .map_err(|error| format!("Could not stat fact ({path}): {}: '{path}'", sdk::numbered_io_error(&error)))?;
    let text = if stat.mode & 0o100 == 0 {
        target.peek(path).unwrap_or_default()
    } else {
        let lent = match target.action_data() {
            ActionData::LentPython(python) if lacks_its_python(target, path) => Some(python),
            _ => None,
        };
        let output = target
            .query(&Command::new(lent).args([target.absolute(path)]))
            .map_err(|_| format!("Could not execute fact script ({path})"))?;
        if !output.succeeded() {
            return Err(format!("Failure executing fact script ({path}), rc: {}, err: {}", output.rc, output.stderr));
        }
        output.stdout
    };
    pycompat::json::loads(&text).or_else(|_| from_ini(&text, path))
}

fn from_ini(text: &str, path: &str) -> std::result::Result<Json, String> {
    let dialect = Dialect::default();
    let sections = dialect.parse(text.lines());
    let sections =
        sections.map_err(|_| format!("error loading facts as JSON or ini - please check content: {path}"))?;
    let mut fact = JsonMap::new();
    for (name, section) in sections.ordinary() {
        let mut values = JsonMap::new();
        for (key, value) in &section {
            let value = dialect.interpolate(value.as_deref().unwrap_or_default(), &section);
            let value =
                value.map_err(|why| format!("error loading facts as ini - please check content: {path} ({why})"))?;
            values.insert(key.clone(), value.into());
        }
        fact.insert(name.into(), values.into());
    }
    Ok(fact.into())
}

pub fn facter(probe: &Probe) -> JsonMap {
    let ask = |program| probe.output(program, &["--puppet", "--json"]).or_else(|| probe.output(program, &["--json"]));
    let answer = ["facter", "/opt/puppetlabs/bin/facter"].into_iter().find_map(ask);
    serde_json::from_str(&answer.unwrap_or_default()).unwrap_or_default()
}

pub fn ohai(probe: &Probe) -> JsonMap {
    serde_json::from_str(&probe.output("ohai", &[]).unwrap_or_default()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn ini_facts_read_as_in_python() {
        let parsed = from_ini("[DEFAULT]\nsite = north\n[rack]\n# note\nUnit: 17\nnotes = one\n  two\n", "a.fact");
        assert_eq!(parsed.unwrap(), json!({"rack": {"site": "north", "unit": "17", "notes": "one\ntwo"}}));
        assert!(from_ini("no section = 1", "a.fact").err().unwrap().contains("a.fact"));
    }
}
