//! The programs that change users and groups, and the files that they keep them in.

use pycompat::bytes;
use sdk::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tools {
    /// useradd and its siblings.
    Shadow,
    /// luseradd and its siblings.
    Libuser,
    /// adduser and its siblings, which only add and remove.
    BusyBox,
}

impl Tools {
    /// `usual` is a program of the shadow package, and `applet` what BusyBox has in its place.
    pub fn choose(local: bool, usual: &str, applet: &str, target: &Target) -> Result<Self> {
        let is_busybox = target.find_program(usual).is_none() && target.find_program(applet).is_some();
        match (local, is_busybox) {
            (true, true) => Err(Self::BusyBox.lacks("local")),
            (true, false) => Ok(Self::Libuser),
            (false, true) => Ok(Self::BusyBox),
            (false, false) => Ok(Self::Shadow),
        }
    }

    /// `usual` is the shadow package's name for the program, and libuser's starts with an `l`.
    pub fn command(self, usual: &str, target: &Target) -> Result<Command> {
        let name = match (self, usual) {
            (Self::Shadow, _) => usual.into(),
            (Self::Libuser, _) => format!("l{usual}"),
            (Self::BusyBox, _) => [&usual[usual.len() - 3..], &usual[..usual.len() - 3]].concat(),
        };
        Ok(Command::new([target.require_program(&name)?]))
    }

    fn lacks(self, option: &str) -> Failure {
        let failure = match self {
            Self::BusyBox => failure!("'{option}' is not supported with BusyBox.").hint("Install the shadow package."),
            _ => failure!("'{option}' can not be used with 'local'"),
        };
        failure.parameter(option)
    }

    /// Fails for the first of these options that is given, if these are the tools in use.
    pub fn refuse_for(self, tools: Self, options: &[(&str, bool)]) -> Result<()> {
        options
            .iter()
            .find(|(_, is_given)| self == tools && *is_given)
            .map_or(Ok(()), |(name, _)| Err(self.lacks(name)))
    }

    /// libuser is for the local files, so an account that only a directory service has does not count.
    pub fn can_see(self, file: &str, name: &str, target: &Target) -> Result<bool> {
        Ok(self != Self::Libuser || entry(file, name, target)?.is_some())
    }
}

/// The fields of `name`'s line in a file such as /etc/passwd.
pub fn entry(file: &str, name: &str, target: &Target) -> Result<Option<Vec<String>>> {
    let content = target.read(file)?;
    let text = bytes::decode(&content);
    let line = text.lines().find(|line| line.split(':').next() == Some(name));
    Ok(line.map(|line| line.split(':').map(str::to_owned).collect()))
}

/// In each line whose field number `key.0` is `key.1`, sets the fields with these numbers.
pub fn set_fields(file: &str, key: (usize, &str), changes: &[(usize, String)], target: &mut Target) -> Result<()> {
    if changes.iter().any(|(_, value)| value.contains([':', '\n'])) {
        bail!("A field of {file} cannot hold a colon or a line break.");
    }
    let before = target.read(file)?;
    let edit = |line: &str| {
        let mut fields: Vec<_> = line.split(':').collect();
        if fields.get(key.0) != Some(&key.1) {
            return line.to_owned();
        }
        for (column, value) in changes {
            fields.resize(fields.len().max(column + 1), "");
            fields[*column] = value;
        }
        fields.join(":")
    };
    let text = bytes::decode(&before).split('\n').map(edit).collect::<Vec<_>>().join("\n");
    let (after, path) = (bytes::encode(&text), target.through_link(file));
    if *after != *before {
        // The other tools also keep the former file under this name. Running a command also empties the target's cache
        // of accounts.
        target.apply(&Command::new(["cp", "-p", &path, &format!("{file}-")]))?.checked()?;
        target.apply(step::Write::bytes(&path, &after, &FileAttributes::default()).without_diff())?;
    }
    Ok(())
}
