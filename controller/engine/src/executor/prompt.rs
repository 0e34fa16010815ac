//! Questions on the terminal: those of `--step`, and the commands of the debugger and the console.

use std::time::Duration;

use base::diagnostic::{Context, Result};

use super::Interrupt;

/// `None` if the input has ended, or the run was interrupted first.
pub fn read_line(interrupt: &Interrupt) -> Result<Option<String>> {
    // A blocked read would not notice Ctrl-C.
    let reader = std::thread::spawn(|| std::io::stdin().lines().next().transpose());
    while !reader.is_finished() {
        if !interrupt.sleep(Duration::from_millis(5)) {
            return Ok(None);
        }
    }
    reader.join().unwrap_or(Ok(None)).context(|| "Unable to read the answer")
}

/// One of the commands that a prompt knows.
pub struct Command {
    /// The first is the one that its user matches on.
    pub names: &'static [&'static str],
    pub help: &'static str,
}

pub struct Prompt<'a> {
    pub commands: &'static [Command],
    /// Prints text as it is, and leaves its line open.
    pub print: &'a dyn Fn(&str),
    pub interrupt: &'a Interrupt,
}

/// What was typed.
pub enum Line {
    /// A command by its first name, and the rest of the line.
    Command(&'static str, String),
    Other(String),
    End,
}

impl Prompt<'_> {
    /// Asks again after an empty line, a comment or `help`.
    pub fn next(&self, label: &str) -> Result<Line> {
        loop {
            (self.print)(label);
            let Some(line) = read_line(self.interrupt)? else { return Ok(Line::End) };
            let line = line.trim();
            let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
            match (word, self.find(word)) {
                ("EOF", _) => return Ok(Line::End),
                ("help" | "h" | "?", _) => self.help(rest.trim()),
                (_, Some(command)) => return Ok(Line::Command(command.names[0], rest.trim().into())),
                _ if line.is_empty() || line.starts_with('#') => {}
                _ => return Ok(Line::Other(line.into())),
            }
        }
    }

    pub fn say(&self, text: &str) {
        (self.print)(&format!("{text}\n"));
    }

    fn find(&self, word: &str) -> Option<&'static Command> {
        self.commands.iter().find(|command| command.names.contains(&word))
    }

    fn help(&self, topic: &str) {
        for command in self.find(topic).map_or(self.commands, std::slice::from_ref) {
            self.say(&format!("{:16} {}", command.names.join(", "), command.help));
        }
    }
}
