//! A scratch folder in which unit tests run modules for real.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;

use protocol::{Json, ModuleRequest};

use crate::system::{Native, NoPeer};
use crate::{Module, execute_module, find};

/// Made without the tempfile crate, which every module's program would then have to build.
struct Folder(PathBuf);

impl Drop for Folder {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.0);
    }
}

#[derive(Clone)]
pub struct Host {
    folder: Rc<Folder>,
    check: bool,
    own_module: Option<&'static Module>,
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl Host {
    pub fn new() -> Self {
        let folder = std::env::temp_dir().join(format!(".errand-test-{:016x}", fastrand::u64(..)));
        fs::create_dir(&folder).unwrap();
        Self { folder: Rc::new(Folder(folder)), check: false, own_module: None }
    }

    /// One that knows this module by its name, as well as the built-in ones.
    pub fn with(module: &'static Module) -> Self {
        Self { own_module: Some(module), ..Self::new() }
    }

    /// The same folder, in check mode.
    pub fn checking(&self) -> Self {
        Self { check: true, ..self.clone() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.0.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn mode(&self, name: &str) -> u32 {
        fs::metadata(self.path(name)).unwrap().mode() & 0o7777
    }

    /// Every path below the folder, with its mode, owner and content.
    pub fn snapshot(&self) -> Vec<(PathBuf, u32, u32, Vec<u8>)> {
        let (mut entries, mut folders) = (Vec::new(), vec![self.path("")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let metadata = path.symlink_metadata().unwrap();
                folders.extend(metadata.is_dir().then(|| path.clone()));
                entries.push((path.clone(), metadata.mode(), metadata.uid(), fs::read(path).unwrap_or_default()));
            }
        }
        entries.sort();
        entries
    }

    pub fn request(&self, module: &str, args: Json) -> ModuleRequest {
        let (args, cwd) = (args.as_object().unwrap().clone(), self.folder.0.to_str().map(str::to_owned));
        ModuleRequest { module: module.into(), args, cwd, check: self.check, diff: true, ..ModuleRequest::default() }
    }

    pub fn run(&self, module: &str, args: Json) -> Json {
        let own = self.own_module.filter(|own| own.name == module);
        self.run_module(own.or_else(|| find(module)).unwrap(), args)
    }

    pub fn run_module(&self, module: &Module, args: Json) -> Json {
        execute_module(module, &self.request(module.name, args), &Native, &NoPeer).result.into()
    }

    /// Asserts that check mode predicts a change and writes nothing, that the run then makes it, and that a repeat
    /// changes nothing. Returns the result of the run that made the change.
    #[track_caller]
    pub fn converge(&self, module: &str, args: Json) -> Json {
        let before = self.snapshot();
        let predicted = self.checking().run(module, args.clone());
        assert_eq!(predicted["changed"], true, "{predicted}");
        assert_eq!(self.snapshot(), before, "check mode wrote something");
        let result = self.run(module, args.clone());
        assert!(result["changed"] == true && result["failed"] != true, "{result}");
        let after = self.snapshot();
        let repeated = self.run(module, args);
        assert_eq!(repeated["changed"], false, "{repeated}");
        assert_eq!(self.snapshot(), after, "the repeat wrote something");
        result
    }

    /// Asserts that the module fails and leaves everything as it was. Returns its message.
    #[track_caller]
    pub fn refuses(&self, module: &str, args: Json) -> String {
        let before = self.snapshot();
        let result = self.run(module, args);
        assert_eq!(result["failed"], true, "{result}");
        assert_eq!(self.snapshot(), before, "the failure left a trace");
        result["msg"].as_str().unwrap().to_owned()
    }
}
