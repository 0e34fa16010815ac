mod grow;

use sdk::prelude::*;

use super::signature::Signature;
use crate::shared::operand;

module! {
    /// Make, grow or wipe a file system on a device or in an image
    ///
    /// It needs blkid from util-linux, and the tools of the file system.
    name: "filesystem",
    collection: "community.general",
    params: Params,
    run: run,
    pack: Rare,
    features: [Check, OverShell],
    returns: {},
    examples: "
- name: Format a volume if it is empty, and keep its file system as large as it is
  community.general.filesystem: {dev: /dev/data/db, fstype: ext4, resizefs: true}
",
}

choices! { State { Present = "present", Absent = "absent" } }
choices! {
    Kind {
        Bcachefs = "bcachefs", Btrfs = "btrfs", Ext2 = "ext2", Ext3 = "ext3", Ext4 = "ext4", Ext4Dev = "ext4dev",
        F2fs = "f2fs", Lvm = "lvm", Ocfs2 = "ocfs2", Reiserfs = "reiserfs", Xfs = "xfs", Vfat = "vfat", Swap = "swap",
        Ufs = "ufs", Gfs2 = "gfs2",
    }
}

params! {
    Params {
        /// The block device, or an image file.
        dev["device"]: Path,
        /// The kind of file system. `lvm` is a physical volume.
        fstype["type"]: Option<Kind>,
        /// Whether it is to be there. `absent` wipes the signatures of whatever file system it has.
        state: State = "present",
        /// Format a device that holds something. Without `resizefs` or `uuid`, that happens on every run, even if the
        /// file system is of the right kind.
        force: bool = false,
        /// More arguments for mkfs.
        opts: Option<String>,
        /// Grow the file system to fill its device: bcachefs, btrfs, ext, f2fs, lvm, vfat and xfs. btrfs and xfs must
        /// be mounted.
        resizefs: bool = false,
        /// Set this UUID, on every run: ext, gfs2, xfs, and a new bcachefs. lvm gets a random one.
        uuid: Option<String>,
        /// The lock table of a new gfs2, as `CLUSTER:NAME`.
        label: Option<String>,
    }
    rules [Rule::RequiredIf("state", "present", &["fstype"]), Rule::MutuallyExclusive(&["resizefs", "uuid"])]
}

impl Kind {
    /// Whether it is what blkid calls `name`.
    fn is(self, name: &str) -> bool {
        match self {
            Self::Lvm => name == "LVM2_member",
            Self::Ext4 | Self::Ext4Dev => matches!(name, "ext4" | "ext4dev"),
            _ => name == self.to_string(),
        }
    }

    /// The program that makes it, with what keeps that from asking questions.
    fn mkfs(self) -> &'static [&'static str] {
        match self {
            Self::Bcachefs => &["mkfs.bcachefs", "--force"],
            Self::Btrfs => &["mkfs.btrfs", "-f"],
            Self::Ext2 => &["mkfs.ext2", "-F"],
            Self::Ext3 => &["mkfs.ext3", "-F"],
            Self::Ext4 | Self::Ext4Dev => &["mkfs.ext4", "-F"],
            Self::F2fs => &["mkfs.f2fs", "-f"],
            Self::Gfs2 => &["mkfs.gfs2", "-O"],
            Self::Lvm => &["pvcreate", "-f"],
            Self::Ocfs2 => &["mkfs.ocfs2", "-Fx"],
            Self::Reiserfs => &["mkfs.reiserfs", "-q"],
            Self::Swap => &["mkswap", "-f"],
            Self::Ufs => &["newfs"],
            Self::Vfat => &["mkfs.vfat"],
            Self::Xfs => &["mkfs.xfs", "-f"],
        }
    }

    fn takes_uuid(self) -> bool {
        self.is_ext() || matches!(self, Self::Bcachefs | Self::Gfs2 | Self::Lvm | Self::Xfs)
    }

    fn is_ext(self) -> bool {
        matches!(self, Self::Ext2 | Self::Ext3 | Self::Ext4 | Self::Ext4Dev)
    }
}

fn tool(target: &Target, argv: &[&str]) -> Result<Command> {
    Ok(Command::new([target.require_program(argv[0])?]).args(&argv[1..]).untranslated())
}

fn uuid_command(target: &Target, kind: Kind, device: &str, uuid: &str) -> Result<Command> {
    match kind {
        Kind::Lvm => tool(target, &["pvchange", "-u", device]),
        Kind::Xfs => tool(target, &["xfs_admin", "-U", uuid, device]),
        Kind::Gfs2 => tool(target, &["tunegfs2", "-U", uuid, device]),
        _ if kind.is_ext() => tool(target, &["tune2fs", "-U", uuid, device]),
        _ => Err(failure!("The UUID of {kind} can be set only when it is made.").parameter("uuid")),
    }
}

/// The commands that make it.
fn creation(target: &Target, params: &Params, kind: Kind, device: &str, uuid: Option<&str>) -> Result<Vec<Command>> {
    let options = operand::words("opts", params.opts.as_deref())?;
    let has = |starts: &[&str]| options.iter().any(|word| starts.iter().any(|start| word.starts_with(start)));
    let uuid = uuid.filter(|_| !has(&["-U", "--uuid"]) && !options.iter().any(|word| word.contains("uuid=")));
    let (mut mkfs, mut afterwards) = (tool(target, kind.mkfs())?.args(&options), None);
    match (kind, uuid) {
        (_, None) | (Kind::Lvm, _) => {}
        // mkfs.xfs takes none of the words, such as `generate`, that xfs_admin does.
        (Kind::Xfs, Some(uuid)) => afterwards = Some(uuid_command(target, kind, device, uuid)?),
        (_, Some(uuid)) => mkfs = mkfs.args(["-U", uuid]),
    }
    match &params.label {
        Some(label) if kind == Kind::Gfs2 && !has(&["-t"]) => mkfs = mkfs.args(["-t", label]),
        Some(_) if kind != Kind::Gfs2 => target.warn(format!("label is only for gfs2. Give that of {kind} in opts.")),
        _ => {}
    }
    Ok([mkfs.args([device])].into_iter().chain(afterwards).collect())
}

fn run(params: Params, target: &mut Target) -> Result {
    let device = &operand::path(&params.dev);
    let missing = format!("Device {} not found.", params.dev);
    match target.stat(device)?.map(|stat| stat.kind()) {
        Some(FileKind::File | FileKind::BlockDevice | FileKind::CharacterDevice) => {}
        None if params.state == State::Absent => return Ok(fields! { msg: missing }),
        None => return Err(Failure::new(missing).parameter("dev")),
        Some(_) => return Err(failure!("{device} is neither a device nor a file.").parameter("dev")),
    }
    let found = Signature::of(target, device)?;
    let (State::Present, Some(kind)) = (params.state, params.fstype) else {
        if matches!(found, Some(Signature::Content(_) | Signature::Several)) {
            target.apply(&tool(target, &["wipefs", "--all", device])?)?.checked()?;
        }
        return Ok(JsonMap::new());
    };
    let uuid = params.uuid.as_deref().filter(|uuid| !uuid.is_empty());
    if uuid.is_some() && !kind.takes_uuid() {
        bail!("module does not support UUID option for this filesystem ({kind}) yet.");
    }
    let is_there = matches!(&found, Some(Signature::Content(name)) if kind.is(name));
    match (&found, uuid) {
        _ if is_there && params.resizefs => return Ok(fields! { msg: grow::to_fill(target, kind, device)? }),
        (_, Some(uuid)) if is_there => {
            return Ok(fields! { msg: target.apply(&uuid_command(target, kind, device, uuid)?)?.checked()?.stdout });
        }
        _ if is_there && !params.force => return Ok(JsonMap::new()),
        (Some(other), _) if !params.force => {
            return Err(failure!(
                "'{}' is already used as {}, use force=true to overwrite",
                params.dev,
                other.describe()
            )
            .with(fields! { rc: 0, err: "" }));
        }
        _ => {}
    }
    for command in creation(target, &params, kind, device, uuid)? {
        target.apply(&command)?.checked()?;
    }
    Ok(JsonMap::new())
}
