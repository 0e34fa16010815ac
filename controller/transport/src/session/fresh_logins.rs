//! Ends the runners that would be in a task's way, where Ansible keeps no login between tasks.
//!
//! An idle runner of one user blocks another's `usermod`, and one in a chroot blocks `umount` on the controller.

use std::sync::Arc;

use base::diagnostic::trace;

use super::{Endpoint, Sessions, shut_down};

impl Sessions {
    /// Call it before each use of the endpoint's link.
    pub(super) fn close_blocking_logins(&self, endpoint: &Endpoint) {
        let mut logins = self.fresh_logins.lock();
        let in_the_way: Vec<_> = if endpoint.is_local() {
            logins.extract_if(|_, route| route.properties().holds_local_mounts).collect()
        } else if logins.get(&endpoint.host).is_some_and(|route| **route == *endpoint.route) {
            return;
        } else {
            let previous = logins.remove_entry(&endpoint.host);
            if endpoint.route.properties().logs_in_afresh {
                logins.insert(endpoint.host.clone(), endpoint.route.clone());
            }
            previous.into_iter().collect()
        };
        drop(logins);
        for (host, route) in in_the_way {
            let (key, mut links) = ((Some(host), route), self.links.lock());
            let is_idle = links.get(&key).is_some_and(|link| Arc::strong_count(link) == 1);
            if !is_idle {
                continue;
            }
            let Some(link) = links.remove(&key) else { continue };
            drop(links);
            trace(link.connection.host(), || "CLOSE the idle connection, which could be in another task's way".into());
            shut_down(&[link]);
        }
    }
}
