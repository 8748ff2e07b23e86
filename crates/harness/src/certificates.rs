//! Certificates that are made on the spot, so that no key is ever committed.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair,
    PKCS_ECDSA_P256_SHA256,
};
use rustls::client::WantsClientCert;
use rustls::{ALL_VERSIONS, ClientConfig, ConfigBuilder, RootCertStore, SupportedProtocolVersion};
use tempfile::TempDir;

use crate::Result;

/// The one name that every certificate is for.
pub(crate) const NAME: &str = "localhost";

/// An authority, and a certificate from it that serves for a server and for a client.
#[derive(Clone, Debug)]
pub struct Certificates {
    folder: Arc<TempDir>,
    roots: RootCertStore,
    client: Arc<ClientConfig>,
}

impl Certificates {
    /// Each file, with the setting that names it.
    pub const FILES: [(&str, &str); 3] =
        [("tls-ca-cert-file", "ca.crt"), ("tls-cert-file", "tls.crt"), ("tls-key-file", "tls.key")];

    pub fn generate() -> Result<Self> {
        let mut request = CertificateParams::default();
        request.distinguished_name.push(DnType::CommonName, "a throwaway authority");
        request.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority =
            CertifiedIssuer::self_signed(request, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)?;
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?;
        let certificate = CertificateParams::new([NAME.to_owned()])?.signed_by(&key, &authority)?;

        let folder = TempDir::with_prefix("potsherd-tls-")?;
        let texts = [authority.pem(), certificate.pem(), key.serialize_pem()];
        for ((_, name), text) in Self::FILES.iter().zip(texts) {
            fs::write(folder.path().join(name), text)?;
        }
        let mut roots = RootCertStore::empty();
        roots.add(authority.der().clone())?;
        let client = trusting(roots.clone(), ALL_VERSIONS)
            .with_client_auth_cert(vec![certificate.into()], key.into())?;
        Ok(Self { folder: folder.into(), roots, client: client.into() })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.folder().join(name)
    }

    /// The flags that give a server these files.
    pub fn flags(&self) -> Vec<String> {
        let flag =
            |(setting, name)| [format!("--{setting}"), self.file(name).display().to_string()];
        Self::FILES.into_iter().flat_map(flag).collect()
    }

    /// A client that trusts the authority and shows the certificate.
    pub fn client(&self) -> Arc<ClientConfig> {
        self.client.clone()
    }

    /// The start of a client that trusts the authority, and speaks one version.
    pub fn trusting(
        &self,
        version: &'static SupportedProtocolVersion,
    ) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        trusting(self.roots.clone(), &[version])
    }
}

#[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
fn trusting(
    roots: RootCertStore,
    versions: &[&'static SupportedProtocolVersion],
) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    ClientConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
        .with_protocol_versions(versions)
        .expect("the provider has every version")
        .with_root_certificates(roots)
}
