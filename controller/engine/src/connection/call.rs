//! A request to a worker, under a session's reasons to give up.

use base::diagnostic::Diagnostic;
use bridge::{Caller, Request, Worker};
use transport::connection::{Error, Result, Stop};

pub fn call<R: Request>(worker: &Worker, request: &R, caller: Caller, stop: &Stop) -> Result<R::Reply> {
    stop.check()?;
    let interrupt = (!stop.must_finish).then_some(&**stop.interrupted);
    let reply = worker.call(request, Caller { deadline: stop.deadline, interrupt, ..caller });
    reply.map_err(|error| stop.check().err().unwrap_or(Error::Failed(error)))
}

/// For a call that reaches no host and has no deadline.
pub fn as_diagnostic(error: Error) -> Diagnostic {
    match error {
        Error::Failed(error) | Error::Unreachable(error) => error,
        Error::TimedOut | Error::Interrupted => Diagnostic::new("The run was stopped while a plugin was loaded."),
    }
}
