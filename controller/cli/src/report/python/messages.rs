//! What errand and a callback's worker say to each other. `callbacks.py` is the other end.
//!
//! A play or task is described once, under a number, and later messages give only that number.

use std::collections::HashSet;
use std::path::PathBuf;

use bridge::{PythonError, Request, Wire};
use serde::{Deserialize, Serialize};

#[derive(Serialize)]
pub struct Load<'a> {
    pub name: &'a str,
    pub is_stdout: bool,
    pub is_enabled: bool,
    pub extra_vars: Wire,
    pub has_colours: bool,
    pub prints_to_stderr: bool,
}

#[derive(Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Loaded {
    Active { methods: HashSet<String> },
    Idle,
    Exited { error: PythonError },
}

impl Request for Load<'_> {
    const FUNCTION: &'static str = "callbacks.load";
    type Reply = Loaded;
}

#[derive(Serialize)]
pub struct Hear {
    pub event: Message,
}

impl Request for Hear {
    const FUNCTION: &'static str = "callbacks.hear";
    type Reply = Vec<Fault>;
}

/// An exception from one of the plugin's methods.
#[derive(Deserialize)]
pub struct Fault {
    pub method: String,
    pub error: PythonError,
    /// If it is one that ends Ansible.
    pub exit_status: Option<u8>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Message {
    Playbook {
        name: String,
        folder: PathBuf,
        plays: Vec<PlayOutline>,
    },
    /// An event whose arguments are plain values.
    Plain {
        method: &'static str,
        arguments: Wire,
    },
    Play {
        play: usize,
        keywords: Wire,
        batch: Wire,
        folder: PathBuf,
        files: Vec<PathBuf>,
    },
    /// Tasks that the plugin does not know yet.
    Steps {
        play: usize,
        include: Option<usize>,
        steps: Vec<StepOutline>,
    },
    Task {
        task: usize,
        name: Wire,
    },
    HostStart {
        task: usize,
        host: Wire,
    },
    Result(ResultMessage),
    Notify {
        task: usize,
        name: Wire,
        host: Wire,
    },
    Include {
        task: usize,
        name: Wire,
        hosts: Wire,
        vars: Wire,
    },
    Stats {
        counts: Wire,
        custom: Wire,
    },
    End {
        was_signalled: bool,
    },
}

#[derive(Serialize)]
pub struct ResultMessage {
    pub methods: Vec<&'static str>,
    pub task: usize,
    pub host: Wire,
    /// Those of the task that are different for this host.
    pub keywords: Wire,
    pub result: Wire,
    pub is_summary: bool,
    pub is_ignored: bool,
    /// As a report prints it.
    pub error: Option<String>,
}

#[derive(Serialize)]
pub struct PlayOutline {
    pub number: usize,
    pub origin: Option<Place>,
    pub keywords: Wire,
    pub roles: Vec<(RoleOutline, Vec<StepOutline>)>,
    pub fact_gathering: Vec<StepOutline>,
    pub pre_tasks: Vec<StepOutline>,
    pub tasks: Vec<StepOutline>,
    pub post_tasks: Vec<StepOutline>,
    pub handlers: Vec<StepOutline>,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StepOutline {
    Task(TaskOutline),
    /// An import is a block too, but not an explicit one.
    Block {
        keywords: Wire,
        sections: [Vec<StepOutline>; 3],
        is_explicit: bool,
    },
}

#[derive(Serialize)]
pub struct TaskOutline {
    pub number: usize,
    /// The name of ansible-core's class for it.
    pub class: &'static str,
    pub origin: Option<Place>,
    pub keywords: Wire,
    /// As it is written.
    pub entry: Wire,
    pub resolved_action: Option<String>,
    pub role: Option<RoleOutline>,
}

#[derive(Serialize)]
pub struct RoleOutline {
    /// The same for each task of one use of the role.
    pub number: usize,
    pub name: Wire,
    pub collection: Option<String>,
    pub path: PathBuf,
}

/// A file and a line.
pub type Place = (String, u32);

#[derive(Deserialize)]
#[serde(tag = "about", rename_all = "snake_case")]
pub enum Question {
    /// Answered with null if the plugin has it as it is now.
    Inventory,
    VariablesOf {
        play: Option<usize>,
        task: Option<usize>,
        host: Option<String>,
    },
    /// Its answer only tells the worker that errand has printed what was sent before.
    Progress,
}
