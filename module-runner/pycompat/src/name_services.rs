//! The addresses of a host name. A static program knows only /etc/hosts and DNS, so on a machine with other name services,
//! such as myhostname, resolve or mdns, `getent` is asked.

use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};

const NOT_FOUND: i32 = 2;

/// In the order in which to try them. There is at least one. `nsswitch` reads that file, and `getent` gives the exit
/// code and the output of that program, if it can be run.
pub fn addresses(
    host: &str,
    port: u16,
    nsswitch: impl FnOnce() -> Option<String>,
    getent: impl FnOnce(&[&str]) -> Option<(i32, String)>,
) -> io::Result<Vec<SocketAddr>> {
    keep_to_built_in();
    // getent would leave out ::1 on a host whose only IPv6 address that is.
    let is_plain = host.parse::<IpAddr>().is_ok() || host == "localhost";
    let needs_getent = !is_plain && nsswitch().is_some_and(|text| names_other_services(&text));
    let found: Vec<_> = match needs_getent.then(|| getent(&["ahosts", "--", host])).flatten() {
        Some((NOT_FOUND, _)) => Vec::new(),
        Some((0, output)) => {
            let rows = output.lines().filter_map(|line| Some(line.split_once(" STREAM")?.0.trim()));
            // This only parses: a link-local address comes with its interface, which IpAddr cannot hold.
            rows.filter_map(|address| (address, port).to_socket_addrs().ok()).flatten().collect()
        }
        _ => (host, port).to_socket_addrs()?.collect(),
    };
    if found.is_empty() { Err(io::Error::other("[Errno -2] Name or service not known")) } else { Ok(found) }
}

fn names_other_services(nsswitch: &str) -> bool {
    let settings = nsswitch.lines().filter_map(|line| line.split('#').next()?.trim_start().strip_prefix("hosts:"));
    settings.flat_map(str::split_whitespace).any(|service| !matches!(service, "files" | "dns"))
}

/// Whether this program has glibc linked into it, which then cannot load a name service.
pub fn is_static() -> bool {
    // SAFETY: it only reads what the kernel has told the process. Without a loader, that has no address.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    return unsafe { libc::getauxval(libc::AT_BASE) } == 0;
    #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
    false
}

/// Call it before anything that looks up a name in the C library, since static glibc crashes in the name services that it
/// would load. It links that code in, which is a twentieth of the runner's upload, so the runner itself looks up nothing.
pub fn keep_to_built_in() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if is_static() {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        static ONCE: std::sync::Once = std::sync::Once::new();
        let choices = [(c"passwd", c"files"), (c"group", c"files"), (c"services", c"files"), (c"hosts", c"files dns")];
        ONCE.call_once(|| {
            for (database, services) in choices {
                // SAFETY: both are C strings that live for ever, and no lookup is under way.
                unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
            }
        });
    }
}
