use std::sync::Arc;

use action_params::file_facts::FileRow;
use protocol::ActionData;
use pycompat::regex::{self, Flags, Regex};
use pycompat::{bytes, fnmatch, json, path};
use sdk::params::Param;
use sdk::prelude::*;
use sdk::system::Time;
use sdk::target::digest::Algorithm;
use sdk::target::mode::Mode;

use crate::shared::encoding::Encoding;
use crate::shared::holding;

module! {
    /// List the files that meet some criteria
    ///
    /// A file must meet all of them. A folder that cannot be read is passed over, and named in `skipped_paths`.
    name: "find",
    params: Params,
    run: run,
    features: [Check, OverShell, OnlyReads, LookAhead, Recodes],
    returns: {
        /// The files, each with its `path` and most of what `stat` tells.
        files: list,
        /// How many were found.
        matched: int,
        /// How many were looked at.
        examined: int,
        /// The paths that were passed over, each with the reason.
        skipped_paths: dict,
    },
    examples: "
- name: Find logs older than four weeks
  find:
    paths: /var/log/app
    patterns: '*.log,*.gz'
    age: 4w
    recurse: true
  register: old_logs
",
}

choices! { FileType { Any = "any", Directory = "directory", File = "file", Link = "link" } }
choices! { Stamp { Accessed = "atime", Changed = "ctime", Modified = "mtime" } }

params! {
    Params {
        /// The folders to search.
        paths["name", "path"]: Vec<Path>,
        /// Wildcard patterns, of which a name must match one.
        patterns["pattern"]: Vec<String> = [],
        /// Patterns of which a name must match none.
        excludes["exclude"]: Option<Vec<String>>,
        /// Read `patterns` and `excludes` as Python regular expressions, matched from the start of the name.
        use_regex: bool = false,
        /// A regular expression that must match at the start of some line. It applies only to `file_type: file`.
        contains: Option<String>,
        /// Search for `contains` anywhere in the file.
        read_whole_file: bool = false,
        /// The encoding of the files, for `contains`.
        encoding: Option<String>,
        /// The kind of file.
        file_type: FileType = "file",
        /// The least age, in seconds or with `m`, `h`, `d` or `w`. With a minus sign, the greatest.
        age: Option<String>,
        /// The time that `age` goes by.
        age_stamp: Stamp = "mtime",
        /// The least size, in bytes or with `k`, `m`, `g` or `t`. With a minus sign, the greatest.
        size: Option<String>,
        /// The permissions, in quoted octal or as for chmod.
        mode: Option<Json>,
        /// Whether the permissions must equal `mode`. Otherwise one bit in common is enough.
        exact_mode: bool = true,
        /// Search subfolders too.
        recurse: bool = false,
        /// How many levels to search, with `recurse`.
        depth: Option<i64>,
        /// List names that start with a dot too.
        hidden: bool = false,
        /// Search the folders that links point to.
        follow: bool = false,
        /// Add each file's `checksum`.
        get_checksum: bool = false,
        /// The kind of checksum.
        checksum_algorithm["checksum", "checksum_algo"]: Algorithm = "sha1",
        /// Stop after finding this many.
        limit: Option<i64>,
    }
}

/// A lower bound, or if negative an upper one.
fn parse_bound(option: &str, text: Option<&str>, units: &[(char, f64)]) -> Result<Option<f64>> {
    let Some(text) = text else { return Ok(None) };
    let lower = text.to_lowercase();
    let with_unit = units.iter().find_map(|(unit, factor)| Some((lower.strip_suffix(*unit)?, *factor)));
    let (number, factor) = with_unit.unwrap_or((&lower, 1.0));
    number.parse::<i64>().map(|number| Some(number as f64 * factor)).map_err(|_| {
        let letters: Vec<_> = units.iter().map(|(unit, _)| unit.to_string()).collect();
        failure!("failed to process {option}")
            .with(JsonMap::from_iter([(option.into(), text.into())]))
            .hint(format!("Give a whole number, which may end in one of {}.", letters.join(", ")))
            .parameter(option)
    })
}

fn is_within(value: f64, bound: Option<f64>) -> bool {
    bound.is_none_or(|bound| if bound < 0.0 { value <= -bound } else { value >= bound })
}

enum Patterns<'p> {
    Wildcards(&'p [String]),
    Expressions(Vec<Arc<Regex>>),
}

impl<'p> Patterns<'p> {
    fn new(patterns: &'p [String], use_regex: bool) -> Result<Self> {
        let compile = || {
            patterns
                .iter()
                .map(|pattern| regex::compile(pattern, Flags::default()))
                .collect::<std::result::Result<_, _>>()
        };
        Ok(if use_regex { Self::Expressions(compile()?) } else { Self::Wildcards(patterns) })
    }

    fn match_name(&self, name: &str) -> Result<bool> {
        match self {
            Self::Wildcards(patterns) => Ok(patterns.iter().any(|pattern| fnmatch::matches(name, pattern))),
            Self::Expressions(patterns) => any_match(patterns.iter().map(|pattern| pattern.match_start(name))),
        }
    }
}

fn any_match<'t>(
    mut attempts: impl Iterator<Item = std::result::Result<Option<regex::Match<'t>>, regex::Error>>,
) -> Result<bool> {
    Ok(attempts.find_map(|attempt| attempt.transpose()).transpose()?.is_some())
}

struct Search<'p> {
    params: &'p Params,
    patterns: Patterns<'p>,
    excludes: Patterns<'p>,
    contains: Option<(Arc<Regex>, Result<Encoding<'p>>)>,
    age: Option<f64>,
    size: Option<f64>,
    mode: Option<u32>,
    now: f64,
    files: Vec<Json>,
    /// The uid and gid of the latest match, and their names. The next match mostly has the same.
    owners: Option<([u32; 2], [String; 2])>,
    examined: usize,
    skipped: JsonMap,
    is_incomplete: bool,
}

fn run(params: Params, target: &mut Target) -> Result {
    let mut search = Search::new(&params, target)?;
    for root in &params.paths {
        if !target.is_dir(root) {
            search.skip(target, root, &format!("'{root}' is not a directory"));
        } else if !search.is_full() {
            search.visit(target, root, root, &mut Vec::new())?;
        }
    }
    let msg = match search.is_incomplete {
        true => "Not all paths examined, check warnings for details",
        false if search.is_full() => "Limit of matches reached",
        false => "All paths examined",
    };
    let counts =
        fields! { msg: msg, matched: search.files.len(), examined: search.examined, skipped_paths: search.skipped };
    Ok(holding("files", search.files).into_iter().chain(counts).collect())
}

impl<'p> Search<'p> {
    fn new(params: &'p Params, target: &Target) -> Result<Self> {
        const HOUR: f64 = 3600.0;
        const KIB: f64 = 1024.0;
        if let Some(limit @ ..=0) = params.limit {
            return Err(failure!("limit cannot be {limit} (use None for unlimited)").parameter("limit"));
        }
        if let Some(mode) = params.mode.as_ref().filter(|mode| !mode.is_string()) {
            let kind = json::type_name(mode);
            return Err(failure!(
                "argument 'mode' is not a string and conversion is not allowed, value is of type {kind}"
            )
            .hint("Put quotes around it.")
            .parameter("mode"));
        }
        let mode = params.mode.clone().filter(|mode| mode != "").and_then(Mode::from_json);
        // As in Ansible, an unknown encoding is reported only when there is a file to read.
        let encoding = match Encoding::named(target, params.encoding.as_deref().unwrap_or("utf-8")) {
            Err(failure) if !failure.message().starts_with("unknown encoding") => return Err(failure),
            named => named.map_err(|failure| failure.with(fields! { encoding: params.encoding })),
        };
        let contains =
            params.contains.as_deref().map(|pattern| regex::compile(pattern, Flags::default())).transpose()?;
        Ok(Self {
            params,
            patterns: Patterns::new(&params.patterns, params.use_regex)?,
            excludes: Patterns::new(params.excludes.as_deref().unwrap_or_default(), params.use_regex)?,
            contains: contains.map(|regex| (regex, encoding)),
            age: parse_bound(
                "age",
                params.age.as_deref(),
                &[('s', 1.0), ('m', 60.0), ('h', HOUR), ('d', 24.0 * HOUR), ('w', 168.0 * HOUR)],
            )?,
            size: parse_bound(
                "size",
                params.size.as_deref(),
                &[('b', 1.0), ('k', KIB), ('m', KIB.powi(2)), ('g', KIB.powi(3)), ('t', KIB.powi(4))],
            )?,
            mode: mode.map(|mode| mode.resolve(0, false, target.login().umask)).transpose()?,
            now: Time::now().as_float(),
            files: Vec::new(),
            owners: None,
            examined: 0,
            skipped: JsonMap::new(),
            is_incomplete: false,
        })
    }

    fn is_full(&self) -> bool {
        self.params.limit.is_some_and(|limit| self.files.len() as i64 >= limit)
    }

    fn skip(&mut self, target: &Target, path: &str, reason: &str) {
        target.warn(format!("Skipped '{path}' path due to this access issue: {reason}\n"));
        self.skipped.insert(path.into(), reason.into());
        self.is_incomplete = true;
    }

    fn visit(&mut self, target: &Target, root: &str, folder: &str, ancestors: &mut Vec<Stat>) -> Result<()> {
        target.keep_going()?;
        let listing = target.try_stat(folder, true).and_then(|stat| Ok((stat, target.try_list(folder)?)));
        let (own, names) = match listing {
            Ok(listing) if ancestors.iter().any(|ancestor| ancestor.is_same_file(&listing.0)) => return Ok(()),
            Ok(listing) => listing,
            Err(error) => {
                // As in Ansible, a folder that cannot be listed shows in `skipped_paths`, and not in `msg`.
                self.skipped.insert(folder.into(), format!("{}: '{folder}'", sdk::numbered_io_error(&error)).into());
                return Ok(());
            }
        };
        self.examined += names.len();
        let level = |path: &str| path::normpath(path).matches('/').count() as i64;
        let depth = level(&join(folder, "entry")) - root.trim_end_matches('/').matches('/').count() as i64;
        if self.params.depth.is_some_and(|limit| limit != 0 && depth > limit) {
            return Ok(());
        }
        // An entry that has gone since the listing is no longer a match.
        let entries = names
            .iter()
            .map(|name| join(folder, name))
            .filter_map(|path| Some((target.try_stat(&path, false).ok()?, path)));
        let (folders, files): (Vec<_>, Vec<_>) =
            entries.partition(|(stat, path)| stat.is_dir() || (stat.is_link() && target.is_dir(path)));
        for (stat, path) in files.iter().chain(&folders) {
            if !self.is_full()
                && let Err(failure) = self.consider(target, &path::normpath(path), stat)?
            {
                // Ansible lists a file in another encoding under the folder that was asked for.
                self.skip(target, if failure.has("encoding") { root } else { path }, failure.message());
            }
        }
        ancestors.push(own);
        for (stat, path) in &folders {
            if self.params.recurse && (self.params.follow || !stat.is_link()) && !self.is_full() {
                self.visit(target, root, path, ancestors)?;
            }
        }
        ancestors.pop();
        Ok(())
    }

    /// The inner failure is that of a file that cannot be read. The outer one is a pattern's, and ends the task.
    fn consider(&mut self, target: &Target, path: &str, stat: &Stat) -> Result<Result<()>> {
        let (params, name) = (self.params, basename(path));
        let stamp = match params.age_stamp {
            Stamp::Accessed => stat.accessed,
            Stamp::Changed => stat.changed,
            Stamp::Modified => stat.modified,
        };
        let is_kind = match params.file_type {
            FileType::Any => true,
            FileType::Directory => stat.is_dir(),
            FileType::File => stat.is_file(),
            FileType::Link => stat.is_link(),
        };
        let has_mode =
            |mode| if params.exact_mode { stat.permissions() == mode } else { stat.permissions() & mode != 0 };
        let matches = is_kind
            && (params.hidden || !name.starts_with('.'))
            && (params.patterns.is_empty() || self.patterns.match_name(name)?)
            && !self.excludes.match_name(name)?
            && is_within(self.now - stamp.as_float(), self.age)
            && (!stat.is_file() || is_within(stat.size as f64, self.size))
            && self.mode.is_none_or(has_mode);
        if !matches {
            return Ok(Ok(()));
        }
        if let (Some((regex, encoding)), FileType::File) = (&self.contains, params.file_type) {
            match encoding.clone().and_then(|encoding| read_text(target, path, encoding, params.encoding.as_deref())) {
                Ok(text) if self.is_in(regex, &text)? => {}
                other => return Ok(other.map(drop)),
            }
        }
        Ok(self.add(target, path, stat))
    }

    fn add(&mut self, target: &Target, path: &str, stat: &Stat) -> Result<()> {
        let ids = [stat.uid, stat.gid];
        self.owners.take_if(|(known, _)| *known != ids);
        let (_, [user, group]) = self.owners.get_or_insert_with(|| {
            let user = target.user_by_id(stat.uid).map(|user| user.name);
            let group = target.group_by_id(stat.gid).map(|group| group.name);
            (ids, [user, group].map(Option::unwrap_or_default))
        });
        let mut row = FileRow::new(path, stat);
        (row.user, row.group) = (Some(user.clone()), Some(group.clone()));
        if self.params.get_checksum && stat.is_file() {
            row.checksum = Some(target.digest(path, self.params.checksum_algorithm)?);
        }
        let wants_rows = matches!(target.action_data(), ActionData::FileRows);
        self.files.push(if wants_rows { row.into_json() } else { row.into_facts().into() });
        Ok(())
    }

    fn is_in(&self, regex: &Regex, text: &str) -> Result<bool> {
        if self.params.read_whole_file {
            return Ok(regex.is_found(text)?);
        }
        any_match(text.split_inclusive('\n').map(|line| regex.match_start(line)))
    }
}

/// Unless the task has `named` an encoding, bytes that are not UTF-8 are no reason to pass over a file.
fn read_text(target: &Target, path: &str, encoding: Encoding, named: Option<&str>) -> Result<String> {
    let is_sound = |text: &String| named.is_none() || !text.chars().any(|it| bytes::escaped_byte(it).is_some());
    let text = encoding.decode(target, target.read(path)?)?.filter(is_sound).ok_or_else(|| {
        let name = named.unwrap_or_default();
        failure!("Failed to decode the file '{path}' with encoding: {name}").with(fields! { encoding: name })
    })?;
    Ok(if text.contains("\r\n") { text.replace("\r\n", "\n") } else { text })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn every_criterion_narrows_the_search() {
        let host = crate::test_host();
        host.write("d/a.log", "x ERROR\n")
            .write("d/.b.log", "")
            .write("d/s/c.log", "ERROR\n")
            .write("d/s/big", [0; 2048]);
        std::os::unix::fs::symlink("..", host.path("d/s/up")).unwrap();
        for (mut args, expected) in [
            (json!({"patterns": "*.log", "follow": true}), "d/a.log d/s/c.log"),
            (json!({"hidden": true, "depth": 1}), "d/.b.log d/a.log"),
            (json!({"use_regex": true, "patterns": "[a-c]", "excludes": "b"}), "d/a.log d/s/c.log"),
            (json!({"contains": "ERROR"}), "d/s/c.log"),
            (json!({"size": "2k", "age": "-1h"}), "d/s/big"),
            (json!({"age": "1d"}), ""),
            (json!({"file_type": "link"}), "d/s/up"),
        ] {
            (args["paths"], args["recurse"]) = ("d".into(), true.into());
            let result = host.run("find", args);
            let mut paths: Vec<_> =
                result["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap()).collect();
            paths.sort_unstable();
            assert_eq!(paths.join(" "), expected);
        }
    }
}
