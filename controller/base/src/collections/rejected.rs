//! The modules that `plugin_filters_cfg` forbids.

use std::path::Path;

use protocol::Json;

use super::Catalog;
use crate::config::settings::plugins::PLUGIN_FILTERS_CFG;
use crate::diagnostic::{Context, Diagnostic, Result};
use crate::yaml::SideFile;

const DEFAULT_FILE: &str = "/etc/ansible/plugin_filters.yml";

impl Catalog {
    pub fn refuse_if_rejected(&self, module: &str) -> Result<()> {
        let rejected = self.rejected.get_or_init(|| self.read_rejected()).as_ref().map_err(Clone::clone)?;
        if !rejected.iter().any(|name| name == module) {
            return Ok(());
        }
        Err(Diagnostic::parse(format!(
            "couldn't resolve module/action '{module}'. It is on the reject list of plugin_filters_cfg."
        ))
        .hint("Use another module."))
    }

    fn read_rejected(&self) -> Result<Vec<String>> {
        let by_default = || Path::new(DEFAULT_FILE).exists().then_some(DEFAULT_FILE);
        let Some(file) = self.config.text(&PLUGIN_FILTERS_CFG).or_else(by_default) else { return Ok(Vec::new()) };
        let filters = SideFile::read(file.as_ref()).context(|| "Unable to read plugin_filters_cfg")?.data;
        match filters.get("module_rejectlist").or(filters.get("module_blacklist")) {
            Some(Json::Null) => Ok(Vec::new()),
            Some(Json::Array(names)) if names.iter().any(|name| name == "stat") => Err(Diagnostic::new(format!(
                "The stat module was specified in the module reject list file, {file}, but Ansible will not function without the stat module.  Please remove stat from the reject list."
            ))),
            Some(Json::Array(names)) => Ok(names.iter().map(pycompat::json::to_str).collect()),
            _ => Err(Diagnostic::parse(format!("{file} has no list under 'module_rejectlist'."))),
        }
    }
}
