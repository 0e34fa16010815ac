//! Where the files that tasks and lookups name are looked for.

use std::path::{Path, PathBuf};

use base::config::paths;
use base::diagnostic::{Diagnostic, Result};
use base::value::Value;

use crate::tracking;
use crate::variables::Variables;

/// The folders that these variables name: those of the role and the task's file, then the playbook's.
pub struct SearchPath<'a>(pub(crate) &'a dyn Variables);

impl SearchPath<'_> {
    /// `ansible_search_path`, then the playbook's folder.
    pub fn folders(&self) -> Result<Vec<PathBuf>> {
        let listed = self.0.get("ansible_search_path")?.unwrap_or_default();
        let mut folders: Vec<PathBuf> =
            listed.as_list().unwrap_or_default().iter().filter_map(Value::as_str).map(PathBuf::from).collect();
        let base = self.base_folder()?;
        if !folders.contains(&base) {
            folders.push(base);
        }
        Ok(folders)
    }

    pub fn base_folder(&self) -> Result<PathBuf> {
        let folder = self.0.get("playbook_dir")?;
        Ok(paths::absolute(Path::new(folder.as_ref().and_then(Value::as_str).unwrap_or("."))))
    }

    /// Every place where a lookup may find the file `name`, best first.
    pub fn candidates(&self, folder: &str, name: &str) -> Result<Vec<PathBuf>> {
        self.places(folder, name, self.0.get("role_path")?.is_some())
    }

    /// With `looks_above`, a folder right below a role's tasks folder stands for that too, as it does for lookups.
    fn places(&self, folder: &str, name: &str, looks_above: bool) -> Result<Vec<PathBuf>> {
        if name.starts_with(['/', '~']) {
            return Ok(vec![paths::resolve(name, Path::new("/"))]);
        }
        let repeats_folder = name.split('/').next() == Some(folder);
        let with_folder = |parent: &Path| (!repeats_folder).then(|| parent.join(folder).join(name));
        let mut places = Vec::new();
        for base in self.folders()? {
            let mut nearby = base.ancestors().take(if looks_above { 2 } else { 1 });
            // A role's tasks folder stands for the role too.
            if let Some(tasks) = nearby.find(|it| it.ends_with("tasks") && is_role_tasks(it)) {
                places.extend(tasks.parent().and_then(with_folder));
                if tasks != base {
                    places.push(tasks.join(name));
                }
            }
            places.extend(with_folder(&base));
            places.push(base.join(name));
        }
        Ok(places)
    }

    pub fn try_find_file(&self, folder: &str, name: &str) -> Result<Option<PathBuf>> {
        let found = self.candidates(folder, name)?.into_iter().find(|path| is_there(path));
        // Reading a pipe would take its content away, and what the kernel shows differs each time.
        if tracking::is_ahead() && found.as_deref().is_some_and(|path| !is_steady(path)) {
            tracking::refuse_if_ahead()?;
        }
        Ok(if name.is_empty() { None } else { found })
    }

    /// Looks for a task's file along the search path, with and without `folder`: `files`, `templates` or `vars`.
    pub fn find_file(&self, folder: &str, name: &str) -> Result<PathBuf> {
        let places = self.places(folder, name, false)?;
        if let Some(path) = places.iter().find(|path| is_there(path) && !name.is_empty()) {
            return Ok(path.clone());
        }
        let tried: String = places.iter().map(|path| format!("\n\t{}", path.display())).collect();
        Err(Diagnostic::new(format!(
            "Could not find or access '{name}'\nSearched in:{tried} on the Ansible Controller."
        )))
    }
}

fn is_there(path: &Path) -> bool {
    tracking::note_path(path);
    path.exists()
}

fn is_steady(path: &Path) -> bool {
    let real = paths::real(path);
    (real.is_file() || real.is_dir()) && !["/proc", "/sys", "/dev"].iter().any(|folder| real.starts_with(folder))
}

fn is_role_tasks(folder: &Path) -> bool {
    ["main.yml", "main.yaml", "main", "../meta/main.yml", "../meta/main.yaml"]
        .iter()
        .any(|file| folder.join(file).exists())
}
