//! Turns the complaints of command-line tools back into error numbers, which modules go by.

use std::io;

/// As glibc, musl and the shells word them in the C locale, in lower case.
const COMPLAINTS: &[(&str, i32)] = &[
    ("no such file or directory", libc::ENOENT),
    ("no such file", libc::ENOENT),
    ("directory nonexistent", libc::ENOENT),
    ("nonexistent directory", libc::ENOENT),
    ("permission denied", libc::EACCES),
    ("operation not permitted", libc::EPERM),
    ("not a directory", libc::ENOTDIR),
    ("is a directory", libc::EISDIR),
    ("file exists", libc::EEXIST),
    ("cannot overwrite existing file", libc::EEXIST),
    ("directory not empty", libc::ENOTEMPTY),
    ("read-only file system", libc::EROFS),
    ("no space left on device", libc::ENOSPC),
    ("quota exceeded", libc::EDQUOT),
    ("input/output error", libc::EIO),
    ("i/o error", libc::EIO),
    ("resource busy", libc::EBUSY),
    ("cross-device link", libc::EXDEV),
    ("too many levels of symbolic links", libc::ELOOP),
    ("symbolic link loop", libc::ELOOP),
    ("name too long", libc::ENAMETOOLONG),
    ("invalid argument", libc::EINVAL),
    ("not supported", libc::ENOTSUP),
];

/// Only the end of a line is matched. What comes before it may be a file's name, which can say anything.
pub fn from_complaint(stderr: &str) -> io::Error {
    let complaint = stderr.trim_end().to_lowercase();
    match COMPLAINTS.iter().find(|(words, _)| complaint.ends_with(words)) {
        Some((_, number)) => io::Error::from_raw_os_error(*number),
        None if complaint.is_empty() => io::Error::other("a command failed without saying why"),
        None => io::Error::other(stderr.trim().to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::from_complaint;

    #[test]
    fn only_the_end_of_a_complaint_counts() {
        let number = |text| from_complaint(text).raw_os_error();
        assert_eq!(number("stat: can't stat '/No such file or directory': Permission denied\n"), Some(libc::EACCES));
        assert_eq!(number("sh: 1: cannot create /a/b: Directory nonexistent"), Some(libc::ENOENT));
        assert_eq!(number("sh: stat: not found"), None);
    }
}
