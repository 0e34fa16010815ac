//! What the controller asks of a runner. The runner keeps nothing between requests, so all context travels here.

use serde::{Deserialize, Serialize};

use crate::{
    Attachment, BatchRequest, JobRequest, Loan, LockHolder, ModuleRequest, PackOffer, Program, Relay, is_default,
};

/// The payload of a `Request` frame.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Envelope {
    pub request: Request,
    /// Set under `become`: the runner passes the request on to one of another user.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relay: Option<Box<Relay>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub packs: Vec<PackOffer>,
}

impl From<Request> for Envelope {
    fn from(request: Request) -> Self {
        Self { request, relay: None, packs: Vec::new() }
    }
}

impl Envelope {
    /// All that a `Want` frame can ask for, in the order of its numbers: the attachments, and then the packs.
    pub fn offered(&self) -> impl Iterator<Item = Attachment> {
        let body = |it: &PackOffer| Attachment { size: it.sent_size(), inline: it.inline, ..Attachment::default() };
        self.request.attachments().cloned().chain(self.packs.iter().map(body))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Run a native module.
    Module(ModuleRequest),
    /// Try a native module on a view of the host that refuses every change.
    Observe(ModuleRequest),
    /// Run a module that is a program of its own, such as one in Python.
    Program(ModuleRequest, Program),
    /// Start a module of either kind in the background, and answer at once.
    Job(JobRequest),
    Batch(BatchRequest),
    /// Take the host's lock, and hold it for as long as the runner lives. Such a runner is given no tasks.
    Lock(LockHolder),
    /// Only show that the runner is still there.
    Ping,
}

impl Request {
    /// The modules to run, in order.
    pub fn modules(&self) -> impl Iterator<Item = &ModuleRequest> {
        let (single, items): (_, &[_]) = match self {
            Self::Module(module)
            | Self::Observe(module)
            | Self::Program(module, _)
            | Self::Job(JobRequest { module, .. }) => (Some(module), &[]),
            Self::Batch(batch) => (None, &batch.items),
            Self::Lock(_) | Self::Ping => (None, &[]),
        };
        single.into_iter().chain(items.iter().map(|item| &item.module))
    }

    /// How many of its attachments, from the end, are layers of a lent Python.
    pub fn layer_count(&self) -> usize {
        match self {
            Self::Program(_, Program { loan: Loan::Offered(offer), .. })
            | Self::Job(JobRequest { program: Some(Program { loan: Loan::Offered(offer), .. }), .. }) => {
                offer.layers.len()
            }
            _ => 0,
        }
    }

    /// The module that is not native, if it has one.
    pub fn program_mut(&mut self) -> Option<(&ModuleRequest, &mut Program)> {
        match self {
            Self::Program(module, program) | Self::Job(JobRequest { module, program: Some(program), .. }) => {
                Some((module, program))
            }
            _ => None,
        }
    }

    /// Those of its modules, one after another. A `Want` frame counts them in this order.
    pub fn attachments(&self) -> impl Iterator<Item = &Attachment> {
        self.modules().flat_map(|module| &module.attachments)
    }

    pub fn attachments_mut(&mut self) -> impl Iterator<Item = &mut Attachment> {
        self.modules_mut().flat_map(|module| &mut module.attachments)
    }

    pub fn modules_mut(&mut self) -> impl Iterator<Item = &mut ModuleRequest> {
        let (single, items): (_, &mut [_]) = match self {
            Self::Module(module)
            | Self::Observe(module)
            | Self::Program(module, _)
            | Self::Job(JobRequest { module, .. }) => (Some(module), &mut []),
            Self::Batch(batch) => (None, &mut batch.items),
            Self::Lock(_) | Self::Ping => (None, &mut []),
        };
        single.into_iter().chain(items.iter_mut().map(|item| &mut item.module))
    }
}
