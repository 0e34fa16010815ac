use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use sdk::prelude::*;

use crate::shared::text_file::{EditOptions, TextFile};

module! {
    /// Set or remove options and sections in an INI file
    ///
    /// Comments, order and all other lines stay as they are.
    name: "ini_file",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Extras,
    features: [Check, Diff, OverShell, LookAhead, EditsOnePath],
    returns: {
        /// What was done.
        msg: str,
        /// The path of the backup, if one was made.
        backup_file: str,
    },
    examples: "
- name: Raise PHP's memory limit
  community.general.ini_file:
    path: /etc/php/8.2/fpm/php.ini
    section: PHP
    option: memory_limit
    value: 256M
",
}

choices! { State { Absent = "absent", Present = "present" } }

params! {
    Params {
        /// The file.
        path["dest"]: Path,
        /// The section, which is added if it is missing. Without it, the option goes before the first section.
        section: Option<String>,
        /// Among sections of the same name, take the one that has all of these.
        section_has_values: Option<Vec<Condition>>,
        /// The option. Without it, `state: absent` removes the whole section.
        option: Option<String>,
        /// The option's value.
        value: Option<String>,
        /// Several values, each on a line of its own.
        values: Option<Vec<String>>,
        /// Whether the option is to be there.
        state: State = "present",
        /// Whether the option's other lines are removed. If not, only the given values are added or removed.
        exclusive: bool = true,
        /// Write `a=b`, not `a = b`.
        no_extra_spaces: bool = false,
        /// Leave a line alone if only its spacing differs.
        ignore_spaces: bool = false,
        /// Allow an option without `=` and a value.
        allow_no_value: bool = false,
        /// Whether a line where the option is commented out is reused.
        modify_inactive_option: bool = true,
        /// Create the file, and its folders, if it is missing.
        create: bool = true,
        /// Before a change, keep the old file beside it, with the time in its name.
        backup: bool = false,
        /// If `path` is a link, write to what it points to instead of replacing it.
        follow: bool = false,
    }
    include { attributes: FileAttributes }
    rules [Rule::MutuallyExclusive(&["value", "values"])]
}

params! {
    Condition {
        /// An option that the section has.
        option: String,
        /// Its value.
        value: Option<String>,
        /// Values of which it has one.
        values: Option<Vec<String>>,
    }
    rules [Rule::MutuallyExclusive(&["value", "values"])]
}

/// `value` or `values`, without repeats.
fn distinct<'p>(value: &'p Option<String>, values: &'p Option<Vec<String>>) -> Vec<&'p str> {
    let mut seen = std::collections::HashSet::new();
    value.iter().chain(values.iter().flatten()).map(String::as_str).filter(|value| seen.insert(*value)).collect()
}

fn run(params: Params, target: &mut Target) -> Result {
    if params.state == State::Present && !params.allow_no_value && distinct(&params.value, &params.values).is_empty() {
        bail!("Parameter 'value(s)' must be defined if state=present and allow_no_value=False.");
    }
    let options = EditOptions::plain(params.backup, params.attributes.clone());
    let file = TextFile::open(target, &params.path, &options)?.follow(params.follow).past_mark();
    if !params.create && !file.exists() {
        return Err(failure!("Destination {} does not exist!", params.path)
            .with(fields! { rc: 257 })
            .parameter("path"));
    }
    let text = file.text();
    let mut document = Document { lines: text.lines().map(Cow::from).collect(), params: &params, message: "OK" };
    if text.is_empty() {
        document.lines.push("".into());
    }
    document.edit();
    let edited = match document.message {
        "OK" if text.is_empty() => String::new(),
        _ => document.lines.iter().fold(String::new(), |text, line| text + line + "\n"),
    };
    let saved = file.save(target, &edited, false)?;
    let diff = saved.content_diff(&format!("{} (content)", params.path));
    Ok(fields! { diff: diff, msg: document.message, path: params.path }
        .into_iter()
        .chain(saved.written.backup_field())
        .collect())
}

/// The value on a line that sets `option`: empty if it has none.
fn active_value<'l>(line: &'l str, option: &str) -> Option<&'l str> {
    let rest = line.trim_start_matches([' ', '\t']).strip_prefix(option)?.trim_start_matches([' ', '\t']);
    rest.strip_prefix('=').or(rest.is_empty().then_some("")).map(|value| value.trim_start_matches([' ', '\t']))
}

struct Document<'p> {
    lines: Vec<Cow<'p, str>>,
    params: &'p Params,
    message: &'static str,
}

impl Document<'_> {
    fn edit(&mut self) {
        let params = self.params;
        let values = distinct(&params.value, &params.values);
        let option = params.option.as_deref().filter(|option| !option.is_empty());
        match (self.find_section(), params.state, option) {
            (Some((_, body)), State::Present, Some(option)) => self.set(body, option, values),
            (Some((_, body)), State::Absent, Some(option)) => {
                let goes = |line: &str| {
                    active_value(line, option).is_some_and(|value| params.exclusive || values.contains(&value))
                };
                self.remove(body.filter(|index| goes(&self.lines[*index])).collect(), "option changed");
            }
            (Some((start, body)), State::Absent, None) => self.remove((start..body.end).collect(), "section removed"),
            (None, State::Present, _) => self.add_section(option, values),
            (Some(_), State::Present, None) | (None, State::Absent, _) => {}
        }
    }

    /// Where the section starts, and the lines after its header.
    fn find_section(&self) -> Option<(usize, Range<usize>)> {
        let end_of = |from: usize| {
            (from..self.lines.len()).find(|index| self.lines[*index].starts_with('[')).unwrap_or(self.lines.len())
        };
        let has = |body: &Range<usize>, condition: &Condition| {
            let wanted = distinct(&condition.value, &condition.values);
            let mut values = self.lines[body.clone()].iter().filter_map(|line| active_value(line, &condition.option));
            values.any(|value| wanted.is_empty() || wanted.contains(&value))
        };
        let Some(name) = self.params.section.as_deref().filter(|name| !name.is_empty()) else {
            return Some((0, 0..end_of(0)));
        };
        let is_header = |line: &str| {
            Some(line.strip_prefix('[')?.trim_start().strip_prefix(name.trim())?.trim_start().starts_with(']'))
        };
        let headers = (0..self.lines.len()).filter(|index| is_header(&self.lines[*index]) == Some(true));
        let mut sections = headers.map(|start| (start, start + 1..end_of(start + 1)));
        sections.find(|(_, body)| self.params.section_has_values.iter().flatten().all(|condition| has(body, condition)))
    }

    fn assignment(&self, option: &str, value: &str) -> String {
        format!("{option}{}{value}", if self.params.no_extra_spaces { "=" } else { " = " })
    }

    /// The indices must be in order.
    fn remove(&mut self, indices: Vec<usize>, message: &'static str) {
        if !indices.is_empty() {
            let mut numbers = 0..;
            self.lines.retain(|_| numbers.next().is_some_and(|number| indices.binary_search(&number).is_err()));
            self.message = message;
        }
    }

    fn rewrite(&mut self, index: usize, option: &str, line: String) {
        let present = &self.lines[index];
        let only_spacing_differs =
            self.params.ignore_spaces && active_value(present, option) == active_value(&line, option);
        if *present != line && !only_spacing_differs {
            (self.lines[index], self.message) = (line.into(), "option changed");
        }
    }

    fn set(&mut self, body: Range<usize>, option: &str, mut values: Vec<&str>) {
        let params = self.params;
        let is_bare = values.is_empty();
        let value_of = |line: &str| {
            let uncommented =
                line.trim_start_matches([' ', '\t']).strip_prefix(['#', ';']).filter(|_| params.modify_inactive_option);
            // A comment that only names the option is prose, unless the option is one without a value.
            let uncommented = uncommented.filter(|line| is_bare || line.contains('='));
            active_value(uncommented.unwrap_or(line), option).map(str::to_owned)
        };
        let mut candidates: VecDeque<_> =
            body.clone().filter_map(|index| Some((index, value_of(&self.lines[index])?))).collect();
        let mut additions = Vec::new();
        let mut spare = Vec::new();
        if is_bare {
            match candidates.pop_front() {
                Some((index, _)) => self.rewrite(index, option, option.into()),
                None => additions.push(option.into()),
            }
        }
        // Lines that have a wanted value keep it. Then the other lines take the values that are left.
        for (index, value) in candidates {
            let Some(position) = values.iter().position(|wanted| *wanted == value) else {
                let is_active = active_value(&self.lines[index], option).is_some();
                if params.exclusive && (is_active || !params.allow_no_value) {
                    spare.push(index);
                }
                continue;
            };
            values.remove(position);
            let line =
                if value.is_empty() && params.allow_no_value { option.into() } else { self.assignment(option, &value) };
            self.rewrite(index, option, line);
        }
        let reused = spare.len().min(values.len());
        for (index, value) in spare.drain(..reused).zip(values.drain(..reused)) {
            self.rewrite(index, option, self.assignment(option, value));
        }
        let end = body.end - spare.len();
        self.remove(spare, "option changed");

        additions.extend(values.iter().map(|value| self.assignment(option, value)));
        if !additions.is_empty() {
            let is_content =
                |index: &usize| self.lines[*index].trim_start().starts_with(|first| !matches!(first, '#' | ';'));
            let position = (body.start..end).rfind(is_content).map_or(body.start, |index| index + 1);
            self.lines.splice(position..position, additions.into_iter().map(Cow::Owned));
            self.message = "option added";
        }
    }

    fn add_section<'v>(&mut self, option: Option<&str>, mut values: Vec<&'v str>)
    where
        Self: 'v,
    {
        let params = self.params;
        self.lines.push(format!("[{}]", params.section.as_deref().unwrap_or_default()).into());
        for condition in params.section_has_values.iter().flatten() {
            let wanted = distinct(&condition.value, &condition.values);
            if Some(condition.option.as_str()) != option {
                self.append(&condition.option, &wanted);
            } else if !params.exclusive {
                values.extend(wanted.into_iter().filter(|value| !values.contains(value)).collect::<Vec<_>>());
            }
        }
        option.into_iter().for_each(|option| self.append(option, &values));
        self.message = if option.is_some() { "section and option added" } else { "only section added" };
    }

    fn append(&mut self, option: &str, values: &[&str]) {
        let lines: Vec<_> = values.iter().map(|value| self.assignment(option, value)).collect();
        self.lines.extend(
            (lines.is_empty() && self.params.allow_no_value)
                .then(|| option.to_owned())
                .into_iter()
                .chain(lines)
                .map(Cow::Owned),
        );
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn each_edit_converges() {
        for (mut args, expected) in [
            (json!({"section": "a", "option": "k", "value": 3}), "[a]\nk = 3\n; end\n[a]\nid=2\n"),
            (json!({"section": "a", "option": "k", "values": [2, 4]}), "[a]\nk = 4\nk = 2\n; end\n[a]\nid=2\n"),
            (
                json!({"section": "a", "option": "k", "value": 3, "exclusive": false}),
                "[a]\nk=1\nk = 3\n#k=2\n; end\n[a]\nid=2\n",
            ),
            (json!({"section": "a", "option": "k", "state": "absent"}), "[a]\n#k=2\n; end\n[a]\nid=2\n"),
            (json!({"option": "top", "allow_no_value": true}), "top\n[a]\nk=1\n#k=2\n; end\n[a]\nid=2\n"),
            (
                json!({"section": "a", "section_has_values": [{"option": "id"}], "state": "absent"}),
                "[a]\nk=1\n#k=2\n; end\n",
            ),
        ] {
            let host = crate::test_host();
            args["path"] = "f".into();
            host.write("f", "[a]\nk=1\n#k=2\n; end\n[a]\nid=2\n").converge("ini_file", args);
            assert_eq!(host.read("f"), expected);
        }
    }

    #[test]
    fn allow_no_value_leaves_no_old_value_in_effect() {
        for (value, expected) in [(json!(3), "[a]\nk = 3\n#k=5\n"), (json!(null), "[a]\nk\n#k=5\n")] {
            let host = crate::test_host();
            let args = json!({"path": "f", "section": "a", "option": "k", "value": value, "allow_no_value": true});
            host.write("f", "[a]\nk=1\n#k=5\nk=2\n").converge("ini_file", args);
            assert_eq!(host.read("f"), expected);
        }
    }
}
