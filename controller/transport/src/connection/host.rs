//! A connection together with what it was made from.

use std::ops::Deref;
use std::sync::Arc;

use super::error::Result;
use super::route::{Connection, Route};
use super::wait::Stop;

pub struct HostConnection {
    host: Arc<str>,
    route: Arc<dyn Route>,
    connection: Box<dyn Connection>,
}

impl HostConnection {
    pub fn new(host: Arc<str>, route: Arc<dyn Route>) -> Self {
        Self { connection: route.clone().connection(host.clone()), host, route }
    }

    /// Its name in the inventory.
    pub fn host(&self) -> &str {
        &self.host
    }

    pub fn route(&self) -> &dyn Route {
        &*self.route
    }

    /// [`Connection::await_answer`] for an answer with a value. `None` if the link has been replaced.
    pub fn await_value<T>(&self, stop: &Stop, mut poll: impl FnMut() -> Result<Option<T>>) -> Result<Option<T>> {
        let mut answer = None;
        self.connection.await_answer(stop, &mut || {
            answer = poll()?;
            Ok(answer.is_some())
        })?;
        Ok(answer)
    }

    /// For a user whose groups have changed. Over a lasting master connection they count only after a reset.
    pub fn renew_login(&self) {
        if self.route.properties().logs_in_afresh {
            self.connection.reset();
        }
    }
}

impl Deref for HostConnection {
    type Target = dyn Connection;

    fn deref(&self) -> &Self::Target {
        &*self.connection
    }
}
