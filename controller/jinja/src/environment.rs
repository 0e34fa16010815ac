//! What all templates of a run share: settings, the vault, and compiled templates.

use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use base::collections::Catalog;
use base::config::settings::template::DEFAULT_JINJA2_EXTENSIONS;
use base::config::{Config, decode, exact_file, not_text};
use base::diagnostic::{Result, Source};
use base::value::{Text, Value};
use base::vault::Vault;
use base::yaml::FileCache;
use foldhash::HashMap;
use parking_lot::RwLock;
use pycompat::bytes;

use super::context::ExternalPlugins;
use super::plugin_kind::PluginKind;
use super::syntax::{self, Extensions, FileRole, Form, Syntax, tree::Template};
use super::tracking;

pub struct Environment {
    pub config: Config,
    pub vault: Vault,
    pub catalog: Arc<Catalog>,
    /// The YAML files that have been read. Like the templates, they are left for the end of the process to free.
    pub yaml_files: ManuallyDrop<FileCache>,
    external: OnceLock<Arc<dyn ExternalPlugins>>,
    /// One table for each `Form`.
    inline: ManuallyDrop<[InlineTemplates; 3]>,
    files: RwLock<HashMap<(PathBuf, FileRole, Syntax), CompiledFile>>,
}

type InlineTemplates = RwLock<HashMap<Arc<str>, Arc<Template>>>;

struct CompiledFile {
    content: Vec<u8>,
    template: Arc<Template>,
}

impl Environment {
    pub fn new(config: Config, vault: Vault) -> Arc<Self> {
        Arc::new(Self {
            catalog: Catalog::new(&config).into(),
            config,
            vault,
            yaml_files: ManuallyDrop::default(),
            external: OnceLock::new(),
            inline: Default::default(),
            files: RwLock::default(),
        })
    }

    /// A file that the author wrote. It is parsed once for as long as its bytes stay the same.
    pub fn load_yaml(&self, path: &Path) -> Result<Value> {
        tracking::note_path(path);
        self.yaml_files.load(path, &self.vault, tracking::is_rendering_quietly())
    }

    /// Names the source of the filters, tests and lookups that are not built in. The first one stays.
    pub fn set_external_plugins(&self, plugins: Arc<dyn ExternalPlugins>) {
        _ = self.external.set(plugins);
    }

    pub(super) fn external_plugins(&self) -> Option<&dyn ExternalPlugins> {
        self.external.get().map(Arc::as_ref)
    }

    fn extensions(&self) -> Extensions {
        Extensions::named(self.config.list(&DEFAULT_JINJA2_EXTENSIONS))
    }

    pub(super) fn compile(&self, text: &Text, form: Form) -> Result<Arc<Template>> {
        let table = &self.inline[form as usize];
        if let Some(template) = table.read().get(text.as_str()) {
            return Ok(template.clone());
        }
        tracking::outside_memory_limit(|| {
            let template = Arc::new(syntax::compile_inline(text, form, self.extensions())?);
            table.write().insert(text.shared(), template.clone());
            Ok(template)
        })
    }

    /// The plugins that a template or a bare expression names. One that does not compile names none.
    pub fn plugins_in_text(&self, text: &Text, is_expression: bool) -> Vec<(PluginKind, String)> {
        named_plugins(self.compile(text, if is_expression { Form::Expression } else { Form::Template }))
    }

    pub fn plugins_in_file(&self, path: &Path) -> Vec<(PluginKind, String)> {
        named_plugins(self.compile_file(path, FileRole::Main, &Syntax::default()))
    }

    /// The file is read each time, since a task may have changed it, and compiled only if it differs.
    pub(super) fn compile_file(&self, path: &Path, role: FileRole, syntax: &Syntax) -> Result<Arc<Template>> {
        let (content, encrypted) = self.vault.read_file(path)?;
        let key = (path.to_owned(), role, syntax.clone());
        if let Some(file) = self.files.read().get(&key).filter(|file| file.content == content) {
            return Ok(file.template.clone());
        }
        // As in Ansible, bytes that are not UTF-8 pass through, and so does a UTF-8 mark unless it would hide the header.
        let text: &str = &match exact_file::is_utf16(&content) || content.starts_with("\u{feff}#jinja2:".as_bytes()) {
            true => decode(&content).checked(path)?.into(),
            false => bytes::decode(&content),
        };
        // Its tags would be copied to the host as they are.
        if text.contains("{\0") {
            return Err(not_text(path, 1).with_kind(base::diagnostic::DiagnosticKind::General));
        }
        let source = Source::of_file(path, text, encrypted);
        let mut template = syntax::compile_file(text, source, role, syntax, self.extensions())?;
        template.is_secret = encrypted;
        let template = Arc::new(template);
        self.files.write().insert(key, CompiledFile { content, template: template.clone() });
        Ok(template)
    }
}

fn named_plugins(template: Result<Arc<Template>>) -> Vec<(PluginKind, String)> {
    template.iter().flat_map(|template| &template.uses).map(|(kind, name)| (*kind, name.to_string())).collect()
}
