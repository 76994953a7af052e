//! Which certificates a client accepts.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use crate::{Kind, Result};

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but needs far less time to build and to start")]
pub fn cryptography() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The pinned certificates themselves, and those that they signed for the server's name. The usual check alone would
/// refuse what `openssl req -x509` makes, since that calls itself an authority.
#[derive(Debug)]
pub struct Trust {
    pinned: Vec<CertificateDer<'static>>,
    usual: Arc<WebPkiServerVerifier>,
}

impl Trust {
    pub fn new(pem: &str) -> Result<Self> {
        let pinned: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect();
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(pinned.clone());
        let usual = WebPkiServerVerifier::builder_with_provider(roots.into(), cryptography()).build();
        Ok(Self { pinned, usual: usual.map_err(|_| Kind::Input.because("the CA holds no certificate in PEM form"))? })
    }
}

type Verdict<T> = std::result::Result<T, Error>;

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        revocation: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        let verdict = self.usual.verify_server_cert(certificate, intermediates, name, revocation, now);
        let has_expired = matches!(verdict, Err(Error::InvalidCertificate(CertificateError::ExpiredContext { .. })));
        let is_pinned = self.pinned.iter().any(|pinned| pinned == certificate);
        if is_pinned && !has_expired { Ok(ServerCertVerified::assertion()) } else { verdict }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
