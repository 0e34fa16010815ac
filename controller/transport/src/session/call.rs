//! What callers hand to a session: a module with its file bodies, or a bare command line.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use protocol::{Attachment, Envelope, JobOptions, JobRequest, ModuleRequest, Program, Request};
use sdk::target::digest::{Algorithm, Hasher};

/// Bodies follow their request unasked while they total no more than this.
const INLINE_LIMIT: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub enum Body {
    Bytes(Arc<[u8]>),
    File(PathBuf),
}

impl Body {
    pub(super) fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Bytes(bytes) => Box::new(Cursor::new(bytes.clone())),
            Self::File(path) => Box::new(File::open(path)?),
        })
    }
}

pub type DataSink<'a> = &'a mut dyn FnMut(&[u8]) -> io::Result<()>;
/// Takes whether the chunk is from stderr, and the chunk.
pub type OutputSink<'a> = &'a dyn Fn(bool, &[u8]);

pub struct Call<'a> {
    pub request: ModuleRequest,
    /// Set if the module is not native.
    pub program: Option<Program>,
    /// Set if it is to run in the background.
    pub job: Option<JobOptions>,
    /// One for each of the request's attachments.
    pub bodies: Vec<Body>,
    /// The controller's files that the bodies were made from.
    pub sources: Vec<PathBuf>,
    /// Whether it is under `no_log`, or has anything from the vault in it.
    pub holds_secret: bool,
    /// Receives the file that the module sends back.
    pub on_data: Option<DataSink<'a>>,
    pub on_output: Option<OutputSink<'a>>,
    /// When to stop the task and give up.
    pub deadline: Option<Instant>,
}

impl Call<'_> {
    pub fn new(request: ModuleRequest) -> Self {
        Self {
            request,
            program: None,
            job: None,
            bodies: Vec::new(),
            sources: Vec::new(),
            holds_secret: false,
            on_data: None,
            on_output: None,
            deadline: None,
        }
    }

    pub fn with_sinks<'b>(self, on_data: Option<DataSink<'b>>, on_output: Option<OutputSink<'b>>) -> Call<'b> {
        let Self { request, program, job, bodies, sources, holds_secret, deadline, .. } = self;
        Call { request, program, job, bodies, sources, holds_secret, on_data, on_output, deadline }
    }

    /// The same request and bodies, without the sinks and the deadline.
    pub fn duplicate<'any>(&self) -> Call<'any> {
        Call {
            program: self.program.clone(),
            job: self.job.clone(),
            bodies: self.bodies.clone(),
            sources: self.sources.clone(),
            holds_secret: self.holds_secret,
            ..Call::new(self.request.clone())
        }
    }

    /// Offers a body to the module, and returns its index among the attachments.
    pub fn attach(&mut self, body: Body) -> io::Result<usize> {
        let mut hasher = Hasher::new(Algorithm::Sha1);
        let size = io::copy(&mut io::BufReader::with_capacity(64 << 10, body.open()?), &mut hasher)?;
        // Only the first few bodies are candidates, which keeps attaching a large tree linear.
        let earlier = &self.request.attachments;
        let inlined = || earlier.iter().filter(|other| other.inline).map(|other| other.size).sum::<u64>();
        let inline = earlier.len() < 64 && inlined() + size <= INLINE_LIMIT;
        self.request.attachments.push(Attachment { size, sha1: hasher.finish(), inline });
        self.bodies.push(body);
        Ok(self.bodies.len() - 1)
    }
}

/// A request in the form that it travels in.
pub(super) struct Outgoing<'a> {
    pub envelope: Envelope,
    /// One for each of [`Envelope::offered`].
    pub bodies: Vec<Body>,
    pub sinks: Sinks<'a>,
}

/// Take what the host sends before its answer.
#[derive(Default)]
pub(super) struct Sinks<'a> {
    pub data: Option<DataSink<'a>>,
    pub output: Option<OutputSink<'a>>,
}

impl<'a> From<Call<'a>> for Outgoing<'a> {
    fn from(call: Call<'a>) -> Self {
        let request = match (call.job, call.program) {
            (Some(options), program) => Request::Job(JobRequest { module: call.request, program, options }),
            (None, Some(program)) => Request::Program(call.request, program),
            (None, None) => Request::Module(call.request),
        };
        let sinks = Sinks { data: call.on_data, output: call.on_output };
        Self { envelope: request.into(), bodies: call.bodies, sinks }
    }
}

impl Outgoing<'_> {
    /// The first module's name, for a trace.
    pub fn name(&self) -> &str {
        self.envelope.request.modules().next().map_or("", |first| &first.module)
    }
}

/// A command line for the bare connection.
#[derive(Clone, Copy)]
pub struct RawCommand<'a> {
    pub line: &'a str,
    /// The shell for it, if not the usual one.
    pub executable: Option<&'a str>,
    /// With any, even an empty one, it runs on pipes, so that its output comes back byte for byte.
    pub input: Option<&'a [u8]>,
    /// Where it starts, if not in the login's folder.
    pub cwd: Option<&'a str>,
    pub on_output: Option<OutputSink<'a>>,
}
