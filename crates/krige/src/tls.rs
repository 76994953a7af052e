//! Certificates that need no set-up: one authority for each directory, which `connection.json` pins.

use krige_client::{Kind, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use tonic::transport::Identity;

use crate::home::Home;

/// The authority's certificate, and a new identity for `names` that it signs. The coordinator may move between
/// hosts, so only the authority is kept.
pub fn identity(home: &Home, names: Vec<String>) -> Result<(String, Identity)> {
    let failed = |error: rcgen::Error| Kind::Other.because(format!("cannot make a certificate: {error}"));
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "krige authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority_key = home.secret("ca.key", || Ok(KeyPair::generate().map_err(failed)?.serialize_pem()))?;
    let authority_key = KeyPair::from_pem(&authority_key).map_err(failed)?;
    let ca = home.secret("ca.pem", || Ok(authority.self_signed(&authority_key).map_err(failed)?.pem()))?;

    let mut server = CertificateParams::new(names).map_err(failed)?;
    server.distinguished_name.push(DnType::CommonName, "krige coordinator");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate().map_err(failed)?;
    let certificate = server.signed_by(&key, &Issuer::new(authority, authority_key)).map_err(failed)?;
    Ok((ca + "\n", Identity::from_pem(certificate.pem(), key.serialize_pem())))
}
