//! A module that only looks.

use std::io::{self, Write};
use std::process::ExitCode;

use module_runner::prelude::*;
use module_runner::target::digest::{Algorithm, Hasher};

module! {
    /// Give a file's digest and size
    name: "filehash",
    params: Params,
    run: run,
    features: [Check],
    returns: {
        /// The digest, in hex.
        digest: str,
        /// The number of bytes.
        size: int,
    },
    examples: "\n- filehash: {path: /etc/hosts}\n",
}

params! {
    Params {
        /// The file.
        path: Path,
        /// The hash function.
        algorithm: Algorithm = "sha256",
    }
}

fn main() -> ExitCode {
    module_runner::standalone::main(&MODULE)
}

fn run(params: Params, target: &mut Target) -> Result {
    let path = &params.path;
    // A pipe or a device may never end.
    if target.stat(path)?.is_some_and(|stat| !stat.is_file()) {
        return Err(failure!("{path} is not a regular file.").parameter("path"));
    }
    let mut measure = Measure::new(params.algorithm);
    target.try_read_into(path, &mut measure).map_err(|error| Failure::io("read", path, &error))?;
    Ok(measure.finish())
}

/// Takes both from one pass, so they agree even if the file is growing.
struct Measure {
    hasher: Hasher,
    size: u64,
}

impl Measure {
    fn new(algorithm: Algorithm) -> Self {
        Self { hasher: Hasher::new(algorithm), size: 0 }
    }

    fn finish(self) -> JsonMap {
        fields! { digest: self.hasher.finish(), size: self.size }
    }
}

impl Write for Measure {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_measured_as_a_whole() {
        let mut measure = Measure::new(Algorithm::Md5);
        measure.write_all(b"a").and(measure.write_all(b"bc")).unwrap();
        assert_eq!(measure.finish(), fields! { digest: "900150983cd24fb0d6963f7d28e17f72", size: 3 });
    }
}
