//! The user who runs the controller.

use std::ffi::CStr;
use std::path::PathBuf;
use std::sync::OnceLock;

pub struct Account {
    pub name: String,
    pub home: PathBuf,
}

/// `None` where the user has no passwd entry, as in some containers.
pub fn local_user() -> Option<&'static Account> {
    static ACCOUNT: OnceLock<Option<Account>> = OnceLock::new();
    ACCOUNT.get_or_init(look_up).as_ref()
}

fn look_up() -> Option<Account> {
    let mut strings = vec![0; 16 << 10];
    let mut found = std::ptr::null_mut();
    // SAFETY: `passwd` is plain data, and its strings point into `strings`, which outlives their use.
    unsafe {
        let mut entry: libc::passwd = std::mem::zeroed();
        libc::getpwuid_r(libc::geteuid(), &mut entry, strings.as_mut_ptr(), strings.len(), &mut found);
        let text = |pointer| CStr::from_ptr(pointer).to_string_lossy().into_owned();
        (!found.is_null()).then(|| Account { name: text(entry.pw_name), home: text(entry.pw_dir).into() })
    }
}
