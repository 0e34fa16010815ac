//! The controller's users and groups.

use std::ffi::{CStr, CString};
use std::path::PathBuf;
use std::sync::OnceLock;

pub struct Account {
    pub name: String,
    pub home: PathBuf,
}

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

fn account(uid: u32) -> Option<Account> {
    // SAFETY: the pointers and the length come from `user`, and are valid during the call.
    let [name, home] = user(&|entry, buffer, found| unsafe {
        libc::getpwuid_r(uid, entry, buffer.as_mut_ptr(), buffer.len(), found)
    })?;
    Some(Account { name, home: home.into() })
}

/// The user who runs errand. `None` without a passwd entry, as in some containers.
pub fn local_user() -> Option<&'static Account> {
    static ACCOUNT: OnceLock<Option<Account>> = OnceLock::new();
    ACCOUNT.get_or_init(|| account(rustix::process::geteuid().as_raw())).as_ref()
}

pub fn user_name(uid: u32) -> Option<String> {
    Some(account(uid)?.name)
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
