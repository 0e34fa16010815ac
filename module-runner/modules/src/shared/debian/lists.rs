//! The versions on offer, read from apt's package lists.
//!
//! That takes a part of the time of `apt-cache`, above all where apt keeps no cache, as in containers. It is done only
//! on a host that is set up in the usual way. Everything here gives `None` or `false` otherwise, and apt-cache is asked.

use std::collections::HashSet;
use std::io::{self, Write};

use sdk::prelude::*;

use super::apt_tool::LISTS;
use super::sources;
use super::status::{Stanza, raw_stanzas, stanzas};

/// From this many bytes of lists on, a few look-ups are quicker in apt's own cache.
const MUCH_TO_READ: u64 = 8 << 20;

/// One version of a package in one list.
pub struct Offer {
    /// The `Origin` of the list's release, if it has one.
    pub origin: String,
    text: String,
}

impl Offer {
    pub fn stanza(&self) -> Stanza<'_> {
        Stanza(&self.text)
    }
}

struct List {
    path: String,
    origin: String,
}

pub struct Lists(Vec<List>);

impl Lists {
    pub fn find(target: &Target) -> Option<Self> {
        if !target.is_native() || has_other_folders(target) {
            return None;
        }
        let (sources, mut lists) = (sources::enabled(target), Vec::new());
        for name in target.try_list(LISTS).ok()? {
            if name.contains("_Packages") && !name.ends_with("Index") {
                // A list without a source is either left over, or is named in a way that is not known here.
                lists.push((sources.iter().position(|source| name.starts_with(&source.lists))?, name));
            }
        }
        lists.sort_unstable();
        let list = |(source, name): (usize, String)| {
            let release = |file| target.peek(&format!("{LISTS}/{}{file}", sources[source].release));
            let release = release("InRelease").or_else(|| release("Release")).unwrap_or_default();
            let origin = stanzas(&release).find_map(|stanza| stanza.field("Origin")).unwrap_or_default();
            List { path: join(LISTS, &name), origin: origin.into() }
        };
        Some(Self(lists.into_iter().map(list).collect()))
    }

    pub fn has_origins(&self) -> bool {
        self.0.iter().any(|list| !list.origin.is_empty())
    }

    pub fn is_slower_than_apt_cache(&self, target: &Target) -> bool {
        let sizes = self.0.iter().filter_map(|list| target.try_stat(&list.path, true).ok());
        sizes.map(|stat| stat.size).sum::<u64>() > MUCH_TO_READ && target.exists("/var/cache/apt/pkgcache.bin")
    }

    /// For all architectures, in the order of the sources. The names have no architecture.
    pub fn offers(&self, target: &Target, names: &HashSet<&[u8]>) -> Option<Vec<Offer>> {
        let mut offers = Vec::new();
        for List { path, origin } in &self.0 {
            let mut search = Search { names, unread: Vec::new(), found: Vec::new() };
            if path.ends_with("_Packages.lz4") {
                let packed = target.try_read(path).ok()?;
                let mut list = lz4_flex::frame::FrameDecoder::new(&packed[..]);
                while let Some(chunk) = Some(io::BufRead::fill_buf(&mut list).ok()?).filter(|it| !it.is_empty()) {
                    let length = search.write(chunk).ok()?;
                    io::BufRead::consume(&mut list, length);
                }
            } else if path.ends_with("_Packages") {
                target.try_read_into(path, &mut search).ok()?;
            } else {
                return None;
            }
            search.write_all(b"\n\n").ok()?;
            offers.extend(search.found.into_iter().map(|text| Offer { origin: origin.clone(), text }));
        }
        Some(offers)
    }
}

fn settings(target: &Target, file: &str) -> impl Iterator<Item = String> {
    let files = sources::files_in(target, &format!("{file}.d")).into_iter().chain([file.into()]);
    files.filter_map(|path| Some(target.peek(&path)?.to_lowercase()))
}

/// Whether apt may have been told to keep its lists or its sources elsewhere.
fn has_other_folders(target: &Target) -> bool {
    let moves_folder = |line: &str| {
        let mut words = line.split(|c: char| c.is_whitespace() || "{};".contains(c));
        let names_one = |word: &str| {
            matches!(word, "dir" | "rootdir" | "#include")
                || word.starts_with("dir::state")
                || word.starts_with("dir::etc")
        };
        words.any(names_one) && !line.trim_start().starts_with("//") && !line.trim_start().starts_with("# ")
    };
    target.env("APT_CONFIG").is_some() || settings(target, "/etc/apt/apt.conf").any(|it| it.lines().any(moves_folder))
}

/// Whether a pin has a priority at which apt prefers a lower version to the installed one.
pub fn may_downgrade(target: &Target) -> bool {
    let is_high = |line: &str| {
        let priority = line.trim().strip_prefix("pin-priority:");
        priority.is_some_and(|number| number.trim().parse().map_or(true, |number: i32| number >= 1000))
    };
    settings(target, "/etc/apt/preferences").any(|text| text.lines().any(is_high))
}

/// Takes a list in chunks, and keeps the stanzas of the named packages.
struct Search<'n> {
    names: &'n HashSet<&'n [u8]>,
    unread: Vec<u8>,
    found: Vec<String>,
}

impl Write for Search<'_> {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        // With other line endings, the whole list would pass for one stanza.
        if memchr::memmem::find(chunk, b"\r\n\r").is_some() {
            return Err(io::ErrorKind::InvalidData.into());
        }
        self.unread.extend_from_slice(chunk);
        let whole = memchr::memmem::rfind(&self.unread, b"\n\n").unwrap_or(0);
        for stanza in raw_stanzas(&self.unread[..whole]) {
            let text = || String::from_utf8_lossy(stanza);
            // The name nearly always comes first, which spares decoding the rest.
            let first = stanza.strip_prefix(b"Package: ").and_then(|rest| Some(&rest[..memchr::memchr(b'\n', rest)?]));
            let is_wanted = match first {
                Some(name) => self.names.contains(name.trim_ascii()),
                None => self.names.contains(Stanza(&text()).get("Package").as_bytes()),
            };
            if is_wanted {
                self.found.push(text().into());
            }
        }
        self.unread.drain(..whole);
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stanza_is_found_wherever_the_chunks_end() {
        let list = b"Package: tea\nVersion: 1\n\nPackage: teapot\nVersion: 2\n\n\nVersion: 3\nPackage: tea\n\n\n";
        for size in 1..list.len() {
            let mut search = Search { names: &HashSet::from([&b"tea"[..]]), unread: Vec::new(), found: Vec::new() };
            list.chunks(size).for_each(|chunk| search.write_all(chunk).unwrap());
            assert_eq!(Vec::from_iter(search.found.iter().map(|text| Stanza(text).version())), ["1", "3"]);
        }
    }
}
