//! Unpacking in two passes: the first checks the archive and compares it with the host, the second writes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, BufReader, Read};
use std::ops::Range;

use archives::{ArchiveFormat, ArchiveMember, MemberKind, UnpackBudget, UnpackLimits};
use pycompat::path::normpath;
use sdk::prelude::*;
use sdk::system::Time;
use sdk::target::step::When;

use super::Params;
use super::content::{self, Examined};
use super::options::TarOptions;
use super::spool::Spool;

struct PlacedMember {
    /// The member's position in the archive.
    index: usize,
    /// The member, with the name that it is unpacked under.
    member: ArchiveMember,
    path: String,
    present: Option<Stat>,
    /// Whether what is there, if anything, must be replaced.
    differs: bool,
    /// Whether what is there stays as it is, but for the task's own attributes.
    kept: bool,
    /// Where its content is in the spool.
    spooled: Option<Range<u64>>,
}

pub struct Extraction<'p> {
    src: &'p str,
    packing: ArchiveFormat,
    limits: UnpackLimits,
    params: &'p Params,
    options: &'p TarOptions,
    items: Vec<PlacedMember>,
    /// The links on the host that folders of the archive replace.
    old_links: BTreeSet<String>,
    spool: Spool,
}

fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

fn below(dest: &str, name: &str) -> Result<String> {
    if name.split('/').any(|part| part == "..") {
        bail!("The member {name} would land outside dest.");
    }
    Ok(normpath(&join(dest, name)))
}

impl<'p> Extraction<'p> {
    pub fn new(
        target: &Target,
        src: &'p str,
        packing: ArchiveFormat,
        budget: &UnpackBudget,
        params: &'p Params,
        options: &'p TarOptions,
    ) -> Result<Self> {
        let (dest, mut items, mut count) = (target.real_path(&params.dest), Vec::new(), 0);
        let mut unmatched: Vec<_> = options.includes.iter().collect();
        let is_worth_keeping = packing != ArchiveFormat::Plain && !target.check_mode();
        let mut spool = if is_worth_keeping { Spool::in_folder(&target.system_path(&dest)) } else { Spool::NONE };
        packing.read(&target.system_path(src), budget, &mut |mut member, content| {
            target.keep_going()?;
            count += 1;
            unmatched.retain(|pattern| !options.includes_member(pattern, &member.name));
            if !options.selects(&member.name) {
                return Ok(());
            }
            member.name = options.rename(&member.name)?;
            match &mut member.kind {
                MemberKind::HardLink(original) => *original = below(&dest, &options.rename(original)?)?,
                MemberKind::Symlink(link) => *link = options.retarget(link)?,
                _ => {}
            }
            let path = below(&dest, &member.name)?;
            let follows = member.kind == MemberKind::Directory && options.keep_folder_links;
            let present =
                if follows { target.stat(&path)? } else { None }.filter(Stat::is_dir).or(target.lstat(&path)?);
            let is_newer = |stat: Stat| options.keep_newer && stat.modified.seconds > member.modified;
            let kept = member.name.is_empty()
                || (options.keep_folders
                    && member.kind == MemberKind::Directory
                    && present.is_some_and(|it| it.is_dir()))
                || present.is_some_and(|stat| !stat.is_dir() && (options.keep_existing || is_newer(stat)));
            let may_be_same = present.is_some_and(|stat| stat.is_file() && stat.size == member.size);
            let counterpart = (may_be_same && !kept).then(|| target.system_path(&path));
            let Examined { is_same, spooled } =
                content::examine(&member, content, counterpart.as_deref(), (!kept).then_some(&mut spool))?;
            let differs = !kept && !is_in_place(target, &member, &path, present, is_same)?;
            items.push(PlacedMember { index: count, member, path, present, differs, kept, spooled });
            Ok(())
        })?;
        if let Some(pattern) = unmatched.first() {
            bail!("{pattern}: Not found in archive");
        } else if count == 0 {
            bail!("Empty archive files are not supported.");
        }

        // What was seen through a link that gives way to a folder is not there afterwards.
        let gives_way = |item: &&PlacedMember| {
            item.member.kind == MemberKind::Directory && item.differs && item.present.is_some_and(|stat| stat.is_link())
        };
        let mut old_links: BTreeSet<_> = items.iter().filter(gives_way).map(|item| item.path.clone()).collect();
        for link in old_links.clone() {
            old_links.retain(|other| !is_below(other, &link));
        }
        for item in items.iter_mut().filter(|item| old_links.iter().any(|link| is_below(&item.path, link))) {
            (item.present, item.differs, item.kept) = (None, true, false);
        }

        // Of members with one name the last counts, and a hard link must follow its original to a new file.
        let last: HashMap<_, _> = items.iter().map(|item| (item.path.clone(), item.index)).collect();
        items.retain(|item| item.kept || last.get(&item.path) == Some(&item.index));
        let replaced: HashSet<_> = items.iter().filter(|item| item.differs).map(|item| item.path.clone()).collect();
        for item in items.iter_mut().filter(|item| !item.kept) {
            item.differs |= matches!(&item.member.kind, MemberKind::HardLink(original) if replaced.contains(original));
        }
        if items.iter().any(|item| item.differs && item.member.kind == MemberKind::File && item.spooled.is_none()) {
            spool.give_up();
        }
        let extraction = Self { src, packing, limits: budget.limits, params, options, items, old_links, spool };
        extraction.check_containment(target, &dest).map(|()| extraction)
    }

    /// No path may lead through a link that the archive makes, or through one on the host that leaves `dest`.
    fn check_containment(&self, target: &Target, dest: &str) -> Result<()> {
        let mut links = HashSet::new();
        let mut folders = BTreeSet::new();
        for item in self.items.iter().filter(|item| item.path != dest) {
            folders.insert(dirname(&item.path));
            match &item.member.kind {
                MemberKind::Directory => _ = folders.insert(&item.path),
                MemberKind::Symlink(_) => _ = links.insert(item.path.as_str()),
                // A hard link's original may be a symbolic link, so it is checked like one.
                MemberKind::HardLink(original) => {
                    (_, _) = (folders.insert(dirname(original)), links.insert(&item.path))
                }
                _ => {}
            }
        }
        let real_links: HashSet<_> =
            links.iter().map(|link| join(&target.real_path(dirname(link)), basename(link))).collect();
        for folder in folders {
            let mut levels = std::iter::successors(Some(folder), |level| {
                Some(dirname(level)).filter(|above| above.len() > dest.len())
            });
            let is_made_link = |level: &str| {
                links.contains(level) || real_links.contains(&join(&target.real_path(dirname(level)), basename(level)))
            };
            let old_link = self.old_links.iter().find(|link| folder == *link || is_below(folder, link));
            if !join(&target.real_path(old_link.map_or(folder, |link| dirname(link))), "").starts_with(&join(dest, ""))
                || (!links.is_empty() && levels.any(is_made_link))
            {
                bail!("Members would be written through a link at {folder}, which could lead outside dest.");
            }
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<&str> {
        self.items.iter().map(|item| item.member.name.as_str()).collect()
    }

    /// The members that are written, each with its path.
    pub fn written(&self) -> Vec<(&ArchiveMember, &str)> {
        self.items.iter().filter(|item| item.differs).map(|item| (&item.member, item.path.as_str())).collect()
    }

    /// What differs, in the manner of `rsync --itemize-changes`.
    pub fn summary(&self, target: &Target) -> Option<String> {
        let line = |PlacedMember { member, present, differs, .. }: &PlacedMember| {
            let letter = match member.kind {
                MemberKind::Directory => 'd',
                MemberKind::Symlink(_) => 'L',
                _ => 'f',
            };
            let Some(stat) = present else { return Some(format!(">{letter}++++++.?? {}\n", member.name)) };
            let wanted = self.attributes(target, member).ok().and_then(|wanted| wanted.mode?.resolve(0, false, 0).ok());
            let other_mode = wanted.is_some_and(|mode| mode != stat.permissions());
            let marks = [
                (*differs, 'c'),
                (stat.is_file() && stat.size != member.size, 's'),
                (stat.is_file() && stat.modified.seconds != member.modified, 't'),
                (other_mode && !stat.is_link(), 'p'),
            ];
            let marks: String = marks.iter().map(|(applies, mark)| if *applies { *mark } else { '.' }).collect();
            (marks != "....").then(|| format!(".{letter}{marks}...?? {}\n", member.name))
        };
        Some(self.items.iter().filter(|item| !item.kept).filter_map(line).collect::<String>())
            .filter(|summary| !summary.is_empty())
    }

    /// The task's attributes, and the archive's where the task has none.
    fn attributes(&self, target: &Target, member: &ArchiveMember) -> Result<FileAttributes> {
        let (given, umask, is_dir) =
            (&self.params.attributes, target.login().umask, member.kind == MemberKind::Directory);
        let mut mode = member.mode.unwrap_or(if is_dir { 0o777 } else { 0o666 } & !umask);
        if !self.options.same_permissions {
            mode &= 0o777 & !umask;
        } else if !is_dir && (given.owner.is_some() || given.group.is_some()) {
            // The setuid and setgid bits were meant for the archive's owner, and must not pass to another.
            mode &= !0o6000;
        }
        let mode = given.mode.as_ref().map_or(Ok(mode), |wanted| wanted.resolve(mode, is_dir, umask))?;
        let mut attributes = given.with_mode((!matches!(member.kind, MemberKind::Symlink(_))).then(|| mode.into()));
        if let (Some([(user, uid), (group, gid)]), true) = (&member.owners, self.options.same_owner) {
            let by_name = |name: &&String| !self.options.numeric_owner && !name.is_empty();
            let uid = Some(user)
                .filter(by_name)
                .and_then(|name| target.user_by_name(name))
                .map_or(*uid, |user| user.uid.into());
            let gid = Some(group)
                .filter(by_name)
                .and_then(|name| target.group_by_name(name))
                .map_or(*gid, |group| group.gid.into());
            attributes.owner.get_or_insert(uid.to_string());
            attributes.group.get_or_insert(gid.to_string());
        }
        Ok(attributes)
    }

    pub fn write_members(&self, target: &mut Target) -> Result<()> {
        for link in &self.old_links {
            target.apply(step::Remove(link))?;
        }
        self.write_all(target)
    }

    pub fn set_attributes(&self, target: &mut Target) -> Result<()> {
        // Folders come last and deepest first: filling one changes its time, and its mode may forbid filling it.
        let (mut folders, files): (Vec<_>, Vec<_>) =
            self.items.iter().partition(|item| item.member.kind == MemberKind::Directory);
        folders.sort_by(|one, other| other.path.cmp(&one.path));
        files.into_iter().chain(folders).try_for_each(|item| self.set_attributes_and_time(target, item))?;

        // A top folder that the archive only implies gets the task's attributes too.
        let (dest, listed) =
            (target.real_path(&self.params.dest), self.items.iter().map(|item| &item.path).collect::<HashSet<_>>());
        let tops = self
            .items
            .iter()
            .filter_map(|item| item.member.name.split_once('/'))
            .map(|(top, _)| normpath(&join(&dest, top)));
        for top in tops.filter(|top| *top != dest && !listed.contains(top)).collect::<BTreeSet<_>>() {
            target.apply(step::Attributes(&top, &self.params.attributes))?;
        }
        Ok(())
    }

    /// Writes the members that differ, in the archive's order.
    fn write_all(&self, target: &mut Target) -> Result<()> {
        let mut differing = self.items.iter().filter(|item| item.differs);
        if self.spool.is_whole() {
            return differing.try_for_each(|item| {
                let content = self.spool.read(item.spooled.clone().unwrap_or_default());
                self.write(target, item, &mut content.map_err(|error| Failure::io("write", &item.path, &error))?)
            });
        }
        let (mut pending, mut index) = (differing.map(|item| (item.index, item)).collect::<HashMap<_, _>>(), 0);
        if pending.is_empty() {
            return Ok(());
        }
        let budget = UnpackBudget::new(self.limits).keeping_holes();
        self.packing.read(&target.system_path(self.src), &budget, &mut |_, content| {
            index += 1;
            pending.remove(&index).map_or(Ok(()), |item| self.write(target, item, content))
        })
    }

    fn write(&self, target: &mut Target, item: &PlacedMember, content: &mut dyn Read) -> Result<()> {
        target.keep_going()?;
        let (path, plain) = (item.path.as_str(), FileAttributes::default());
        target.apply(step::Directories(parent(path), &plain))?;
        // As with tar, a folder gives way only if it is empty.
        let is_in_the_way = item.member.kind != MemberKind::Directory && item.present.is_some_and(|stat| stat.is_dir());
        if is_in_the_way && target.list(path)?.is_empty() {
            target.apply(step::Remove(path))?;
        }
        match item.member.kind {
            MemberKind::Directory => {
                // A member that came earlier may have made the folder already.
                if !target.lstat(path)?.is_some_and(|stat| stat.is_dir()) {
                    target.apply(step::Remove(path))?;
                }
                target.apply(step::Directories(path, &plain)).map(drop)
            }
            MemberKind::Symlink(ref to) => target.apply(step::Link { path, to, hard: false }),
            MemberKind::HardLink(ref to) => target.apply(step::Link { path, to, hard: true }),
            MemberKind::Special(kind, major, minor) => {
                if item.present.is_some_and(|stat| !stat.is_dir()) {
                    target.apply(step::Remove(path))?;
                }
                target.set_affected(Affects::paths(&[path]));
                target
                    .apply(step::Custom(|target: &Target| {
                        make_node(&target.system_path(path), kind, major, minor)
                            .context(format!("Could not create '{path}'"))
                    }))
                    .map(drop)
            }
            MemberKind::File => {
                let attributes = self.attributes(target, &item.member)?;
                let mut staged = target.stage(path, attributes.unsafe_writes)?;
                let buffer = self.params.io_buffer_size.clamp(512, 16 << 20) as usize;
                let written = match item.member.is_sparse {
                    true => content::write_with_holes(content, &mut staged),
                    false => io::copy(&mut BufReader::with_capacity(buffer, content), &mut staged).map(drop),
                };
                written.map_err(|error| Failure::io("write", path, &error))?;
                target.apply(step::Write::new(path, step::Content::Staged(staged), &attributes)).map(drop)
            }
        }
    }

    /// Sets a member's attributes and time.
    fn set_attributes_and_time(&self, target: &mut Target, item: &PlacedMember) -> Result<()> {
        let (PlacedMember { member, path, .. }, given) = (item, &self.params.attributes);
        if item.kept {
            return target.apply(step::Attributes(path, given)).map(drop);
        }
        // As with `tar --diff`, a folder's owner and time alone are no reason for a change.
        let is_at_rest = member.kind == MemberKind::Directory && !target.changed();
        let attributes = self.attributes(target, member)?;
        target
            .apply(step::Attributes(path, &if is_at_rest { given.with_mode(attributes.mode) } else { attributes }))?;
        let has_time =
            matches!(member.kind, MemberKind::File | MemberKind::Directory) && !self.options.leave_times && !is_at_rest;
        if has_time && target.stat(path)?.is_some_and(|stat| stat.modified.seconds != member.modified) {
            target.apply(step::Times {
                path,
                accessed: When::Preserve,
                modified: When::At(Time { seconds: member.modified, nanoseconds: member.nanoseconds }),
            })?;
        }
        Ok(())
    }
}

fn is_in_place(
    target: &Target,
    member: &ArchiveMember,
    path: &str,
    present: Option<Stat>,
    has_same_content: bool,
) -> Result<bool> {
    let Some(stat) = present else { return Ok(false) };
    Ok(match &member.kind {
        MemberKind::File => has_same_content,
        MemberKind::Directory => stat.is_dir(),
        MemberKind::Symlink(to) => stat.is_link() && target.read_link(path)? == *to,
        MemberKind::HardLink(original) => target.lstat(original)?.is_some_and(|original| original.is_same_file(&stat)),
        MemberKind::Special(kind, ..) => stat.mode & 0o170000 == *kind,
    })
}

fn make_node(path: &std::path::Path, kind: u32, major: u32, minor: u32) -> io::Result<()> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    // SAFETY: the path is a C string that outlives the call.
    let status = unsafe { libc::mknod(path.as_ptr(), (kind | 0o600) as _, libc::makedev(major as _, minor as _)) };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
