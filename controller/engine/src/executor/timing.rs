//! Where one task's time went on one host.

use std::time::{Duration, Instant};

pub use transport::connection::meter::Phase;
use transport::connection::meter::Reading;

pub struct Timing {
    /// The task's name before rendering, which holds no variable's value.
    pub written_title: String,
    pub start: Instant,
    pub length: Duration,
    pub reading: Reading,
}

/// The parts add up to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// All work on the controller, most of which is rendering.
    pub templating: Duration,
    pub transport: Duration,
    pub module: Duration,
    pub waiting: Duration,
}

impl Timing {
    pub fn split(&self) -> Split {
        let phases = [Phase::Call, Phase::Module, Phase::Queue, Phase::Wait];
        let [call, module, queue, waiting] = phases.map(|it| self.reading.time_in(it));
        Split {
            templating: self.length.saturating_sub(call + waiting),
            transport: call.saturating_sub(module + queue),
            module,
            waiting: waiting + queue,
        }
    }
}

impl Split {
    pub fn parts(&self) -> [(&'static str, Duration); 4] {
        let Self { templating, transport, module, waiting } = *self;
        [("templating", templating), ("transport", transport), ("module", module), ("waiting", waiting)]
    }

    pub fn total(&self) -> Duration {
        self.parts().iter().map(|(_, part)| *part).sum()
    }

    pub fn add(&mut self, other: Self) {
        self.templating += other.templating;
        self.transport += other.transport;
        self.module += other.module;
        self.waiting += other.waiting;
    }
}
