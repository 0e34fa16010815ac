//! TLS: whom to trust, and what to present.

use std::sync::Arc;

use pycompat::ssl::SYSTEM_BUNDLES;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use sdk::prelude::*;

use super::HttpOptions;

pub fn configure(target: &Target, options: &HttpOptions, ca_path: Option<&str>) -> Result<Arc<ClientConfig>> {
    let provider = Arc::new(provider(options.ciphers.as_deref().unwrap_or_default())?);
    let trusted = if options.validate_certs { trusted_certificates(target, ca_path)? } else { Vec::new() };
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    if roots.is_empty() {
        // A minimal host has no bundle of its own.
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    let standard = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone())
        .build()
        .context("Could not set up TLS")?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .context("Could not set up TLS")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { standard, trusted, enabled: options.validate_certs }));
    let Some(certificate) = &options.client_cert else { return Ok(builder.with_no_client_auth().into()) };
    let key_path = options.client_key.as_ref().unwrap_or(certificate);
    let key = PrivateKeyDer::from_pem_slice(&target.read(key_path)?)
        .context(format!("{key_path} holds no usable private key"))?;
    let chain = certificates(&target.read(certificate)?);
    Ok(builder.with_client_auth_cert(chain, key).context("Could not use the client certificate")?.into())
}

fn certificates(pem: &[u8]) -> Vec<CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(pem).flatten().collect()
}

fn trusted_certificates(target: &Target, ca_path: Option<&str>) -> Result<Vec<CertificateDer<'static>>> {
    if let Some(path) = ca_path {
        let found = Some(certificates(&target.read(path)?)).filter(|found| !found.is_empty());
        return found.ok_or_else(|| failure!("{path} holds no PEM certificate.").parameter("ca_path"));
    }
    let bundle =
        target.env("SSL_CERT_FILE").into_iter().chain(SYSTEM_BUNDLES).find_map(|path| target.try_read(path).ok());
    let in_folder = target.env("SSL_CERT_DIR").map(|folder| target.glob(&join(folder, "*"))).unwrap_or_default();
    let files = bundle.into_iter().chain(in_folder.iter().filter_map(|path| target.try_read(path).ok()));
    Ok(files.flat_map(|pem| certificates(&pem)).collect())
}

/// `ciphers` has OpenSSL's names. As there, it restricts TLS 1.2 only.
fn provider(ciphers: &[String]) -> Result<CryptoProvider> {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is small and builds with only a C compiler"
    )]
    let mut provider = rustls::crypto::ring::default_provider();
    let names: Vec<_> = ciphers.iter().flat_map(|list| list.split(':')).collect();
    if names.is_empty() || names.iter().any(|name| matches!(*name, "DEFAULT" | "HIGH" | "ALL")) {
        return Ok(provider);
    }
    let letters = |name: &str| {
        name.replace("TLS_", "").replace("WITH", "").replace("POLY1305_SHA256", "POLY1305").replace(['-', '_'], "")
    };
    provider.cipher_suites.retain(|suite| {
        suite.tls13().is_some() || names.iter().any(|name| Some(letters(name)) == suite.suite().as_str().map(letters))
    });
    if provider.cipher_suites.iter().all(|suite| suite.tls13().is_some()) {
        return Err(failure!("No cipher can be selected from {}.", names.join(":"))
            .hint("errand has the ECDHE suites with AES-GCM or CHACHA20-POLY1305, such as ECDHE-RSA-AES128-GCM-SHA256.")
            .parameter("ciphers"));
    }
    Ok(provider)
}

#[derive(Debug)]
struct Verifier {
    standard: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
    enabled: bool,
}

type TlsResult<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        if !self.enabled {
            return Ok(ServerCertVerified::assertion());
        }
        match self.standard.verify_server_cert(own, intermediates, name, ocsp, now) {
            // OpenSSL lets a self-signed authority that is trusted serve as well. Its dates have been checked by now.
            Err(error)
                if error.to_string().contains("CaUsedAsEndEntity") && self.trusted.iter().any(|known| known == own) =>
            {
                rustls::client::verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        if self.enabled {
            self.standard.verify_tls12_signature(message, own, signed)
        } else {
            Ok(HandshakeSignatureValid::assertion())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        if self.enabled {
            self.standard.verify_tls13_signature(message, own, signed)
        } else {
            Ok(HandshakeSignatureValid::assertion())
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.standard.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use super::provider;

    #[test]
    fn ciphers_go_by_their_openssl_names() {
        let chosen = provider(&["ECDHE-RSA-AES128-GCM-SHA256:ECDHE-ECDSA-CHACHA20-POLY1305".into()]).unwrap();
        assert_eq!(chosen.cipher_suites.iter().filter(|suite| suite.tls13().is_none()).count(), 2);
        assert!(provider(&["RC4-MD5".into()]).unwrap_err().message().contains("cipher"));
    }
}
