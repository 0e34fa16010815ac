//! What a device holds, as far as blkid can tell. This is the guard against formatting over data.

use sdk::prelude::*;

#[derive(Debug, PartialEq)]
pub enum Signature {
    /// blkid's name for a file system, or for another content such as `LVM2_member` or `crypto_LUKS`.
    Content(String),
    PartitionTable(String),
    /// Signatures that contradict each other.
    Several,
}

impl Signature {
    /// `None` only if the device could be read, and holds nothing that blkid knows.
    pub fn of(target: &Target, device: &str) -> Result<Option<Self>> {
        const NOTHING_FOUND: i32 = 2;
        const AMBIVALENT: i32 = 8;
        // `-p` reads the device itself, where blkid would otherwise answer from its cache.
        let blkid = Command::new([&target.require_program("blkid")?, "-p", "-o", "export", device]).untranslated();
        let output = target.query(&blkid)?;
        let value = |key: &str| output.stdout.lines().find_map(|line| Some(line.strip_prefix(key)?.to_owned()));
        // BusyBox's blkid passes over these options, and is silent about a device that it does not recognise.
        let is_understood = output.succeeded() && value("DEVNAME=").is_some();
        match output.rc {
            AMBIVALENT => Ok(Some(Self::Several)),
            NOTHING_FOUND if output.stderr.is_empty() => {
                // Before util-linux 2.39, blkid does not know bcachefs.
                Ok(target.output_of("bcachefs", &["show-super", device]).map(|_| Self::Content("bcachefs".into())))
            }
            _ if is_understood => Ok(value("TYPE=").map(Self::Content).or(value("PTTYPE=").map(Self::PartitionTable))),
            _ => Err(output
                .failure(format!("Could not find out what {device} holds. {}", output.stderr).trim_end())
                .hint("It takes the blkid of util-linux, and the right to read the device.")),
        }
    }

    /// Worded to follow "is already used as".
    pub fn describe(&self) -> String {
        match self {
            Self::Content(kind) => kind.clone(),
            Self::PartitionTable(kind) => format!("a disk with a {kind} partition table"),
            Self::Several => "several file systems".into(),
        }
    }
}
