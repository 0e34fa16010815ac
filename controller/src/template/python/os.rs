//! The controller's user database.

use std::ffi::CStr;

pub fn user_name(uid: u32) -> Option<String> {
    let (mut buffer, mut found) = (vec![0; 16 << 10], std::ptr::null_mut());
    let mut entry = std::mem::MaybeUninit::<libc::passwd>::uninit();
    // SAFETY: the pointers are valid for the call. If `found` is set, it and its name point into `entry` and `buffer`.
    unsafe {
        libc::getpwuid_r(uid, entry.as_mut_ptr(), buffer.as_mut_ptr(), buffer.len(), &mut found);
        found.as_ref().map(|entry| CStr::from_ptr(entry.pw_name).to_string_lossy().into_owned())
    }
}
