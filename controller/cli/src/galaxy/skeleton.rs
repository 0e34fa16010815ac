//! The files that a new role or collection starts with.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base::config::Config;
use base::config::settings::tools::*;
use base::diagnostic::{Context, Diagnostic, Result};
use base::value::Map;
use base::vault::Vault;
use jinja::{Environment, FileOptions, Templar};
use pycompat::{bytes, regex};

use super::requirements::is_plain_name;
use super::{StagingDir, tree};
use crate::galaxy::names::is_collection_name;

/// A name that ends in `/` is a folder, and one that ends in `.j2` a template.
type SkeletonFiles = &'static [(&'static str, &'static str)];

const ROLE: SkeletonFiles = &[
    (
        "README.md.j2",
        "# {{ role_name }}\n\nSay what the role does, which variables it takes, and how a play uses it.\n",
    ),
    ("defaults/main.yml", "---\n# Values that the role's users are meant to override.\n"),
    ("files/", ""),
    ("handlers/main.yml", "---\n# Tasks that run once, after another task has notified them.\n"),
    (
        "meta/main.yml.j2",
        "---\ngalaxy_info:\n  author: {{ author | to_json }}\n  description: {{ description | to_json }}\n  \
         license: {{ license | to_json }}\n  min_ansible_version: {{ min_ansible_version | string | to_json }}\n  \
         galaxy_tags: []\n\n# Roles that run before this one.\ndependencies: []\n",
    ),
    ("tasks/main.yml", "---\n# The role starts here.\n"),
    ("templates/", ""),
    ("tests/inventory", "localhost\n"),
    ("tests/test.yml.j2", "---\n- name: Try the role\n  hosts: localhost\n  roles:\n    - {{ role_name }}\n"),
    ("vars/main.yml", "---\n# Values that the role keeps to itself.\n"),
];

const COLLECTION: SkeletonFiles = &[
    ("README.md.j2", "# {{ namespace }}.{{ collection_name }}\n\nSay what the collection holds, and who it is for.\n"),
    ("docs/", ""),
    (
        "galaxy.yml.j2",
        "---\nnamespace: {{ namespace }}\nname: {{ collection_name }}\nversion: {{ version }}\nreadme: README.md\n\
         authors: {{ authors | to_json }}\ndescription: {{ description | to_json }}\nlicense: []\ntags: []\n\n\
         # Other collections, each with a range of versions.\ndependencies: {}\n\n\
         # Patterns for the files that are not to be installed.\nbuild_ignore: []\n",
    ),
    ("meta/runtime.yml", "---\nrequires_ansible: \">=2.15.0\"\n"),
    ("plugins/README.md", "Each kind of plugin has a folder here, such as `modules`, `filter` or `lookup`.\n"),
    ("roles/", ""),
];

pub struct Skeleton<'a> {
    pub config: &'a Config,
    /// The folder to create it in.
    pub parent: &'a Path,
    /// A skeleton of the user's own.
    pub own: Option<&'a Path>,
    pub extra_vars: Map,
    pub force: bool,
}

impl Skeleton<'_> {
    pub fn create_role(&self, name: &str) -> Result<()> {
        if !is_plain_name(name) && !Path::new(name).is_absolute() {
            return Err(
                Diagnostic::new(format!("'{name}' is no name for a role.")).hint("Give its folder with --init-path.")
            );
        }
        let mut vars =
            Map::new().with("role_name", name).with("role_type", "default").with("min_ansible_version", "2.15");
        for key in ["author", "company", "license", "issue_tracker_url", "documentation_url"] {
            vars.insert(key, "");
        }
        let own = self.own.or(self.config.text(&GALAXY_ROLE_SKELETON).map(Path::new));
        self.create(
            name,
            own.ok_or(ROLE),
            &GALAXY_ROLE_SKELETON_IGNORE,
            |path| path == "templates",
            vars.with("dependencies", Vec::new()),
        )
    }

    pub fn create_collection(&self, name: &str) -> Result<()> {
        let (namespace, short) = match name.split_once('.') {
            Some(parts) if is_collection_name(name) => parts,
            _ => return Err(super::names::invalid_collection_name(name)),
        };
        let mut vars = Map::new().with("namespace", namespace).with("collection_name", short).with("version", "1.0.0");
        for key in ["authors", "license", "build_ignore"] {
            vars.insert(key, Vec::new());
        }
        for key in ["repository", "documentation", "homepage", "issues"] {
            vars.insert(key, "");
        }
        let (own, folder) =
            (self.own.or(self.config.text(&GALAXY_COLLECTION_SKELETON).map(Path::new)), name.replace('.', "/"));
        self.create(
            &folder,
            own.ok_or(COLLECTION),
            &GALAXY_COLLECTION_SKELETON_IGNORE,
            |path| {
                path == "playbooks/templates"
                    || (path.ends_with("templates") && path.ancestors().nth(2) == Some("roles".as_ref()))
            },
            vars.with("readme", "README.md"),
        )
    }

    fn create(
        &self,
        name: &str,
        source: Result<&Path, SkeletonFiles>,
        ignored: &base::config::Setting,
        holds_templates: fn(&Path) -> bool,
        vars: Map,
    ) -> Result<()> {
        let target = base::config::paths::absolute(&self.parent.join(name));
        if target.exists() && !(self.force && target.is_dir()) {
            let error = Diagnostic::new(format!(
                "- the directory {} already exists. You can use --force to re-initialize this directory.",
                target.display()
            ));
            return Err(error.hint("--force replaces a folder, with all that is in it."));
        }
        let staging = StagingDir::within(target.parent().unwrap_or(self.parent));
        let folder = match source {
            Ok(own) => {
                tree::refuse_own_source(own, &target)?;
                let left_out = self.matching_paths(own, ignored)?;
                tree::copy(own, &staging, false, &|path| !left_out.contains(path))?
            }
            Err(files) => {
                let folder = staging.fresh_folder()?;
                for (path, content) in files {
                    let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
                    fs::create_dir_all(folder.join(parent))?;
                    if !name.is_empty() {
                        fs::write(folder.join(path), content)?;
                    }
                }
                folder
            }
        };
        self.render(&folder, holds_templates, vars.with("description", ""))?;
        tree::place(&folder, &target, &staging)
    }

    /// The paths below `root` that start with a match of one of the setting's patterns.
    fn matching_paths(&self, root: &Path, patterns: &base::config::Setting) -> Result<HashSet<PathBuf>> {
        let (entries, mut matching) = (tree::walk(root, &|_| true)?, HashSet::new());
        for pattern in self.config.list(patterns) {
            let refuse = |error| Diagnostic::new(format!("{} has '{pattern}': {error}", patterns.name));
            let expression = regex::compile(pattern, regex::Flags::default()).map_err(refuse)?;
            for (path, _) in &entries {
                if expression.match_start(&path.to_string_lossy()).map_err(refuse)?.is_some() {
                    matching.insert(path.clone());
                }
            }
        }
        Ok(matching)
    }

    /// What is in a folder that `holds_templates` is for a play to render.
    fn render(&self, folder: &Path, holds_templates: fn(&Path) -> bool, mut vars: Map) -> Result<()> {
        vars.update(&self.extra_vars);
        let templar = Templar::new(Environment::new(self.config.clone(), Vault::default()), Arc::new(vars));
        for (name, metadata) in tree::walk(folder, &|path| !holds_templates(path))? {
            let path = folder.join(&name);
            if metadata.is_file() && path.extension().is_some_and(|ending| ending == "j2") {
                let text = templar.render_file(&path, &FileOptions::default());
                fs::write(&path, bytes::encode(&text.context(|| format!("Unable to render {}", name.display()))?))?;
                fs::rename(&path, path.with_extension(""))?;
            }
        }
        Ok(())
    }
}
