//! What installers have recorded of packages: which names each provides, and which others it requires.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use base::config::paths::children;

pub struct Distributions(Vec<Distribution>);

pub struct Distribution {
    /// Its `.dist-info`.
    pub folder: PathBuf,
    name: String,
}

impl Distributions {
    pub fn read(sites: &[PathBuf]) -> Self {
        let folders = sites
            .iter()
            .flat_map(|site| children(site))
            .filter(|it| it.extension().is_some_and(|it| it == "dist-info"));
        let describe = |folder: PathBuf| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            Distribution { name: normalised(name.split('-').next().unwrap_or_default()), folder }
        };
        Self(folders.map(describe).collect())
    }

    pub fn has_any(site: &Path) -> bool {
        !Self::read(&[site.into()]).0.is_empty()
    }

    /// There are several for a namespace, such as `google`.
    pub fn providing(&self, site: &Path, name: &str) -> Vec<&Distribution> {
        self.0.iter().filter(|it| it.folder.parent() == Some(site) && it.top_level_names().contains(name)).collect()
    }

    /// The names that go along with a package that imports `imported`: the rest of its distribution, all that this requires,
    /// and what it imports of its extras. What else it imports is for plugging into other programs, which may be large.
    pub fn needed_by(&self, own: &Distribution, imported: &BTreeSet<String>) -> BTreeSet<String> {
        let mut needed = own.top_level_names();
        let metadata = own.text_of("METADATA");
        let headers = metadata.lines().take_while(|line| !line.is_empty());
        for requirement in headers.filter_map(|line| line.strip_prefix("Requires-Dist:")).map(str::trim) {
            let name = requirement.split(|letter: char| !letter.is_alphanumeric() && !"-_.".contains(letter)).next();
            let name = normalised(name.unwrap_or_default());
            // A package that was built with cffi needs only its back end.
            let is_optional = requirement.contains("extra") || name == "cffi";
            match self.0.iter().find(|it| it.name == name).map(Distribution::top_level_names) {
                Some(names) if is_optional => needed.extend(names.intersection(imported).cloned()),
                Some(names) => needed.extend(names),
                // A system's packages often have no such record.
                None => needed.extend(imported.iter().filter(|it| name.contains(&normalised(it))).cloned()),
            }
        }
        needed
    }
}

impl Distribution {
    fn text_of(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(file)).unwrap_or_default()).into()
    }

    fn top_level_names(&self) -> BTreeSet<String> {
        let listed = self.text_of("RECORD") + "\n" + &self.text_of("top_level.txt");
        let names = listed.lines().filter_map(|line| line.split(['/', '.', ',']).next());
        names
            .filter(|name| !name.is_empty() && !name.contains('-') && *name != "__pycache__")
            .map(String::from)
            .collect()
    }

    /// Those that a package reads to learn its own version.
    pub fn metadata_files(&self) -> impl Iterator<Item = PathBuf> {
        ["METADATA", "entry_points.txt"].into_iter().map(|file| self.folder.join(file)).filter(|file| file.is_file())
    }
}

fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
