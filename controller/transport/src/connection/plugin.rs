//! The seam for connection and become plugins in Python, which the layers above load and run.

use std::fmt::Debug;
use std::path::Path;

use protocol::{Escalation, Json, PluginCommand};

use super::error::Result;
use super::wait::Stop;

/// A connection plugin with one host's options. It offers no stream, only whole commands and files.
pub trait PythonConnection {
    /// One task's use of the connection, which is closed when this is dropped.
    fn login(&self, is_quiet: bool) -> Box<dyn PluginLogin + '_>;

    /// Has the plugin end whatever it keeps between tasks.
    fn reset(&self, stop: &Stop) -> Result<()>;

    /// Whether a command can be given input.
    fn takes_input(&self) -> bool;
}

pub trait PluginLogin {
    fn run(&mut self, command: &WholeCommand, stop: &Stop) -> Result<RawOutput>;
    fn put(&mut self, source: &Path, destination: &str, stop: &Stop) -> Result<()>;
    fn fetch(&mut self, source: &str, destination: &Path, stop: &Stop) -> Result<()>;
}

/// A command line that runs to its end.
#[derive(Clone, Copy, Default)]
pub struct WholeCommand<'a> {
    pub line: &'a str,
    pub input: Option<&'a [u8]>,
    /// For a task's own command line, which the connection may run on a terminal.
    pub is_raw: bool,
    /// The user to become first. The connection then answers the prompt itself.
    pub escalation: Option<&'a Escalation>,
    pub become_plugin: Option<&'a dyn PythonBecome>,
}

#[derive(Clone, Debug, Default)]
pub struct RawOutput {
    pub rc: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// A become plugin with one task's options.
pub trait PythonBecome: Debug + Send + Sync {
    /// The command that runs `loader` as the user, and the prompts that are known beforehand.
    fn wrap(&self, loader: &str, marker: &str, stop: &Stop) -> Result<(PluginCommand, Vec<String>)>;

    /// What the plugin makes of the output of the command that it built last.
    fn judge(&self, output: &str, stop: &Stop) -> Result<Judgement>;

    /// What a [`PluginLogin`] needs to load it.
    fn settings(&self) -> &Json;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judgement {
    Prompt,
    WrongPassword,
    MissingPassword,
    Other,
}
