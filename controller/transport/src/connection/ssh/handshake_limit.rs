//! Limits the handshakes in progress with one server. sshd starts dropping them at ten.

use parking_lot::{Condvar, Mutex};

use crate::connection::{Result, Stop, TICK};

const WIDTH: usize = 8;

/// One entry for each handshake in progress.
static SERVERS: Mutex<Vec<String>> = Mutex::new(Vec::new());
static LEFT: Condvar = Condvar::new();

pub struct Turn(String);

pub fn enter(server: String, stop: &Stop) -> Result<Turn> {
    let mut servers = SERVERS.lock();
    while servers.iter().filter(|other| **other == server).count() >= WIDTH {
        stop.check()?;
        LEFT.wait_for(&mut servers, TICK);
    }
    servers.push(server.clone());
    Ok(Turn(server))
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut servers = SERVERS.lock();
        if let Some(index) = servers.iter().position(|server| *server == self.0) {
            servers.swap_remove(index);
        }
        LEFT.notify_all();
    }
}
