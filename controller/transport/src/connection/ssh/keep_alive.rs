//! Sends keep-alives on the ssh2 links that no task is using. One thread serves them all.

use std::sync::{Arc, Once, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::link::SshLink;

const ROUND: Duration = Duration::from_millis(500);

static LINKS: Mutex<Vec<Weak<SshLink>>> = Mutex::new(Vec::new());

/// Keeps the link alive until it is dropped.
pub fn adopt(link: &Arc<SshLink>) {
    static START: Once = Once::new();
    LINKS.lock().push(Arc::downgrade(link));
    // Without the thread a gateway may forget an idle link, which is then made again.
    START.call_once(|| _ = std::thread::Builder::new().name("keep-alive".into()).spawn(keep));
}

fn keep() {
    loop {
        std::thread::sleep(ROUND);
        LINKS.lock().retain(|link| link.upgrade().inspect(|link| link.keep_alive()).is_some());
    }
}
