//! A scratch folder in which unit tests run modules for real.
//!
//! A [`Host`] is a fresh folder, in which a task's relative paths start. [`Host::converge`] asserts what must hold of any
//! task that changes something, and [`Host::refuses`] what must hold of any that is rejected.

use std::ops::Deref;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::rc::Rc;
use std::{fmt, fs};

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
        self.run_module(self.module(module), args)
    }

    fn module(&self, name: &str) -> &'static Module {
        let own = self.own_module.filter(|own| own.name == name);
        own.or_else(|| find(name)).unwrap_or_else(|| panic!("there is no module called {name}"))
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
        assert!(predicted["changed"] == true && predicted["failed"] != true, "{predicted}");
        assert_eq!(self.snapshot(), before, "check mode wrote something");
        let result = self.run(module, args.clone());
        assert!(result["changed"] == true && result["failed"] != true, "{result}");
        let after = self.snapshot();
        let repeated = self.run(module, args);
        assert!(repeated["changed"] == false && repeated["failed"] != true, "{repeated}");
        assert_eq!(self.snapshot(), after, "the repeat wrote something");
        result
    }

    /// Asserts that the module fails and leaves everything as it was. A crash or a misspelt parameter does not count.
    #[track_caller]
    pub fn refuses(&self, module: &str, args: Json) -> Refusal {
        for problem in self.module(module).check_literal(args.as_object().unwrap(), &[]) {
            assert!(!problem.message.starts_with("Unsupported parameters"), "{}", problem.message);
        }
        let before = self.snapshot();
        let result = self.run(module, args);
        assert_eq!(result["failed"], true, "{result}");
        let message = result["msg"].as_str().unwrap();
        assert!(!message.contains(" module crashed: "), "{message}");
        assert_eq!(self.snapshot(), before, "the failure left a trace");
        Refusal(message.to_owned())
    }
}

/// The message with which a module failed.
#[derive(Debug)]
#[must_use = "a module can fail for many reasons: name the expected one with `.saying(\"...\")`"]
pub struct Refusal(String);

impl Refusal {
    /// Asserts that the message contains `text`.
    #[track_caller]
    pub fn saying(&self, text: &str) {
        assert!(!text.is_empty() && self.0.contains(text), "expected {text:?} in {:?}", self.0);
    }
}

impl Deref for Refusal {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl PartialEq<&str> for Refusal {
    fn eq(&self, other: &&str) -> bool {
        self.0 == *other
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::Host;
    use crate::prelude::*;

    params! {
        Params {
            /// Whether to panic.
            crash: bool,
        }
    }

    module! {
        /// Always fails.
        name: "fails",
        params: Params,
        run: |params: Params, _| if params.crash { panic!("on purpose") } else { Err(failure!("not today")) },
        features: [],
        returns: {},
        examples: "",
    }

    #[test]
    fn a_refusal_has_its_message() {
        let refusal = Host::with(&MODULE).refuses("fails", json!({"crash": false}));
        refusal.saying("today");
        assert_eq!(refusal, "not today");
    }

    #[test]
    #[should_panic(expected = "expected \"tomorrow\"")]
    fn another_message_fails_the_test() {
        Host::with(&MODULE).refuses("fails", json!({"crash": false})).saying("tomorrow");
    }

    #[test]
    #[should_panic(expected = "The fails module crashed")]
    fn a_crash_is_no_refusal() {
        Host::with(&MODULE).refuses("fails", json!({"crash": true})).saying("on purpose");
    }

    #[test]
    #[should_panic(expected = "Unsupported parameters")]
    fn a_misspelt_parameter_is_no_refusal() {
        Host::with(&MODULE).refuses("fails", json!({"crsah": false})).saying("missing required arguments");
    }
}
