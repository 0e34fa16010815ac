//! What an action makes of a task, and how that is carried out.
//!
//! Most tasks come to one request, which is a value: it can be sent early, with others, or compared with an earlier
//! one. The rest have to talk to the host, and can do so only at their turn.

use base::diagnostic::Result;
use base::value::Map;
use protocol::{ModuleRequest, Response};
use transport::session::{Call, OutputSink, RawCommand, RawOutput, SessionError, Sessions};

use super::task::HostTask;

/// A task's result, which may say `failed`, or why there is none.
pub type Answered = Result<Map, SessionError>;

type Dialogue = Box<dyn FnOnce(&HostTask, &Sender) -> Answered>;
type Finish = Box<dyn FnOnce(&HostTask, Response) -> Result<Map>>;

pub enum Prepared {
    /// The result is known without the host.
    Done(Map),
    Request(Box<Call<'static>>, Completion),
    /// What it sends depends on what the host answers.
    Dialogue(Dialogue),
}

impl Prepared {
    /// `complete` adds what only the controller knows to the host's response.
    pub(super) fn request(
        call: Call<'static>,
        complete: impl FnOnce(&HostTask, Response) -> Result<Map> + 'static,
    ) -> Self {
        Self::Request(call.into(), Completion(Some(Box::new(complete))))
    }

    pub(super) fn dialogue(talk: impl FnOnce(&HostTask, &Sender) -> Answered + 'static) -> Self {
        Self::Dialogue(Box::new(talk))
    }
}

impl From<Call<'static>> for Prepared {
    fn from(call: Call<'static>) -> Self {
        Self::Request(call.into(), Completion(None))
    }
}

/// Turns the response to a request into the task's result.
pub struct Completion(Option<Finish>);

impl Completion {
    pub fn apply(self, task: &HostTask, response: Response) -> Result<Map> {
        match self.0 {
            Some(complete) => complete(task, response),
            None => Ok(result_of(response)),
        }
    }
}

pub(super) fn result_of(response: Response) -> Map {
    response.result.into_iter().collect()
}

/// Enters a task's requests in the run's journal.
pub trait Receipts {
    /// Called just before the request leaves.
    fn give(&self, request: &mut ModuleRequest);
    fn note(&self, response: &Response);
}

/// The way to a task's host, at the task's turn.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub sessions: &'a Sessions,
    /// Takes what the task's commands print, as it comes.
    pub on_output: Option<OutputSink<'a>>,
    /// `None` where a second run of the task would not make the same requests.
    pub receipts: Option<&'a dyn Receipts>,
}

impl Sender<'_> {
    pub fn carry_out(&self, task: &HostTask, prepared: Prepared) -> Answered {
        match prepared {
            Prepared::Done(result) => Ok(result),
            Prepared::Request(call, completion) => Ok(completion.apply(task, self.send(task, *call)?)?),
            Prepared::Dialogue(talk) => talk(task, self),
        }
    }

    /// One round trip.
    pub fn send(&self, task: &HostTask, call: Call<'static>) -> Result<Response, SessionError> {
        let mut call = call.with_sinks(None, self.on_output);
        call.request.live_output = self.on_output.is_some();
        self.receipts.inspect(|receipts| receipts.give(&mut call.request));
        self.sessions.call(task.endpoint, call).inspect(|response| _ = self.receipts.inspect(|it| it.note(response)))
    }

    /// Runs a command line through the connection alone.
    pub(super) fn raw(&self, task: &HostTask, line: &str, executable: Option<&str>) -> Result<RawOutput, SessionError> {
        let command = RawCommand { line, executable, input: None, cwd: task.cwd.as_deref(), on_output: self.on_output };
        self.sessions.raw(task.endpoint, command, task.deadline)
    }
}
