//! What errand does beyond Ansible, or words in its own way, and so cannot be recorded as a case.

mod blocks;
mod callbacks;
mod closed_output;
mod config;
mod diagnostics;
mod drift;
mod explain;
mod fact_cache;
mod failures;
mod fetch;
mod galaxy;
mod git;
mod job_events;
mod limits;
mod lint;
mod lint_forecasts;
mod manual;
mod oci;
mod own_content;
mod password_hash;
mod passwords;
mod programs;
mod pull;
mod refusals;
mod report;
mod rest;
mod resume;
mod saved_files;
mod secrets;
mod steering;
mod terminal;
mod undo;
mod vault;

use errand_tests::hosts::Controller;

/// With one local host, `here`, in the group `near`.
fn project() -> Controller {
    let project = Controller::default();
    project.write("hosts.ini", "[near]\nhere ansible_connection=local\n");
    project
}
