//! A coordinator's certificate: the user's own, or one from an authority that needs no set-up.

use std::path::Path;

use krige_client::{Kind, Result, Trust, cryptography, read_text};
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::client::danger::ServerCertVerifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};

use crate::port::Secrets;

const LARGEST_FILE: usize = 1 << 20;

/// What clients should trust, as PEM, and what the server presents.
pub type Tls = (String, ServerConfig);

fn config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
) -> std::result::Result<ServerConfig, rustls::Error> {
    let builder = ServerConfig::builder_with_provider(cryptography()).with_safe_default_protocol_versions()?;
    builder.with_no_client_auth().with_single_cert(chain, key)
}

/// A new certificate for `names`. The coordinator may move between hosts, so only its authority is kept.
pub async fn generated(secrets: &Secrets<'_>, names: Vec<String>) -> Result<Tls> {
    let failed = |error: rcgen::Error| Kind::Other.because(format!("cannot make a certificate: {error}"));
    let mut authority = CertificateParams::default();
    authority.distinguished_name.push(DnType::CommonName, "krige authority");
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority_key = secrets.keep("ca.key", &KeyPair::generate().map_err(failed)?.serialize_pem()).await?;
    let authority_key = KeyPair::from_pem(&authority_key).map_err(failed)?;
    let ca = secrets.keep("ca.pem", &authority.self_signed(&authority_key).map_err(failed)?.pem()).await?;

    let mut server = CertificateParams::new(names).map_err(failed)?;
    server.distinguished_name.push(DnType::CommonName, "krige coordinator");
    server.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    server.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate().map_err(failed)?;
    let certificate = server.signed_by(&key, &Issuer::new(authority, authority_key)).map_err(failed)?;
    Ok((ca + "\n", config(vec![certificate.into()], key.into()).map_err(|error| Kind::Other.because(error))?))
}

/// Checked as a worker will check it, so that a mistake shows here and not on a thousand other machines.
pub fn own(certificate: &Path, key: &Path, ca: Option<&Path>, host: &str) -> Result<Tls> {
    let (chain, trusted) = (certificates(certificate)?, certificates(ca.unwrap_or(certificate))?);
    // Written anew, since one file often holds the private key too.
    let ca: String = trusted.iter().map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", der.to_vec()))).collect();
    let name = ServerName::try_from(host).map_err(|error| Kind::Input.because(format!("`{host}`: {error}")))?;
    Trust::new(&ca)?.verify_server_cert(&chain[0], &chain[1..], &name, &[], UnixTime::now()).map_err(|error| {
        Kind::Input.at(certificate)(format!("workers would refuse it: {error}; check --tls-ca and --advertise"))
    })?;
    let private = PrivateKeyDer::from_pem_slice(read_text(key, LARGEST_FILE)?.as_bytes());
    let private = private.map_err(|_| Kind::Input.at(key)("it holds no unencrypted private key in PEM form"))?;
    let unfit = |error| {
        Kind::Input.because(format!(
            "{} and {} cannot be used: {error}; they must match, and the certificate be X.509 v3",
            key.display(),
            certificate.display()
        ))
    };
    Ok((ca, config(chain, private).map_err(unfit)?))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = read_text(path, LARGEST_FILE)?;
    let found = CertificateDer::pem_slice_iter(text.trim_start_matches('\u{feff}').as_bytes());
    let found: Vec<_> = found.collect::<std::result::Result<_, _>>().map_err(Kind::Input.at(path))?;
    if found.is_empty() { Err(Kind::Input.at(path)("it holds no certificate in PEM form")) } else { Ok(found) }
}
