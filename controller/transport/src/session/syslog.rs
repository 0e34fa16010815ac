//! The syslog lines of tasks whose results came from look-ahead.
//!
//! A task that is tried ahead of its turn leaves no line, since it may never get its turn. Once its result is used, the
//! line is queued for the host, and travels with the next request or with the `Quit` frame.

use protocol::{Frame, FrameKind, ModuleRequest};

use super::{Endpoint, Sessions};

impl Sessions {
    /// Queues the task's line for its host, which costs no round trip.
    pub fn log_early_answer(&self, endpoint: &Endpoint, request: &ModuleRequest) {
        let module = sdk::find(&request.module);
        let Some(line) = module.and_then(|module| sdk::syslog::line_for(module, request)) else { return };
        let mut frame = Vec::new();
        if let Some(pool) = self.existing_pool(endpoint)
            && serde_json::to_vec(&line)
                .is_ok_and(|json| Frame::encode(&mut frame, FrameKind::Syslog, 0, &json).is_ok())
        {
            pool.queue(&frame);
        }
    }
}
