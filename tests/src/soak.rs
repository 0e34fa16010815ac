//! What the soaks share: their settings, and the ways to cut a run off.

use std::time::{Duration, Instant};

use crate::hosts::{Invocation, Machine, Proxy, Report, has_prerequisites};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    LinkCutAtAByte,
    LinkCutAtAMoment,
    RunnerKilled,
    ControllerInterrupted,
    ControllerKilled,
}

pub const FAULTS: [Fault; 5] = {
    use Fault::*;
    [LinkCutAtAByte, LinkCutAtAMoment, RunnerKilled, ControllerInterrupted, ControllerKilled]
};

/// The number of runs, from `SOAK_RUNS`, and the source of their choices. `SOAK_SEED` repeats those of an earlier soak.
pub fn begin(usual_runs: u64) -> (u64, fastrand::Rng) {
    assert!(has_prerequisites(&[]), "the soak needs a test machine");
    let setting = |name| std::env::var(name).ok().map(|text: String| text.parse::<u64>().expect(name));
    let runs = setting("SOAK_RUNS").unwrap_or(usual_runs);
    let seed = setting("SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("soak: {runs} runs, SOAK_SEED={seed}");
    (runs, fastrand::Rng::with_seed(seed))
}

/// How far the cuts may range.
#[derive(Clone, Copy)]
pub struct Span {
    duration: Duration,
    bytes: u64,
}

impl Span {
    pub fn of(proxy: &Proxy, whole_run: impl FnOnce()) -> Self {
        let (start, bytes) = (Instant::now(), proxy.bytes_sent());
        whole_run();
        Self { duration: start.elapsed(), bytes: proxy.bytes_sent() - bytes }
    }
}

impl Fault {
    /// Strikes at a random point of the run, unless that has ended by then. `proxy` leads to `machine`.
    pub fn cut(
        self,
        run: Invocation,
        span: Span,
        machine: &Machine,
        proxy: &Proxy,
        random: &mut fastrand::Rng,
    ) -> Report {
        let is_at_a_byte = self == Self::LinkCutAtAByte;
        proxy.cut_after(is_at_a_byte.then(|| random.u64(1..span.bytes)));
        let mut running = run.start();
        std::thread::sleep(if is_at_a_byte { Duration::ZERO } else { span.duration.mul_f64(random.f64()) });
        match self {
            _ if running.has_ended() => {}
            Self::LinkCutAtAByte => {}
            Self::LinkCutAtAMoment => proxy.cut(),
            Self::RunnerKilled => kill_runner(machine),
            Self::ControllerInterrupted => running.signal(libc::SIGINT),
            Self::ControllerKilled => running.signal(libc::SIGKILL),
        }
        let report = running.finish();
        proxy.cut_after(None);
        report
    }
}

/// Its janitor has the same command line, and a later id.
fn kill_runner(machine: &Machine) {
    let runners = machine.processes().into_iter().filter(|(_, line)| line.contains("--serve-uploaded"));
    if let Some(pid) = runners.map(|(pid, _)| pid).min() {
        machine.run(&format!("kill -9 {pid} 2>&-; :"));
    }
}
