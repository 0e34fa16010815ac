//! What `stat` and `find` both say about a file.

use sdk::prelude::*;

pub fn describe(target: &Target, path: &str, stat: &Stat) -> JsonMap {
    let (kind, has) = (stat.kind(), |bit: u32| stat.mode & bit != 0);
    let mut facts = fields! {
        path: path,
        mode: format!("{:04o}", stat.permissions()),
        isdir: kind == FileKind::Directory,
        ischr: kind == FileKind::CharacterDevice,
        isblk: kind == FileKind::BlockDevice,
        isreg: kind == FileKind::File,
        isfifo: kind == FileKind::Fifo,
        islnk: kind == FileKind::Link,
        issock: kind == FileKind::Socket,
        uid: stat.uid,
        gid: stat.gid,
        size: stat.size,
        inode: stat.inode,
        dev: stat.device,
        nlink: stat.links,
        atime: stat.accessed.as_float(),
        mtime: stat.modified.as_float(),
        ctime: stat.changed.as_float(),
        wusr: has(0o200),
        rusr: has(0o400),
        xusr: has(0o100),
        wgrp: has(0o020),
        rgrp: has(0o040),
        xgrp: has(0o010),
        woth: has(0o002),
        roth: has(0o004),
        xoth: has(0o001),
        isuid: has(0o4000),
        isgid: has(0o2000),
        blocks: stat.blocks,
        disk_usage_bytes: stat.blocks.saturating_mul(512),
    };
    facts.extend(target.user_by_id(stat.uid).map(|user| ("pw_name".to_owned(), user.name.into())));
    facts.extend(target.group_by_id(stat.gid).map(|group| ("gr_name".to_owned(), group.name.into())));
    facts
}
