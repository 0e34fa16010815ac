//! Whether a task leaves a line in its host's syslog, and what stays out of it.

use base::config::settings::module::{DEFAULT_NO_TARGET_SYSLOG, DEFAULT_SYSLOG_FACILITY};
use base::diagnostic::{Result, warn};
use base::value::Map;
use protocol::Syslog;
use transport::connection::HostSettings;

use super::Task;

const USER: u8 = 1;

impl Task<'_> {
    /// The name of the facility, unless the task is to leave no line.
    pub(super) fn syslog_facility(&self) -> Result<Option<String>> {
        let config = &self.templar.environment().config;
        let settings = HostSettings { variable: &|name| self.target_templar.resolve(name), config };
        if self.no_log || settings.get(&DEFAULT_NO_TARGET_SYSLOG)?.flag()? {
            return Ok(None);
        }
        let facility = settings.get(&DEFAULT_SYSLOG_FACILITY)?;
        if sdk::syslog::facility(facility.as_str()).is_none() {
            warn(facility.refuse("a facility such as LOG_LOCAL0").hint("LOG_USER is used instead, as in Ansible."));
        }
        Ok(Some(facility.as_str().into()))
    }

    /// For a request with these arguments.
    pub(super) fn syslog(&self, args: &Map) -> Result<Option<Syslog>> {
        let Some(name) = self.syslog_facility()? else { return Ok(None) };
        let vaulted = args.named().filter(|(_, value)| value.reveals_secret());
        let hidden = vaulted.map(|(name, _)| name.to_owned()).collect();
        Ok(Some(Syslog { facility: sdk::syslog::facility(&name).unwrap_or(USER), hidden }))
    }
}
