//! Which members are unpacked, and under what names: `include`, `exclude` and `extra_opts`.

use std::sync::Arc;

use pycompat::fnmatch;
use pycompat::regex::{self, Flags, Regex};
use sdk::prelude::*;

use super::Params;

#[derive(Default)]
pub struct TarOptions {
    is_zip: bool,
    pub includes: Vec<String>,
    excludes: Vec<String>,
    wildcards: bool,
    unanchored: bool,
    strip: usize,
    flatten: bool,
    /// The folder that all members go below.
    top: Option<String>,
    transforms: Vec<Transform>,
    pub same_owner: bool,
    pub numeric_owner: bool,
    pub same_permissions: bool,
    pub keep_newer: bool,
    pub keep_existing: bool,
    /// Whether a folder that exists keeps its owner, mode and time.
    pub keep_folders: bool,
    pub leave_times: bool,
    /// Whether a link to a folder stays where the archive has a folder, as it does with unzip.
    pub keep_folder_links: bool,
}

impl TarOptions {
    pub fn new(params: &Params, is_zip: bool, is_root: bool) -> Result<Self> {
        let mut options = Self {
            is_zip,
            includes: params.include.clone().unwrap_or_default(),
            excludes: params.exclude.clone().unwrap_or_default(),
            same_owner: is_root,
            same_permissions: is_root || is_zip,
            keep_newer: params.keep_newer,
            keep_folder_links: is_zip,
            ..Self::default()
        };
        let mut words = params.extra_opts.iter().map(|word| word.trim()).filter(|word| !word.is_empty());
        while let Some(word) = words.next() {
            let (name, attached) = word
                .split_once('=')
                .filter(|_| word.starts_with("--"))
                .map_or((word, None), |(name, value)| (name, Some(value)));
            let is_attached_only = name == "--one-top-level";
            let mut value = || {
                attached
                    .or_else(|| words.next().filter(|_| !is_attached_only))
                    .ok_or_else(|| failure!("{name} needs a value."))
            };
            options.take(name, &mut value).map_err(|failure| failure.parameter("extra_opts"))?;
        }
        Ok(options)
    }

    fn take<'w>(&mut self, name: &str, value: &mut dyn FnMut() -> Result<&'w str>) -> Result<()> {
        match (self.is_zip, name) {
            (true, "-j") => self.flatten = true,
            (true, "-n") | (false, "--skip-old-files") => self.keep_existing = true,
            (true, "-u") | (false, "--keep-newer-files") => self.keep_newer = true,
            (false, "--strip-components" | "--strip-component" | "--strip") => {
                self.strip = value()?.parse().context(name)?
            }
            (false, "--transform" | "--xform") => self.transforms.extend(Transform::parse(value()?)?),
            (false, "--exclude") => self.excludes.push(value()?.into()),
            (false, "--add-file") => self.includes.push(value()?.into()),
            (false, "--wildcards") => self.wildcards = true,
            (false, "--no-anchored") => self.unanchored = true,
            (false, "--no-same-owner" | "-o") => self.same_owner = false,
            (false, "--same-owner") => self.same_owner = true,
            (false, "--numeric-owner") => self.numeric_owner = true,
            (false, "--no-same-permissions") => self.same_permissions = false,
            (false, "--same-permissions" | "--preserve-permissions" | "-p") => self.same_permissions = true,
            (false, "--touch" | "-m") => self.leave_times = true,
            (false, "--keep-directory-symlink") => self.keep_folder_links = true,
            (false, "--no-overwrite-dir") => self.keep_folders = true,
            (false, "--one-top-level") => self.top = Some(value()?.trim_end_matches('/').into()),
            (false, "--no-wildcards") => self.wildcards = false,
            // tar passes over these when it unpacks.
            (false, "--owner" | "--group" | "--mode" | "--warning") => _ = value()?,
            // These options ask for what happens anyway, so they are accepted and need no code.
            (true, "-o" | "-q" | "-qq") => {}
            (false, "--overwrite" | "--show-stored-names" | "--show-transformed-names") => {}
            (false, "-v" | "--verbose" | "--overwrite-dir" | "--delay-directory-restore" | "--unlink-first") => {}
            (false, "--no-xattrs" | "--no-acls" | "--no-selinux" | "--wildcards-match-slash" | "--sparse") => {}
            (false, "-z" | "-j" | "-J" | "--gzip" | "--bzip2" | "--xz" | "--zstd") => {}
            _ if !name.starts_with('-') => self.includes.push(name.into()),
            _ => {
                return Err(failure!("unrecognized option '{name}'").hint(
                    "`errand doc unarchive` lists the options that errand has for this kind of archive. For others, run tar or unzip with the command module.",
                ));
            }
        }
        Ok(())
    }

    /// To tar, a pattern that matches a folder matches all that is in it; an unanchored one may start after any slash.
    fn matches(&self, name: &str, pattern: &str, wildcards: bool, unanchored: bool) -> bool {
        if self.is_zip {
            return fnmatch::matches(name, pattern);
        }
        let (name, pattern) = (name.trim_end_matches('/'), pattern.trim_end_matches('/'));
        let slashes = || name.match_indices('/').map(|(index, _)| index);
        let mut starts = [0].into_iter().chain(slashes().map(|index| index + 1).filter(|_| unanchored));
        starts.any(|start| {
            let mut parts = slashes().chain([name.len()]).filter_map(|end| name.get(start..end));
            parts.any(|part| part == pattern || (wildcards && fnmatch::matches(part, pattern)))
        })
    }

    pub fn includes_member(&self, pattern: &str, name: &str) -> bool {
        self.matches(name, pattern, self.wildcards, self.unanchored)
    }

    pub fn selects(&self, name: &str) -> bool {
        (self.includes.is_empty() || self.includes.iter().any(|pattern| self.includes_member(pattern, name)))
            && !self.excludes.iter().any(|pattern| self.matches(name, pattern, true, true))
            && !(self.flatten && name.ends_with('/'))
    }

    /// The name below `dest`, which is empty if all of it is stripped.
    pub fn rename(&self, name: &str) -> Result<String> {
        let name = self.transforms.iter().try_fold(name.to_owned(), |name, transform| transform.apply(&name))?;
        let name = if self.flatten { basename(&name) } else { name.trim_start_matches('/') };
        let name = name.splitn(self.strip.saturating_add(1), '/').nth(self.strip).unwrap_or_default();
        let name = name.trim_start_matches('/');
        Ok(match &self.top {
            Some(top) if !name.is_empty() && !join(name.trim_start_matches("./"), "").starts_with(&join(top, "")) => {
                join(top, name)
            }
            _ => name.into(),
        })
    }

    pub fn retarget(&self, link: &str) -> Result<String> {
        let mut transforms = self.transforms.iter().filter(|transform| !transform.flags.contains('S'));
        transforms.try_fold(link.to_owned(), |link, transform| transform.apply(&link))
    }
}

/// One `s/pattern/replacement/flags` of sed.
struct Transform {
    pattern: Arc<Regex>,
    replacement: String,
    flags: String,
}

impl Transform {
    fn parse(script: &str) -> Result<Vec<Self>> {
        let parse_one = |command: &str| {
            let invalid = || failure!("Invalid transform expression: {command}");
            let mut characters = command.strip_prefix('s').ok_or_else(invalid)?.chars();
            let delimiter = characters.next().ok_or_else(invalid)?;
            let protected = characters.as_str().replace(&format!("\\{delimiter}"), "\0");
            let [pattern, replacement, flags] = protected.split(delimiter).collect::<Vec<_>>()[..] else {
                return Err(invalid());
            };
            if flags.contains(|flag| !"gixrShs".contains(flag)) {
                return Err(invalid());
            }
            let pattern = if flags.contains('x') { pattern.into() } else { extend(pattern) };
            let pattern = pattern.replace('\0', &regex::escape(&delimiter.to_string()));
            let replacement =
                replacement.split("\\&").map(|part| part.replace('&', r"\g<0>")).collect::<Vec<_>>().join("&");
            let pattern = regex::compile(&pattern, Flags { ignore_case: flags.contains('i'), ..Flags::default() })?;
            Ok(Self { pattern, replacement: replacement.replace('\0', &delimiter.to_string()), flags: flags.into() })
        };
        script.split(';').filter(|command| !command.is_empty()).map(parse_one).collect()
    }

    fn apply(&self, name: &str) -> Result<String> {
        Ok(self.pattern.sub(&self.replacement, name, usize::from(!self.flags.contains('g')))?)
    }
}

/// In a basic regular expression, these are special only with a backslash.
fn extend(basic: &str) -> String {
    const SWAPPED: &str = "(){}+?|";
    let (mut extended, mut characters) = (String::new(), basic.chars());
    while let Some(character) = characters.next() {
        let (escaped, character) =
            if character == '\\' { (true, characters.next().unwrap_or('\\')) } else { (false, character) };
        if escaped != SWAPPED.contains(character) {
            extended.push('\\');
        }
        extended.push(character);
    }
    extended
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(extra_opts: &[&str]) -> Result<TarOptions> {
        TarOptions::new(
            &sdk::params::parse("unarchive", fields! { src: "a", dest: "b", extra_opts: extra_opts })?,
            false,
            true,
        )
    }

    #[test]
    fn names_are_transformed_and_then_stripped() {
        let renamer = options(&["--transform", r"s,^\([a-z]\+\)-1,&/\1,", "--strip-components", "1"]).unwrap();
        assert_eq!(["app-1/bin/", "x/"].map(|name| renamer.rename(name).unwrap()), ["app/bin/", ""]);
        let renamer = options(&["--one-top-level=app", "--owner", "root"]).unwrap();
        assert_eq!(["app/a", "apple"].map(|name| renamer.rename(name).unwrap()), ["app/a", "app/apple"]);
        assert!(options(&["--to-command=sh"]).err().unwrap().message().contains("unrecognized option '--to-command'"));
    }

    #[test]
    fn patterns_follow_tar() {
        let chooser = options(&["--exclude=*.md", "--exclude", "test", "--wildcards", "app-*/lib"]).unwrap();
        let names = ["app-1/lib/a", "app-1/lib/test/a", "app-1/lib/a.md", "app-1/library", "x/app-1/lib"];
        assert_eq!(names.map(|name| chooser.selects(name)), [true, false, false, false, false]);
    }
}
