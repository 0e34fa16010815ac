//! Reads tar and zip files, and the compression around them, as one kind of member.

mod budget;
mod sparse;
mod streams;

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use bzip2::bufread::BzDecoder;
use chrono::{Local, NaiveDate};
use flate2::bufread::GzDecoder;
use pycompat::bytes;
use sdk::prelude::*;
use sdk::target::digest::{Algorithm, Hasher};

use self::budget::{CountingReader, Part};
pub use self::budget::{ExceededLimit, MEMBER_BYTES, UnpackBudget, UnpackLimits};
use self::sparse::PaxSparse;
use self::streams::Streams;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveFormat {
    Zip,
    Gzip,
    Bzip2,
    Xz,
    Zstd,
    Plain,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberKind {
    File,
    Directory,
    Symlink(String),
    HardLink(String),
    /// A device or a pipe: its `st_mode` type, and its major and minor number.
    Special(u32, u32, u32),
}

#[derive(Clone, Debug)]
pub struct ArchiveMember {
    pub name: String,
    pub kind: MemberKind,
    /// The permissions. A zip file that was not made on Unix has none.
    pub mode: Option<u32>,
    pub modified: i64,
    /// Of `modified`. Only a pax archive has them.
    pub nanoseconds: u32,
    pub size: u64,
    /// Whether the archive leaves out its holes. They are zeros in its content, and count in its size.
    pub is_sparse: bool,
    /// Name and number of the user, then of the group. Only tar has them.
    pub owners: Option<[(String, u64); 2]>,
}

type Visit<'v> = &'v mut dyn FnMut(ArchiveMember, &mut dyn Read) -> Result<()>;

impl ArchiveFormat {
    /// Tells the format from the content, since the name of a download says little.
    pub fn of(path: &Path) -> io::Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(512).read_to_end(&mut start)?;
        Ok(match start[..] {
            _ if start.get(257..262) == Some(b"ustar") => Self::Plain,
            [0x1f, 0x8b, ..] => Self::Gzip,
            [b'B', b'Z', b'h', ..] => Self::Bzip2,
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Self::Xz,
            // The second is a frame to be skipped, with which pzstd starts.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Self::Zstd,
            // A zip file is read from its end, and may start with a launcher.
            _ if start.starts_with(b"PK") || zip::ZipArchive::new(File::open(path)?).is_ok() => Self::Zip,
            _ => Self::Plain,
        })
    }

    /// A decoder that would need more than `decoder_bytes` fails with `OutOfMemory`.
    pub fn decompress(self, path: &Path, decoder_bytes: u64) -> io::Result<Box<dyn Read>> {
        let file = BufReader::with_capacity(64 << 10, File::open(path)?);
        // A window of just the limit fits, with the decoder's own tables.
        let kibibytes = u32::try_from((decoder_bytes >> 10) + 1024).unwrap_or(u32::MAX);
        Ok(match self {
            Self::Gzip => Box::new(Streams::new(file, GzDecoder::new, GzDecoder::into_inner)),
            Self::Bzip2 => Box::new(Streams::new(file, BzDecoder::new, BzDecoder::into_inner)),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, kibibytes)),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(file)?;
                decoder.window_log_max(decoder_bytes.clamp(1 << 10, 1 << 31).ilog2())?;
                Box::new(Zstd(decoder))
            }
            Self::Zip | Self::Plain => Box::new(file),
        })
    }

    /// Shows `visit` each member with its content.
    pub fn read(self, path: &Path, budget: &UnpackBudget, visit: Visit) -> Result<()> {
        let outcome = match self {
            Self::Zip => File::open(path).and_then(|file| read_zip(BufReader::new(file), budget, visit)),
            _ => self.decompress(path, budget.limits.decoder_bytes).and_then(|stream| read_tar(stream, budget, visit)),
        };
        outcome.context("It is not a whole tar or zip archive")?
    }
}

/// Gives the library's refusal of a window the kind of error that xz has for it.
struct Zstd(zstd::Decoder<'static, BufReader<File>>);

impl Read for Zstd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let needs_memory = |error: &io::Error| error.to_string().contains("too much memory");
        self.0
            .read(buffer)
            .map_err(|error| if needs_memory(&error) { io::ErrorKind::OutOfMemory.into() } else { error })
    }
}

pub fn sha1_of(content: &mut dyn Read) -> io::Result<String> {
    let mut hasher = Hasher::new(Algorithm::Sha1);
    io::copy(content, &mut hasher).map(|_| hasher.finish())
}

fn read_tar(stream: Box<dyn Read>, budget: &UnpackBudget, visit: Visit) -> io::Result<Result<()>> {
    use tar::EntryType;
    let text = |raw: &[u8]| bytes::decode(raw).into_owned();
    let part = Cell::new(Part::Header(0));
    let mut archive = tar::Archive::new(CountingReader { stream, budget, part: &part });
    for entry in archive.entries()? {
        let mut entry = entry?;
        let sparse = PaxSparse::of(&mut entry)?;
        let [time, user, group] = ["mtime", "uname", "gname"].map(|key| pax_record(&mut entry, key));
        let name = text(&sparse.as_ref().and_then(|sparse| sparse.name.clone()).unwrap_or(entry.path_bytes().into()));
        let (header, link) = (entry.header(), text(&entry.link_name_bytes().unwrap_or_default()));
        let size = sparse.as_ref().map_or(entry.size(), |sparse| sparse.size);
        let stored = if header.entry_type().is_gnu_sparse() { header.entry_size()? } else { entry.size() };
        let is_sparse = sparse.is_some() || header.entry_type().is_gnu_sparse();
        budget.admit(budget.cost_of(stored, size.saturating_sub(stored)), name.len() + link.len())?;
        let number = |number: io::Result<Option<u32>>| number.ok().flatten().unwrap_or(0);
        let special = |kind| MemberKind::Special(kind, number(header.device_major()), number(header.device_minor()));
        let kind = match header.entry_type() {
            EntryType::XGlobalHeader => continue,
            EntryType::Directory => MemberKind::Directory,
            EntryType::Symlink => MemberKind::Symlink(link),
            EntryType::Link => MemberKind::HardLink(link),
            EntryType::Char => special(0o020000),
            EntryType::Block => special(0o060000),
            EntryType::Fifo => special(0o010000),
            _ if name.ends_with('/') => MemberKind::Directory,
            _ => MemberKind::File,
        };
        let owner = |name: Option<&[u8]>, id: io::Result<u64>| (text(name.unwrap_or_default()), id.unwrap_or(0));
        let user = owner(user.as_deref().or(header.username_bytes()), header.uid());
        let owners = Some([user, owner(group.as_deref().or(header.groupname_bytes()), header.gid())]);
        let mode = Some(header.mode()? & 0o7777);
        // Some versions of Python leave 0 in the header when they write this record.
        let (modified, nanoseconds) =
            time.and_then(|time| pax_time(&text(&time))).unwrap_or((header.mtime().unwrap_or(0) as i64, 0));
        part.set(Part::Content);
        let member = ArchiveMember { name, kind, mode, modified, nanoseconds, size, is_sparse, owners };
        let visited = match sparse {
            Some(sparse) => visit(member, &mut sparse.content(&mut entry)?),
            None => visit(member, &mut entry),
        };
        if visited.is_err() {
            return Ok(visited);
        }
        io::copy(&mut entry, &mut io::sink())?;
        part.set(Part::Header(0));
    }
    // The compression's own checksum comes after the last member.
    part.set(Part::Trailer);
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(|_| Ok(()))
}

/// The tar crate applies only the records for names, sizes and numeric owners.
fn pax_record(entry: &mut tar::Entry<impl Read>, key: &str) -> Option<Vec<u8>> {
    // Asked about a header that stands alone, the crate would read all of it into memory.
    let kind = entry.header().entry_type();
    if kind.is_pax_global_extensions() || kind.is_pax_local_extensions() {
        return None;
    }
    let mut records = entry.pax_extensions().ok()??.flatten();
    records.find(|record| record.key_bytes() == key.as_bytes()).map(|record| record.value_bytes().into())
}

fn pax_time(text: &str) -> Option<(i64, u32)> {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let nanoseconds = if text.starts_with('-') { 0 } else { format!("{fraction:0<9.9}").parse().ok()? };
    Some((seconds.parse().ok()?, nanoseconds))
}

fn read_zip(file: impl Read + Seek, budget: &UnpackBudget, visit: Visit) -> io::Result<Result<()>> {
    let mut archive = zip::ZipArchive::new(file)?;
    if archive.len() as u64 > budget.limits.members {
        return Err(budget.refuse(ExceededLimit::Members));
    }
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index)?;
        budget.admit(entry.size(), entry.name_raw().len())?;
    }
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index)?;
        let mut name = str::from_utf8(entry.name_raw())
            .map_or_else(|_| entry.name().map(Into::into), |name| Ok(name.to_owned()))?;
        let is_from_unix = zip::HasZipMetadata::get_metadata(&entry).system == zip::System::Unix;
        if !is_from_unix {
            name = name.replace('\\', "/");
        }
        let kind = match entry.is_symlink() {
            true => MemberKind::Symlink(io::read_to_string(entry.by_ref().take(4096))?),
            false if name.ends_with('/') => MemberKind::Directory,
            false => MemberKind::File,
        };
        let exact = entry.extra_data_fields().find_map(|field| match field {
            zip::ExtraField::ExtendedTimestamp(stamp) => stamp.mod_time().map(i64::from),
            _ => None,
        });
        let local = entry.last_modified().and_then(|time| {
            let date = NaiveDate::from_ymd_opt(time.year().into(), time.month().into(), time.day().into())?;
            let moment = date.and_hms_opt(time.hour().into(), time.minute().into(), time.second().into())?;
            Some(moment.and_local_timezone(Local).earliest()?.timestamp())
        });
        // Like unzip, this does not restore the setuid, setgid and sticky bits.
        let mode = entry.unix_mode().map(|mode| mode & 0o777).filter(|mode| is_from_unix && *mode != 0);
        let member = ArchiveMember {
            name,
            kind,
            mode,
            modified: exact.or(local).unwrap_or(0),
            size: entry.size(),
            nanoseconds: 0,
            is_sparse: false,
            owners: None,
        };
        if let failed @ Err(_) = visit(member, &mut entry) {
            return Ok(failed);
        }
    }
    Ok(Ok(()))
}
