//! A root file system with nothing but a static busybox.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use super::{find_program, output_of, write_file};

pub fn build_root(root: &Path) {
    for folder in ["", "bin", "dev", "etc", "home", "proc", "root", "srv", "tmp", "var/tmp"] {
        fs::create_dir_all(root.join(folder)).unwrap();
        let mode = if folder.ends_with("tmp") { 0o1777 } else { 0o755 };
        fs::set_permissions(root.join(folder), fs::Permissions::from_mode(mode)).unwrap();
    }
    let busybox = find_program("busybox").unwrap();
    write_file(&root.join("bin/busybox"), &fs::read(&busybox).unwrap(), 0o755);
    for applet in output_of(Command::new(busybox).arg("--list")).lines().filter(|applet| *applet != "busybox") {
        symlink("busybox", root.join("bin").join(applet)).unwrap();
    }
    write_file(&root.join("etc/passwd"), b"root:x:0:0:root:/root:/bin/sh\nclerk:x:5401:5401::/home:/bin/sh\n", 0o644);
    write_file(&root.join("etc/group"), b"root:x:0:\nclerk:x:5401:\n", 0o644);
}
