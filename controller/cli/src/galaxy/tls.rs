//! Which servers `errand galaxy` trusts.

use std::path::Path;

use base::diagnostic::{Context, Result};
use pycompat::ssl::SYSTEM_BUNDLES;
use ureq::tls::{Certificate, PemItem, RootCerts, TlsConfig};

/// With the certificates of `ca_path`, or else of the system. The bundled ones serve where there are none.
pub fn tls(ca_path: Option<String>, verifies: bool) -> Result<TlsConfig> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but the runner needs it anyway")]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(provider.into());
    Ok(tls.root_certs(roots(ca_path)?).disable_verification(!verifies).build())
}

fn roots(ca_path: Option<String>) -> Result<RootCerts> {
    let system = || SYSTEM_BUNDLES.into_iter().find(|path| Path::new(path).exists()).map(String::from);
    let Some(path) = ca_path.or_else(system) else { return Ok(RootCerts::WebPki) };
    let pem = std::fs::read(&path).context(|| format!("Unable to read the certificates in '{path}'"))?;
    let certificate = |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    Ok(RootCerts::new_with_certs(&ureq::tls::parse_pem(&pem).filter_map(certificate).collect::<Vec<Certificate>>()))
}
