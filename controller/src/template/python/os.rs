//! The controller's users and files, as Python's `os` and `glob` see them.

use std::ffi::{CStr, CString};
use std::path::Path;

use module_runner::python::{glob, path};

type Search<'a> = &'a dyn Fn(*mut libc::passwd, &mut [libc::c_char], *mut *mut libc::passwd) -> libc::c_int;

/// The name and home of the user that `search` finds.
fn user(search: Search) -> Option<[String; 2]> {
    let (mut buffer, mut found) = (vec![0; 16 << 10], std::ptr::null_mut());
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    search(entry.as_mut_ptr(), &mut buffer, &mut found);
    // SAFETY: `found` is null, or points to `entry`, filled with strings that lie in `buffer`. Both are still alive.
    unsafe {
        found
            .as_ref()
            .map(|entry| [entry.pw_name, entry.pw_dir].map(|text| CStr::from_ptr(text).to_string_lossy().into()))
    }
}

pub fn user_name(uid: u32) -> Option<String> {
    // SAFETY: the pointers and the length come from `user`, and are valid during the call.
    let [name, _] = user(&|entry, buffer, found| unsafe {
        libc::getpwuid_r(uid, entry, buffer.as_mut_ptr(), buffer.len(), found)
    })?;
    Some(name)
}

pub fn group_name(gid: u32) -> Option<String> {
    let (mut buffer, mut found) = (vec![0; 256 << 10], std::ptr::null_mut());
    let mut entry = std::mem::MaybeUninit::<libc::group>::uninit();
    // SAFETY: the pointers are valid during the call. `found` is then null, or points to `entry`, whose name is in `buffer`.
    unsafe {
        libc::getgrgid_r(gid, entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len(), &mut found);
        found.as_ref().map(|entry| CStr::from_ptr(entry.gr_name).to_string_lossy().into())
    }
}

fn home_of(name: &str) -> Option<String> {
    if name.is_empty() {
        return Some(std::env::home_dir()?.to_string_lossy().into());
    }
    let name = CString::new(name).ok()?;
    // SAFETY: as above, and `name` ends in a zero byte.
    let [_, home] = user(&|entry, buffer, found| unsafe {
        libc::getpwnam_r(name.as_ptr(), entry, buffer.as_mut_ptr(), buffer.len(), found)
    })?;
    Some(home)
}

pub fn expand_user(text: &str) -> String {
    path::expand_user(text, home_of)
}

pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(Some(name).filter(|name| !name.is_empty() && !name.contains(['=', '\0']))?)?;
    Some(module_runner::python::bytes::decode(value.as_encoded_bytes()).into_owned())
}

/// The regular files that match, in the order of their folder.
pub fn glob_files(pattern: &str) -> Vec<String> {
    let list = |folder: &str| {
        let entries = std::fs::read_dir(if folder.is_empty() { "." } else { folder }).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    };
    let mut found = glob::glob(pattern, &list, &|path| Path::new(path).symlink_metadata().is_ok());
    found.retain(|path| Path::new(path).is_file());
    found
}
