//! Finds the runners that an earlier run has left behind: one may still be at its task, or may not have noticed that its
//! link is dead.
//!
//! Each runner listens on an abstract socket, which is no file. A runner of a later run connects to them all, and each
//! hangs up when its outcomes are on the disk.

use std::io::{Read, Write};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Once;

use protocol::Receipt;
use sdk::system::{abstract_address, peer_uid};

/// So many runners of one journal on one machine can be found. That is more than the local hosts that work at once.
const SLOTS: u32 = 256;

fn addresses(receipt: &Receipt) -> impl Iterator<Item = SocketAddr> {
    let journal = receipt.journal;
    (0..SLOTS).filter_map(move |slot| abstract_address(&format!("errand-{journal:x}-{slot}")).ok())
}

fn is_own_user(stream: &UnixStream) -> bool {
    peer_uid(stream).is_ok_and(|uid| uid == rustix::process::geteuid().as_raw())
}

/// Calls `save` when a runner of another run asks.
pub fn listen(receipt: &Receipt, save: fn()) {
    static LISTENING: Once = Once::new();
    LISTENING.call_once(|| {
        let Some(listener) = addresses(receipt).find_map(|address| UnixListener::bind_addr(&address).ok()) else {
            return;
        };
        let own_run = receipt.run.to_le_bytes();
        let serve = move || {
            for mut stream in listener.incoming().map_while(Result::ok).filter(is_own_user) {
                let mut run = own_run;
                if stream.read_exact(&mut run).is_ok() && run != own_run {
                    save();
                }
            }
        };
        _ = std::thread::Builder::new().spawn(serve);
    });
}

/// Returns when no runner of an earlier run has an outcome that is not on the disk.
pub fn await_all(receipt: &Receipt) {
    static ASKED: Once = Once::new();
    ASKED.call_once(|| {
        let streams = addresses(receipt).filter_map(|address| UnixStream::connect_addr(&address).ok());
        for mut stream in streams.filter(is_own_user) {
            _ = stream.write_all(&receipt.run.to_le_bytes()).and_then(|()| stream.read_to_end(&mut Vec::new()));
        }
    });
}
