//! Facts that others supply: the host's own `*.fact` files, facter and ohai.

use super::Probe;
use crate::prelude::*;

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

fn read(target: &Target, path: &str) -> std::result::Result<Json, String> {
    let stat = target
        .try_stat(path, true)
        .map_err(|error| format!("Could not stat fact ({path}): {}", crate::describe_io_error(&error)))?;
    let text = if stat.mode & 0o100 == 0 {
        target.peek(path).unwrap_or_default()
    } else {
        let output = target
            .query(&Command::new([target.absolute(path)]))
            .map_err(|_| format!("Could not execute fact script ({path})"))?;
        if !output.succeeded() {
            return Err(format!("Failure executing fact script ({path}), rc: {}, err: {}", output.rc, output.stderr));
        }
        output.stdout
    };
    let parsed = serde_json::from_str(&text).ok().or_else(|| parse_ini(&text).map(Json::Object));
    parsed.ok_or_else(|| format!("error loading facts as JSON or ini - please check content: {path}"))
}

/// As Python's configparser: keys in lower case, indented lines continue a value, and `DEFAULT` fills every section.
fn parse_ini(text: &str) -> Option<JsonMap> {
    let mut sections: Vec<(&str, JsonMap)> = Vec::new();
    let mut key_indent = usize::MAX;
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';'])) {
        let (indent, line) = (line.len() - line.trim_start().len(), line.trim());
        if indent > key_indent {
            let value = sections.last_mut()?.1.values_mut().next_back()?;
            *value = format!("{}\n{line}", value.as_str()?).into();
        } else if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.rsplit_once(']')) {
            sections.push((name, JsonMap::new()));
            key_indent = usize::MAX;
        } else {
            let (key, value) = line.split_once(['=', ':'])?;
            sections.last_mut()?.1.insert(key.trim().to_lowercase(), value.trim().replace("%%", "%").into());
            key_indent = indent;
        }
    }
    let (defaults, sections): (Vec<_>, Vec<_>) = sections.into_iter().partition(|(name, _)| *name == "DEFAULT");
    let complete =
        |own: JsonMap| defaults.iter().flat_map(|(_, values)| values.clone()).chain(own).collect::<JsonMap>();
    Some(sections.into_iter().map(|(name, values)| (name.to_owned(), complete(values).into())).collect())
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
        let parsed = parse_ini("[DEFAULT]\nsite = north\n[rack]\n# note\nUnit: 17\nnotes = one\n  two\n").unwrap();
        assert_eq!(Json::from(parsed), json!({"rack": {"site": "north", "unit": "17", "notes": "one\ntwo"}}));
        assert_eq!(parse_ini("no section = 1"), None);
    }
}
