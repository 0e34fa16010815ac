//! The facts about a host's Python. Where it has none, `setup` leaves them null for the controller to fill in.

use sdk::prelude::*;

pub struct PythonFacts {
    pub executable: String,
    pub version: [u32; 3],
}

impl PythonFacts {
    pub fn python_version(&self) -> Json {
        self.version.map(|part| part.to_string()).join(".").into()
    }

    pub fn python(&self) -> Json {
        let [major, minor, micro] = self.version;
        Json::from(fields! {
            version: fields! { major: major, minor: minor, micro: micro, releaselevel: "final", serial: 0 },
            version_info: (major, minor, micro, "final", 0),
            executable: self.executable,
            has_sslcontext: true,
            r#type: "cpython",
        })
    }
}

/// A key in the result of `setup`: a local fact is a script for Python, and the host has none.
pub const SCRIPT_LACKS_PYTHON: &str = "_errand_script_lacks_python";
/// Another: the architecture of a host that has no Python and could be lent one.
pub const ARCHITECTURE: &str = "_errand_architecture";
