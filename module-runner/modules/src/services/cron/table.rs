//! The lines of a cron table. A job is known by the comment above it, which is the one that Ansible writes.

use sdk::params::Param;

use super::SpecialTime;

const MARKER: &str = "#Ansible: ";

pub struct Table {
    lines: Vec<String>,
}

pub enum Position<'a> {
    Top,
    Before(&'a str),
    After(&'a str),
}

impl Table {
    pub fn parse(text: &str) -> Self {
        Self { lines: text.split_terminator('\n').map(String::from).collect() }
    }

    pub fn text(&self) -> String {
        self.lines.iter().map(|line| format!("{line}\n")).collect()
    }

    pub fn jobs(&self) -> Vec<&str> {
        self.lines.iter().filter_map(|line| line.strip_prefix(MARKER)).collect()
    }

    pub fn variables(&self) -> Vec<&str> {
        self.lines.iter().filter_map(|line| variable_of(line)).collect()
    }

    /// Replaces the job `name` by `line`, or removes it. An unnamed job that is the same line gets the name.
    /// The error is a job that may or may not be the named one.
    pub fn set_job(&mut self, name: &str, line: Option<&str>) -> Result<(), String> {
        let marker = format!("{MARKER}{name}");
        let (mut kept, mut found, mut rest) = (Vec::new(), false, self.lines.as_slice());
        while let Some((present, below)) = rest.split_first() {
            rest = below;
            if *present != marker {
                kept.push(present.clone());
                continue;
            }
            let (remarks, after) = around_job(below, line)?;
            if line.is_some() {
                kept.push(marker.clone());
            }
            kept.extend(remarks.iter().cloned().chain(line.map(String::from)));
            (rest, found) = (after, true);
        }
        if let Some(line) = line
            && !found
        {
            let is_named = |index: usize| index > 0 && kept[index - 1].starts_with(MARKER);
            match (0..kept.len()).find(|index| kept[*index] == line && !is_named(*index)) {
                Some(index) => kept.insert(index, marker),
                None => kept.extend([marker, line.into()]),
            }
        }
        self.lines = kept;
        Ok(())
    }

    pub fn remove_variable(&mut self, name: &str) {
        self.lines.retain(|line| variable_of(line) != Some(name));
    }

    /// The error is the name of a neighbour that is not there.
    pub fn set_variable<'a>(&mut self, name: &str, value: &str, position: Position<'a>) -> Result<(), &'a str> {
        let line = format!("{name}=\"{value}\"");
        let index_of = |name: &str| self.lines.iter().position(|line| variable_of(line) == Some(name));
        if index_of(name).is_some() {
            self.lines
                .iter_mut()
                .filter(|present| variable_of(present) == Some(name))
                .for_each(|present| present.clone_from(&line));
            return Ok(());
        }
        let index = match position {
            Position::Top => 0,
            Position::Before(other) => index_of(other).ok_or(other)?,
            Position::After(other) => index_of(other).ok_or(other)? + 1,
        };
        self.lines.insert(index, line);
        Ok(())
    }
}

/// Splits the lines below a job's name into those that people have put before the job, and those after it.
fn around_job<'l>(below: &'l [String], wanted: Option<&str>) -> Result<(&'l [String], &'l [String]), String> {
    let is_wanted = |line: &String| Some(line.as_str()) == wanted;
    let mut own = below.iter().take_while(|line| !line.starts_with(MARKER));
    let Some(index) = own.position(|line| is_wanted(line) || is_job(line)) else { return Ok((&[], below)) };
    // The job may have been deleted by hand, and then what follows the gap is somebody else's.
    if !is_wanted(&below[index]) && below[..index].iter().any(|line| line.trim().is_empty()) {
        return Err(below[index].clone());
    }
    Ok((&below[..index], &below[index + 1..]))
}

/// Also true of a job that is disabled, but not of a remark.
fn is_job(line: &str) -> bool {
    let Some(comment) = line.trim_start().strip_prefix('#') else {
        return !line.trim().is_empty() && variable_of(line).is_none();
    };
    let is_time = |word: &str| word.chars().all(|letter| letter.is_ascii_digit() || "*,/-~".contains(letter));
    match comment.split_whitespace().collect::<Vec<_>>()[..] {
        [minute, hour, day, _, _, _, ..] if [minute, hour, day].into_iter().all(is_time) => true,
        [time, _, ..] => time.strip_prefix('@').is_some_and(|name| SpecialTime::from_json(name.into()).is_some()),
        _ => false,
    }
}

/// cron allows spaces around the name.
fn variable_of(line: &str) -> Option<&str> {
    Some(line.split_once('=')?.0.trim()).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_written_by_hand_is_adopted_and_a_neighbour_is_never_lost() {
        let mut table = Table::parse("@daily a\n#Ansible: empty\n#Ansible: b\n@daily b\n");
        table.set_job("a", Some("@daily a")).unwrap();
        table.set_job("empty", None).unwrap();
        assert_eq!(table.text(), "#Ansible: a\n@daily a\n#Ansible: b\n@daily b\n");
    }

    #[test]
    fn a_remark_is_not_the_job() {
        for job in ["3 3 * * * old", "#3 3 * * * old", "#@daily old"] {
            let mut table =
                Table::parse(&format!("#Ansible: a\n# 5 minutes after the backup is done\n{job}\n@daily b\n"));
            table.set_job("a", Some("@daily new")).unwrap();
            assert_eq!(table.text(), "#Ansible: a\n# 5 minutes after the backup is done\n@daily new\n@daily b\n");
        }
        assert_eq!(Table::parse("#Ansible: a\n\n@daily b\n").set_job("a", None), Err("@daily b".into()));
    }
}
