//! The lines of a cron table. A job is known by the comment above it, which is the one that Ansible writes.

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
    pub fn set_job(&mut self, name: &str, line: Option<&str>) {
        let marker = format!("{MARKER}{name}");
        let (mut kept, mut found) = (Vec::new(), false);
        let mut lines = std::mem::take(&mut self.lines).into_iter().peekable();
        while let Some(present) = lines.next() {
            if present == marker {
                lines.next_if(|next| !next.starts_with(MARKER));
                kept.extend(line.into_iter().flat_map(|line| [marker.clone(), line.into()]));
                found = true;
            } else {
                kept.push(present);
            }
        }
        if let Some(line) = line.filter(|_| !found) {
            let is_named = |index: usize| index > 0 && kept[index - 1].starts_with(MARKER);
            match (0..kept.len()).find(|index| kept[*index] == line && !is_named(*index)) {
                Some(index) => kept.insert(index, marker),
                None => kept.extend([marker, line.into()]),
            }
        }
        self.lines = kept;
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

fn variable_of(line: &str) -> Option<&str> {
    Some(line.split_once('=')?.0).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_written_by_hand_is_adopted_and_a_neighbour_is_never_lost() {
        let mut table = Table::parse("@daily a\n#Ansible: empty\n#Ansible: b\n@daily b\n");
        table.set_job("a", Some("@daily a"));
        table.set_job("empty", None);
        assert_eq!(table.text(), "#Ansible: a\n@daily a\n#Ansible: b\n@daily b\n");
    }
}
