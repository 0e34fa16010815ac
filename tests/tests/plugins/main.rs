//! Python plugins on a real ansible-core: those that misbehave, and those that other people wrote.

mod actions;
mod aws;
mod callbacks;
mod connections;
mod devices;
mod needs;
mod secrets;
mod sops;
mod sources;
mod tools;
mod workers;

use std::path::PathBuf;

use errand_tests::hosts::{Controller, Invocation};
use errand_tests::{ansible_python, cache_folder};

/// A project with two local hosts, `one` and `two`, and the Python that has ansible-core.
struct Project {
    files: Controller,
    python: PathBuf,
}

impl Project {
    /// `None` if ansible-core is not installed.
    fn new() -> Option<Self> {
        let files = Controller::default();
        files.write("hosts.ini", "one ansible_connection=local\ntwo ansible_connection=local\n");
        Some(Self { files, python: ansible_python()? })
    }

    /// Lets a command find ansible-core and the installed collections.
    fn on_core(&self, command: Invocation) -> Invocation {
        let collections = cache_folder().join("collections");
        command.env("ERRAND_ANSIBLE_CORE_PYTHON", &self.python).env("ANSIBLE_COLLECTIONS_PATH", collections)
    }

    fn tasks(&self, tasks: &str) -> Invocation {
        self.on_core(self.files.tasks(tasks))
    }
}
