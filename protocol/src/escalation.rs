//! `become`: how to reach another user, and why that can fail.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Method {
    Sudo,
    Su,
    Doas,
    /// A become plugin in Python, which builds a [`PluginCommand`] for each task.
    Plugin,
}

/// Text that debug output does not show.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("<secret>")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Escalation {
    pub method: Method,
    pub user: String,
    /// The program, then its flags. For a plugin, its name.
    pub words: Vec<String>,
    pub password: Option<Secret>,
    /// Password prompts, for programs that do not let us choose one.
    pub prompts: Vec<String>,
    /// The folders to enter, one after another, before the program starts.
    pub folders: Vec<String>,
    /// Set once a plugin has built it, just before it is used.
    pub command: Option<PluginCommand>,
}

impl Escalation {
    /// The become method's name.
    pub fn name(&self) -> &str {
        match self.method {
            Method::Sudo => "sudo",
            Method::Su => "su",
            Method::Doas => "doas",
            Method::Plugin => self.words.first().map_or("", String::as_str),
        }
    }
}

/// What a become plugin has made of the loader's command line, and how it reads its program's output.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PluginCommand {
    /// What the loader prints once it runs.
    pub marker: String,
    /// A plugin may have put the password in it.
    pub line: Secret,
    pub needs_terminal: bool,
    /// The phrases for a wrong password.
    pub failures: Vec<String>,
    /// The plugin knows a prompt by code of its own, which only the controller can run.
    pub judges_prompts: bool,
    /// The unfinished lines that this code has found to be no prompt.
    pub other_lines: Vec<String>,
}

/// Asks the login user's runner to have a request served by a runner of another user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Relay {
    pub escalation: Escalation,
    pub shell: String,
    pub temp_folders: TempFolders,
    /// Counts what may have changed a login in this run. A runner that started at another count is out of date.
    pub changes: u64,
    /// How long the become program may take to let us in.
    pub become_timeout: Duration,
    /// How long the runner behind it may give no sign of life.
    pub silence_limit: Duration,
}

/// The settings that say where a runner may be written.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TempFolders {
    pub remote_tmp: Option<String>,
    pub system: Vec<String>,
}

/// Why a script did not start.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Refusal {
    MissingPassword,
    WrongPassword,
    /// It waits after this output, and only its plugin can say whether that is a prompt.
    Unjudged {
        output: String,
    },
    /// It neither started nor asked for anything in time.
    Stalled {
        output: String,
    },
    Ended {
        output: String,
        password_sent: bool,
    },
}

/// Why a request has no result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unserved {
    /// The user's groups or startup files have changed since the runner started. Nothing was done.
    StaleLogin,
    /// The become program did not let us in. Nothing was done.
    BecomeRefused(Refusal),
    /// The become user could not be given a runner, for this reason. Nothing was done.
    NoBecomeRunner(String),
    /// The become user's runner ended while it had the request.
    BecomeRunnerEnded {
        status: i32,
        output: String,
    },
    BecomeRunnerSilent,
}
