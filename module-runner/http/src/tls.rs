//! TLS as the Pythons of Linux distributions set it up.
//!
//! It stands on OpenSSL, as Python does. Appliances and home-made authorities have version 1 certificates, names only in
//! the subject, and CBC or DHE suites, all of which rustls refuses by design. `ciphers` is in OpenSSL's own language, too.

use std::ffi::{c_int, c_void};
use std::io::{self, Read, Write};
use std::net::IpAddr;

use foreign_types::ForeignTypeRef;
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{
    self, Ssl, SslContext, SslContextBuilder, SslMethod, SslOptions, SslStream, SslVerifyMode, SslVersion,
};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509, X509Ref};
use openssl_sys::X509_STORE_CTX;
use sdk::prelude::*;

use super::error::{ErrorKind, HttpError, HttpResult};
use super::options::HttpOptions;
use super::trust;
use super::wire::Socket;

/// All that Python's own list has, and the suites with RSA or SHA-1 that Debian's and Fedora's Pythons add to it.
const DEFAULT_CIPHERS: &str = "DEFAULT:!aDSS";

/// Keys of 2048 bits or the like, and no signatures with SHA-1. `ciphers` can lower it, with `@SECLEVEL=1`.
const SECURITY_LEVEL: u32 = 2;

// The openssl crate has no bindings for these.
unsafe extern "C" {
    fn SSL_CTX_set_cert_verify_callback(
        context: *mut openssl_sys::SSL_CTX,
        callback: unsafe extern "C" fn(*mut X509_STORE_CTX, *mut c_void) -> c_int,
        argument: *mut c_void,
    );
    fn X509_STORE_CTX_get0_cert(check: *const X509_STORE_CTX) -> *mut openssl_sys::X509;
    fn X509_STORE_CTX_get0_param(check: *const X509_STORE_CTX) -> *mut openssl_sys::X509_VERIFY_PARAM;
}

impl From<ErrorStack> for HttpError {
    fn from(errors: ErrorStack) -> Self {
        Self::new(ErrorKind::Setup, describe(&errors))
    }
}

pub fn configure(target: &Target, options: &HttpOptions, ca_path: Option<&str>) -> HttpResult<SslContext> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_security_level(SECURITY_LEVEL);
    // Many servers close without saying so. A body's own framing shows whether it is whole.
    context.set_options(SslOptions::ALL | SslOptions::IGNORE_UNEXPECTED_EOF);
    context.set_read_ahead(true);
    let ciphers = options.ciphers.as_deref().unwrap_or_default().join(":");
    let ciphers = if ciphers.is_empty() { DEFAULT_CIPHERS } else { &ciphers };
    if ciphers.contains('\0') || context.set_cipher_list(ciphers).is_err() {
        return Err(HttpError::new(ErrorKind::Setup, "('No cipher can be selected.',)")
            .hint("`ciphers` takes the names and expressions that `openssl ciphers` does."));
    }
    if options.validate_certs {
        context.set_verify(SslVerifyMode::PEER);
        // A trusted certificate need not be a root, as in Python since 3.13.
        context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        // SAFETY: the context is alive, and the function uses no argument of ours.
        unsafe { SSL_CTX_set_cert_verify_callback(context.as_ptr(), verify, std::ptr::null_mut()) };
        for certificate in authorities(target, ca_path)? {
            context.cert_store_mut().add_cert(certificate)?;
        }
    }
    if let Some(certificate) = &options.client_cert {
        present(&mut context, target, certificate, options.client_key.as_ref().unwrap_or(certificate))?;
    }
    Ok(context.build())
}

/// A certificate without alternative DNS names is good for its common name. OpenSSL 4 looks at that always or never.
unsafe extern "C" fn verify(check: *mut X509_STORE_CTX, _: *mut c_void) -> c_int {
    // SAFETY: OpenSSL calls this with a check that is set up, and that holds the server's certificate.
    unsafe {
        let names = X509Ref::from_ptr(X509_STORE_CTX_get0_cert(check)).subject_alt_names();
        let mut flags = X509CheckFlags::NO_PARTIAL_WILDCARDS;
        flags.set(X509CheckFlags::ALWAYS_CHECK_SUBJECT, names.iter().flatten().all(|name| name.dnsname().is_none()));
        openssl_sys::X509_VERIFY_PARAM_set_hostflags(X509_STORE_CTX_get0_param(check), flags.bits());
        openssl_sys::X509_verify_cert(check).max(0)
    }
}

fn read(target: &Target, path: &str) -> HttpResult<Vec<u8>> {
    target.try_read(path).map_err(|error| HttpError::io(ErrorKind::Setup, &error).hint(format!("The file is {path}.")))
}

fn authorities(target: &Target, ca_path: Option<&str>) -> HttpResult<Vec<X509>> {
    let Some(path) = ca_path else { return Ok(trust::of_host(target)) };
    let found = trust::in_pem(&[String::from_utf8_lossy(&read(target, path)?).into()]);
    if found.is_empty() {
        return Err(HttpError::new(
            ErrorKind::Setup,
            "[X509: NO_CERTIFICATE_OR_CRL_FOUND] no certificate or crl found",
        )
        .hint(format!("{path} must hold certificates in PEM form.")));
    }
    Ok(found)
}

fn present(context: &mut SslContextBuilder, target: &Target, chain_path: &str, key_path: &str) -> HttpResult<()> {
    let unreadable = |hint: String| HttpError::new(ErrorKind::Setup, "[SSL] PEM lib").hint(hint);
    let mut chain = X509::stack_from_pem(&read(target, chain_path)?).unwrap_or_default().into_iter();
    let own = chain.next().ok_or_else(|| unreadable(format!("{chain_path} holds no certificate in PEM form.")))?;
    context.set_certificate(&own)?;
    chain.try_for_each(|issuer| context.add_extra_chain_cert(issuer))?;
    let key = private_key(&read(target, key_path)?, "")
        .map_err(|_| unreadable(format!("{key_path} holds no private key in PEM form, or an encrypted one.")))?;
    context.set_private_key(&key).and_then(|()| context.check_private_key()).map_err(|errors| {
        HttpError::from(errors).hint(format!("{key_path} must hold the key of the certificate in {chain_path}."))
    })?;
    // A server that guards only some paths asks for the certificate once it has seen the request.
    // SAFETY: the context is alive, and this only sets a flag in it.
    unsafe { openssl_sys::SSL_CTX_set_post_handshake_auth(context.as_ptr(), 1) };
    Ok(())
}

/// The first private key in a PEM file.
pub fn private_key(pem: &[u8], passphrase: &str) -> std::result::Result<PKey<Private>, ErrorStack> {
    PKey::private_key_from_pem_callback(pem, |mut buffer| Ok(buffer.write(passphrase.as_bytes()).unwrap_or(0)))
}

pub fn handshake(context: &SslContext, host: &str, socket: Box<dyn Socket>) -> HttpResult<Box<dyn Socket>> {
    let (mut session, host) = (Ssl::new(context)?, host.trim_end_matches('.'));
    let address = host.split('%').next().and_then(|address| address.parse::<IpAddr>().ok());
    match address {
        Some(address) => session.param_mut().set_ip(address)?,
        None if context.verify_mode() == SslVerifyMode::NONE => session.set_hostname(host)?,
        None => session.set_hostname(host).and_then(|()| session.param_mut().set_host(host))?,
    }
    let mut stream = SslStream::new(session, socket)?;
    let Err(error) = stream.connect() else { return Ok(Box::new(Encrypted(stream))) };
    let unsent = HttpError::io(ErrorKind::Unsent, &as_io_error(error, "handshake"));
    if !unsent.reason.contains("CERTIFICATE_VERIFY_FAILED") {
        return Err(unsent);
    }
    let verdict = stream.ssl().verify_result();
    let (why, hint) = match verdict.as_raw() {
        openssl_sys::X509_V_ERR_HOSTNAME_MISMATCH | openssl_sys::X509_V_ERR_IP_ADDRESS_MISMATCH => {
            let what = if address.is_some() { "IP address" } else { "Hostname" };
            (format!("{what} mismatch, certificate is not valid for '{host}'."), "Use a name that the certificate has.")
        }
        _ => (verdict.error_string().into(), "`ca_path` or SSL_CERT_FILE can name an authority to trust."),
    };
    Err(HttpError::new(ErrorKind::Unsent, format!("{}: {why}", unsent.reason)).hint(hint))
}

struct Encrypted(SslStream<Box<dyn Socket>>);

impl Read for Encrypted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            return match self.0.ssl_read(buffer) {
                Err(error) if error.code() == ssl::ErrorCode::ZERO_RETURN => Ok(0),
                // What came was TLS's own business, such as a request for our certificate.
                Err(error) if error.code() == ssl::ErrorCode::WANT_READ && error.io_error().is_none() => continue,
                read => read.map_err(|error| as_io_error(error, "read")),
            };
        }
    }
}

impl Write for Encrypted {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        self.0.ssl_write(buffer).map_err(|error| as_io_error(error, "write"))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn as_io_error(error: ssl::Error, operation: &str) -> io::Error {
    match error.into_io_error() {
        Ok(error) if error.kind() == io::ErrorKind::WouldBlock => {
            io::Error::other(format!("The {operation} operation timed out"))
        }
        Ok(error) => error,
        Err(error) => {
            io::Error::other(error.ssl_error().map_or("EOF occurred in violation of protocol".into(), describe))
        }
    }
}

/// Such as `[SSL: WRONG_VERSION_NUMBER] wrong version number`.
fn describe(errors: &ErrorStack) -> String {
    let Some(error) = errors.errors().last() else { return "[SSL] unknown error".into() };
    let library = error.library().and_then(|name| name.split(' ').next()).unwrap_or("SSL").to_uppercase();
    // Playbooks know these alerts by the names that they had before OpenSSL 4.
    let reason = error.reason().unwrap_or("unknown error").replace("tls alert", "sslv3 alert");
    format!("[{library}: {}] {reason}", reason.to_uppercase().replace(' ', "_"))
}
