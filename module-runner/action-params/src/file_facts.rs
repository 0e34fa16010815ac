//! What `stat` and `find` say about a file.
//!
//! `find` may match a hundred thousand files, and each has some 35 facts. So its host sends only a [`FileRow`] for each,
//! and the controller spells the facts out.

use sdk::prelude::*;

pub struct FileRow {
    pub path: String,
    /// `st_mode`, uid, gid, size, inode, device, links and blocks.
    numbers: [u64; 8],
    /// Access, modification and change.
    times: [f64; 3],
    pub user: Option<String>,
    pub group: Option<String>,
    pub checksum: Option<String>,
}

impl FileRow {
    /// The most facts that a file has.
    pub const FACTS: usize = 34;

    pub fn new(path: &str, stat: &Stat) -> Self {
        let [mode, uid, gid] = [stat.mode, stat.uid, stat.gid].map(u64::from);
        Self {
            path: path.into(),
            numbers: [mode, uid, gid, stat.size, stat.inode, stat.device, stat.links, stat.blocks],
            times: [stat.accessed, stat.modified, stat.changed].map(|time| time.as_float()),
            user: None,
            group: None,
            checksum: None,
        }
    }

    pub fn into_json(self) -> Json {
        let mut cells = Vec::with_capacity(15);
        cells.extend([self.path.into(), self.user.into(), self.group.into(), self.checksum.into()]);
        cells.extend(self.numbers.map(Json::from));
        cells.extend(self.times.map(Json::from));
        Json::Array(cells)
    }

    /// `None` for anything that [`Self::into_json`] has not made.
    pub fn from_json(row: &Json) -> Option<Self> {
        let [path, user, group, checksum, numbers @ .., accessed, modified, changed] = &row.as_array()?[..] else {
            return None;
        };
        let text = |cell: &Json| cell.as_str().map(str::to_owned);
        Some(Self {
            path: text(path)?,
            numbers: numbers.iter().map(Json::as_u64).collect::<Option<Vec<_>>>()?.try_into().ok()?,
            times: [accessed.as_f64()?, modified.as_f64()?, changed.as_f64()?],
            user: text(user),
            group: text(group),
            checksum: text(checksum),
        })
    }

    /// Gives `put` each fact with its name.
    pub fn spell_out(self, put: &mut dyn FnMut(&'static str, Json)) {
        const KINDS: [(&str, FileKind); 7] = [
            ("isdir", FileKind::Directory),
            ("ischr", FileKind::CharacterDevice),
            ("isblk", FileKind::BlockDevice),
            ("isreg", FileKind::File),
            ("isfifo", FileKind::Fifo),
            ("islnk", FileKind::Link),
            ("issock", FileKind::Socket),
        ];
        const BITS: [(&str, u32); 11] = [
            ("wusr", 0o200),
            ("rusr", 0o400),
            ("xusr", 0o100),
            ("wgrp", 0o020),
            ("rgrp", 0o040),
            ("xgrp", 0o010),
            ("woth", 0o002),
            ("roth", 0o004),
            ("xoth", 0o001),
            ("isuid", 0o4000),
            ("isgid", 0o2000),
        ];
        let [mode, numbers @ .., blocks] = self.numbers;
        let stat = Stat { mode: mode as u32, ..Stat::default() };
        put("path", self.path.into());
        put("mode", format!("{:04o}", stat.permissions()).into());
        for (name, kind) in KINDS {
            put(name, (stat.kind() == kind).into());
        }
        for (name, number) in ["uid", "gid", "size", "inode", "dev", "nlink"].into_iter().zip(numbers) {
            put(name, number.into());
        }
        for (name, time) in ["atime", "mtime", "ctime"].into_iter().zip(self.times) {
            put(name, time.into());
        }
        for (name, bit) in BITS {
            put(name, (stat.mode & bit != 0).into());
        }
        put("blocks", blocks.into());
        put("disk_usage_bytes", blocks.saturating_mul(512).into());
        for (name, text) in [("pw_name", self.user), ("gr_name", self.group), ("checksum", self.checksum)] {
            if let Some(text) = text {
                put(name, text.into());
            }
        }
    }

    pub fn into_facts(self) -> JsonMap {
        let mut facts = JsonMap::with_capacity(Self::FACTS);
        self.spell_out(&mut |name, value| _ = facts.insert(name.into(), value));
        facts
    }
}
