//! Async jobs: a module in a process that outlives the connection, with its state in a file.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use foreign::{Choice, Detached};
use protocol::{EffectLog, JobRequest, JsonMap, Response};
use sdk::system::janitor::{self, Job as _};
use sdk::system::{Native, NoPeer};
use sdk::target::os_path;
use sdk::{Context, Failure, Peer, Result, Target, bail, fields};
use serde::{Deserialize, Serialize};

use super::packs::{Carried, WithPacks};

/// How long a module gets to notice that its time is up.
const GRACE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
pub(super) struct AsyncJob {
    request: JobRequest,
    status_file: String,
    /// Set if the module is not native.
    program: Option<Detached>,
    packs: Carried,
}

/// Answers at once with the job's id.
pub(super) fn start(request: &JobRequest, peer: &WithPacks) -> Response {
    let program = match request.program.as_ref().map(|program| Detached::prepare(&request.module, program, peer)) {
        Some(Ok(Choice::WantsPython(response))) => return *response,
        Some(Ok(Choice::Made(program))) => Ok(Some(program)),
        Some(Err(failure)) => Err(failure),
        None => Ok(None),
    };
    match program.and_then(|program| try_start(request, program, peer)) {
        Ok(state) => Response { effects: EffectLog::unknown("started a job"), ..state.into() },
        Err(failure) => failure.into_result().into(),
    }
}

fn try_start(request: &JobRequest, program: Option<Detached>, peer: &WithPacks) -> Result {
    let target = Target::new(&request.module, &Native, &NoPeer)?;
    if program.is_none() && !request.module.attachments.is_empty() {
        bail!("This action ({}) does not support async.", request.module.module);
    }
    let id = format!("j{}.{}", fastrand::u64(100_000_000_000..1_000_000_000_000), std::process::id());
    let status_file = target.job_file(&request.options.folder, &id);
    let job = AsyncJob { request: request.clone(), status_file, program, packs: Carried::collect(peer)? };
    let mut state = fields! { started: true, finished: false, ansible_job_id: id };
    job.record(&state).map_err(|error| {
        Failure::io("write", &job.status_file, &error)
            .hint("Set ansible_async_dir to a folder that the user can write to.")
    })?;
    state.extend(fields! { results_file: job.status_file, changed: true });
    let path = job.path();
    janitor::launch(&job).inspect_err(|_| _ = fs::remove_file(path)).context("Could not start the job")?;
    Ok(state)
}

impl AsyncJob {
    fn execute(&self, peer: &dyn Peer) -> JsonMap {
        match &self.program {
            Some(program) => program.execute(&self.request.module, peer),
            None => self.packs.execute(&self.request.module, &Native, peer).result,
        }
    }

    fn path(&self) -> PathBuf {
        os_path(&self.status_file)
    }

    /// Replaces the state in one step. Results quote their arguments, so only the user may read them.
    fn record(&self, state: &JsonMap) -> io::Result<()> {
        let (path, draft) = (self.path(), os_path(&format!("{}.tmp", self.status_file)));
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().ok_or(io::ErrorKind::InvalidInput)?)?;
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        let written = file.write_all(&serde_json::to_vec(state)?).and_then(|()| fs::rename(&draft, path));
        written.inspect_err(|_| _ = fs::remove_file(&draft))
    }

    fn conclude(&self, result: &JsonMap) {
        // `mode: cleanup` may have removed the file, and then nobody will come for the result.
        if self.path().exists()
            && let Err(error) = self.record(result)
        {
            _ = self.record(&Failure::io("write", &self.status_file, &error).into_result());
        }
    }
}

impl janitor::Job for AsyncJob {
    fn run(&self) -> ! {
        run(self)
    }

    fn needed_folder(&self) -> Option<PathBuf> {
        self.program.as_ref()?.needed_folder()
    }

    fn report_unstarted(&self, error: &io::Error) {
        self.conclude(&sdk::failure!("Could not start the job: {}", sdk::describe_io_error(error)).into_result());
    }
}

/// Cancels the module at the time limit.
struct TimeLimit {
    started: Instant,
    limit: Duration,
}

impl Peer for TimeLimit {
    fn receive(&self, attachments: &[usize], sink: &mut dyn FnMut(usize, &[u8]) -> io::Result<()>) -> io::Result<()> {
        NoPeer.receive(attachments, sink)
    }

    fn send_data(&self, chunk: &[u8]) -> io::Result<()> {
        NoPeer.send_data(chunk)
    }

    fn output(&self, _: bool, _: &[u8]) {}

    fn cancelled(&self) -> bool {
        self.started.elapsed() >= self.limit
    }
}

fn run(job: &AsyncJob) -> ! {
    janitor::detach();
    janitor::start::<AsyncJob>();
    let timer = TimeLimit { started: Instant::now(), limit: Duration::from_secs(job.request.options.timeout) };
    let (sender, receiver) = std::sync::mpsc::channel();
    let crashes = sender.clone();
    crate::crash::set_hook(move |failure| {
        _ = crashes.send(failure.into_result());
        // The main thread records it, and exits.
        std::thread::sleep(GRACE);
    });
    std::thread::scope(|scope| {
        let module = || sender.send(job.execute(&timer));
        match std::thread::Builder::new().stack_size(super::STACK_SIZE).spawn_scoped(scope, module) {
            Ok(_) => {
                let result = receiver.recv_timeout(timer.limit.saturating_add(GRACE)).ok();
                let result = result.filter(|result| !(timer.cancelled() && result.contains_key("failed")));
                let timed_out = || fields! { failed: true, msg: "Timeout exceeded", child_pid: std::process::id() };
                janitor::finish();
                job.conclude(&result.unwrap_or_else(timed_out));
            }
            Err(error) => job.report_unstarted(&error),
        }
        std::process::exit(0)
    })
}
