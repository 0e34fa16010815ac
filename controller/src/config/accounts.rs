//! The controller's users and groups.

use std::ffi::{CStr, CString};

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

/// An empty name is the current user.
pub fn home_of(name: &str) -> Option<String> {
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
