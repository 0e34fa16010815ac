//! The authorities to trust: those that Ansible finds on the same host.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::c_long;
use std::sync::{Mutex, PoisonError};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foreign_types::ForeignType;
use openssl::x509::X509;
use sdk::prelude::*;

/// Where the distributions keep all of theirs in one file. The first that is there counts.
const BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// People drop their own certificates here, and do not always update the bundle.
const FOLDERS: [&str; 5] = [
    "/etc/ssl/certs",
    "/etc/pki/ca-trust/extracted/pem",
    "/etc/pki/tls/certs",
    "/usr/share/ca-certificates/cacert.org",
    "/etc/ansible",
];

/// Fedora's lists of authorities that are trusted for other purposes, or not at all.
const NOT_FOR_SERVERS: [&str; 3] = ["email-ca-bundle.pem", "objsign-ca-bundle.pem", "ca-bundle.trust.crt"];

// The openssl crate has no binding for this.
unsafe extern "C" {
    fn d2i_X509_AUX(into: *mut *mut openssl_sys::X509, der: *mut *const u8, length: c_long) -> *mut openssl_sys::X509;
}

/// `SSL_CERT_FILE` and `SSL_CERT_DIR` add to the system's.
pub fn of_host(target: &Target) -> Vec<X509> {
    let mut paths = Vec::from_iter(target.env("SSL_CERT_FILE").map(String::from));
    let mut add_folder = |folder: &str, is_wanted: fn(&str) -> bool| {
        let names = target.try_list(folder).unwrap_or_default();
        paths.extend(names.iter().filter(|name| is_wanted(name)).map(|name| join(folder, name)));
    };
    for folder in target.env("SSL_CERT_DIR").unwrap_or_default().split(':').filter(|folder| !folder.is_empty()) {
        add_folder(folder, is_hash);
    }
    // Through a remote shell, each of their hundreds of files would take a round trip.
    for folder in FOLDERS.iter().filter(|_| target.is_native()) {
        add_folder(folder, |name| {
            let has_extension = [".pem", ".crt", ".cer"].iter().any(|extension| name.ends_with(extension));
            is_hash(name) || (has_extension && !NOT_FOR_SERVERS.contains(&name))
        });
    }
    let bundle = BUNDLES.iter().find_map(|path| target.peek(path));
    let files = Vec::from_iter(bundle.into_iter().chain(paths.iter().filter_map(|path| target.peek(path))));
    let found = in_pem(&files);
    if !found.is_empty() {
        return found;
    }
    // A minimal host has none of its own.
    parsed(webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|der| der.to_vec()))
}

/// A name as `openssl rehash` gives it, such as 5ed36f99.0.
fn is_hash(name: &str) -> bool {
    name.split_once('.').is_some_and(|(hash, serial)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && serial.parse::<u32>().is_ok()
    })
}

/// Each certificate once. What is not one is passed over, so that a damaged entry does not hide the rest.
pub fn in_pem(files: &[String]) -> Vec<X509> {
    let blocks = files.iter().flat_map(|text| text.split("-----BEGIN ").skip(1));
    let bodies: BTreeSet<&str> = blocks
        .filter_map(|block| block.trim_start_matches("TRUSTED ").strip_prefix("CERTIFICATE-----")?.split('-').next())
        .collect();
    parsed(bodies.iter().filter_map(|body| BASE64_STANDARD.decode(String::from_iter(body.split_whitespace())).ok()))
}

/// Parsing a system's certificates takes longer than most requests, so it is done once. The files are read each time.
fn parsed(encoded: impl Iterator<Item = Vec<u8>>) -> Vec<X509> {
    static KNOWN: Mutex<BTreeMap<Vec<u8>, Option<X509>>> = Mutex::new(BTreeMap::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    encoded.filter_map(|der| known.entry(der).or_insert_with_key(|der| parse(der)).clone()).collect()
}

/// With the purposes that it is trusted or distrusted for, if they follow it.
fn parse(der: &[u8]) -> Option<X509> {
    openssl::init();
    // SAFETY: the length is the buffer's, and a result that is not null is a new certificate for us to own.
    let certificate = unsafe {
        let parsed = d2i_X509_AUX(std::ptr::null_mut(), &mut der.as_ptr(), der.len().try_into().ok()?);
        (!parsed.is_null()).then(|| X509::from_ptr(parsed))
    };
    // Left on this thread's stack, an error would be blamed on the next call.
    drop(openssl::error::ErrorStack::get());
    certificate
}
