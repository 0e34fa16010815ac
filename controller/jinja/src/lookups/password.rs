//! The `password` lookup: makes a password once, and keeps it in a file on the controller.

use std::fs::{DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use base::config::{exact_file, paths};
use base::diagnostic::{Context, Diagnostic, Result, warn};
use base::value::Value;

use super::options::{LookupOptions, text_terms};
use super::{Lookup, impure};
use crate::call::FunctionCall;
use crate::filters::password::Scheme;
use crate::stdlib::random::Random;

pub(super) const LOOKUPS: &[Lookup] = &[impure("password", password)];

const LOWER: &str = "abcdefghijklmnopqrstuvwxyz";
const UPPER: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
const DIGITS: &str = "0123456789";
const PUNCTUATION: &str = r##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##;
const WHITESPACE: &str = " \t\n\r\x0b\x0c";

/// The constant of that name in Python's `string` module, or else the characters themselves.
pub fn character_set(name: &str) -> String {
    match name {
        "ascii_lowercase" => LOWER.into(),
        "ascii_uppercase" => UPPER.into(),
        "ascii_letters" => [LOWER, UPPER].concat(),
        "digits" => DIGITS.into(),
        "hexdigits" => [DIGITS, "abcdefABCDEF"].concat(),
        "octdigits" => "01234567".into(),
        "punctuation" => PUNCTUATION.into(),
        "whitespace" => WHITESPACE.into(),
        "printable" => [DIGITS, LOWER, UPPER, PUNCTUATION, WHITESPACE].concat(),
        characters => characters.into(),
    }
}

fn generate(options: &LookupOptions) -> Result<String> {
    let sets = match options.get("chars") {
        None => vec!["ascii_letters".into(), "digits".into(), ".,:-_".into()],
        Some(_) => options.list("chars"),
    };
    let alphabet = sets.iter().map(|name| character_set(name)).collect::<String>().replace(['"', '\''], "");
    Random::new(options.text("seed").map(Value::from).as_ref())?.text(&alphabet, options.size_or("length", 20)?)
}

/// A password file: `password salt=... ident=...`
#[derive(Clone, PartialEq)]
struct Record {
    password: String,
    salt: Option<String>,
    ident: Option<String>,
}

impl Record {
    fn parse(content: &str) -> Self {
        let content = content.trim_end();
        let Some((password, rest)) = content.rsplit_once(" salt=") else {
            return Self { password: content.into(), salt: None, ident: None };
        };
        let (salt, ident) =
            rest.rsplit_once(" ident=").map_or((rest, None), |(salt, ident)| (salt, Some(ident.into())));
        Self { password: password.into(), salt: Some(salt.into()), ident }
    }

    /// Adds what hashing needs, so that the hash is the same on every run.
    fn prepare(&mut self, scheme: Scheme, ident: Option<String>) -> Result<()> {
        if self.salt.is_none() {
            self.salt = Some(scheme.random_salt(scheme.salt_size())?);
        }
        if let Some((stored, wanted)) =
            self.ident.as_ref().zip(ident.as_ref()).filter(|(stored, wanted)| stored != wanted)
        {
            return Err(Diagnostic::new(format!(
                "The ident parameter provided ({wanted}) does not match the stored one ({stored})."
            )));
        }
        self.ident = self.ident.take().or(ident).or((scheme == Scheme::Bcrypt).then(|| "2b".into()));
        Ok(())
    }

    fn save(&self, path: &Path, folder: &Path) -> std::io::Result<()> {
        let field =
            |name, value: &Option<String>| value.as_ref().map(|value| format!(" {name}={value}")).unwrap_or_default();
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{}{}{}", self.password, field("salt", &self.salt), field("ident", &self.ident))?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|error| error.error)
    }
}

fn load_or_create(path: &Path, complete: impl Fn(Option<Record>) -> Result<Record>) -> Result<Record> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let folder = path.parent().unwrap_or(Path::new("/"));
    let failure = || format!("Unable to keep a password in '{}'", path.display());
    DirBuilder::new().recursive(true).mode(0o700).create(folder).context(failure)?;
    // Hosts run side by side, and all must get the same password.
    let lock = File::open(folder).context(failure)?;
    lock.lock().context(failure)?;
    let stored = match std::fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        other => Some(other.context(failure)?),
    };
    let mark = |content| exact_file::byte_order_mark(content, &path, "and all of its bytes count as the password");
    if let Some(warning) = stored.as_deref().and_then(mark) {
        warn(warning);
    }
    let stored = stored.map(|content| Record::parse(&pycompat::bytes::decode(&content)));
    let record = complete(stored.clone())?;
    if stored.as_ref() != Some(&record) {
        record.save(&path, folder).context(failure)?;
    }
    Ok(record)
}

fn password(call: &mut FunctionCall) -> Result<Vec<Value>> {
    let (shared, mut found) =
        (LookupOptions::take(call, &["length", "encrypt", "chars", "ident", "seed"])?.of("password"), Vec::new());
    for term in text_terms(call)? {
        let (first, rest) = term.split_once(' ').unwrap_or((&term, ""));
        let (more, mut options) = shared.with_term(&rest.into())?;
        // Within the term, two commas stand for one.
        if let Some(sets) = options.text("chars").filter(|_| rest.contains("chars=")) {
            options.set("chars", sets.contains(",,").then_some(",").into_iter().chain(sets.split(',')).collect())?;
        }
        let name = if more.is_empty() { first.into() } else { format!("{first} {more}") };
        if !term.starts_with(&name) {
            return Err(Diagnostic::new("Unrecognized value after key=value parameters given to password lookup"));
        }
        let scheme =
            options.text("encrypt").filter(|name| !name.is_empty()).map(|name| Scheme::named(&name)).transpose()?;
        let complete = |stored: Option<Record>| {
            let mut record = stored
                .map_or_else(|| generate(&options).map(|password| Record { password, salt: None, ident: None }), Ok)?;
            scheme.map_or(Ok(()), |scheme| record.prepare(scheme, options.text("ident")))?;
            Ok(record)
        };
        let path = paths::resolve(&name, &call.context.search_path().base_folder()?);
        let record = if path == Path::new("/dev/null") { complete(None)? } else { load_or_create(&path, complete)? };
        found.push(match scheme.zip(record.salt) {
            Some((scheme, salt)) => {
                let salt = scheme.derive_salt(&salt)?;
                scheme.hash(record.password.as_bytes(), &salt, None, record.ident.as_deref())?.into()
            }
            None => record.password.into(),
        });
    }
    Ok(found)
}
