//! The format that fstab and /proc/mounts share, and a file system's free space.

use pycompat::bytes;
use sdk::prelude::*;

/// Fragment size, then total and available blocks, then total and available inodes.
pub type Usage = [u64; 5];

/// A space in a field is written as `\040`, and any other byte may be written that way too.
pub fn unescape(field: &str) -> String {
    let (field, mut plain) = (bytes::encode(field), Vec::new());
    let mut rest = &field[..];
    while let [first, after @ ..] = rest {
        let (byte, after) = match rest {
            [b'\\', high @ b'0'..=b'3', middle @ b'0'..=b'7', low @ b'0'..=b'7', after @ ..] => {
                ((high & 7) << 6 | (middle & 7) << 3 | (low & 7), after)
            }
            _ => (*first, after),
        };
        plain.push(byte);
        rest = after;
    }
    bytes::decode(&plain).into_owned()
}

pub fn escape(field: &str) -> String {
    let mut escaped = String::new();
    for character in field.chars() {
        if character.is_ascii_whitespace() || "\\&".contains(character) || (character == '#' && escaped.is_empty()) {
            escaped += &format!("\\{:03o}", u32::from(character));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// A line's fields without their escapes, up to a comment.
pub fn fields_of(line: &str) -> Vec<String> {
    line.split_ascii_whitespace().take_while(|field| !field.starts_with('#')).map(unescape).collect()
}

/// On a dead network mount this never returns.
pub fn measure(path: std::path::PathBuf) -> Option<Usage> {
    let usage = rustix::fs::statvfs(path).ok()?;
    Some([usage.f_frsize, usage.f_blocks, usage.f_bavail, usage.f_files, usage.f_favail])
}

pub fn describe([size, blocks, free_blocks, inodes, free_inodes]: Usage) -> JsonMap {
    fields! {
        size_total: size.saturating_mul(blocks),
        size_available: size.saturating_mul(free_blocks),
        block_size: size,
        block_total: blocks,
        block_available: free_blocks,
        block_used: blocks.saturating_sub(free_blocks),
        inode_total: inodes,
        inode_available: free_inodes,
        inode_used: inodes.saturating_sub(free_inodes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_one_field_and_reads_back() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let pieces = [" ", "\t", "\n", "\\", "040", "#", "&", "é", "a"];
            let text: String = (0..random.usize(1..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            assert_eq!(fields_of(&format!("{} # note", escape(&text))), [text]);
        }
    }
}
