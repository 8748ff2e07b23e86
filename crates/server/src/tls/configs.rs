//! From settings and files to rustls's configurations.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use potsherd_settings::{ClientCertificates, Settings, TlsVersion};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, ConfigBuilder, ConfigSide, RootCertStore, ServerConfig, WantsVerifier,
    WantsVersions,
};

use super::outbound::PrimaryVerifier;

/// No message quotes a file, which may hold a key.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SetupError {
    #[error("TLS needs `{0}`")]
    Missing(&'static str),
    #[error("TLS needs `tls-ca-cert-file` to check clients with, or else `tls-auth-clients no`")]
    NoAuthority,
    #[error("cannot read {}: {reason}", .file.display())]
    Unreadable { file: PathBuf, reason: io::Error },
    #[error("{} is damaged, or holds no {wanted} in PEM format", .file.display())]
    NotPem { file: PathBuf, wanted: &'static str },
    #[error("the key in {} is not that of the first certificate in {}", .key.display(), .chain.display())]
    Mismatch { chain: PathBuf, key: PathBuf },
    #[error("the first certificate in {} is damaged, or is of X.509 version 1: make it with an extension, such as subjectAltName", .0.display())]
    NotVersion3(PathBuf),
    #[error("cannot use {}: {reason}", .file.display())]
    Unusable { file: PathBuf, reason: rustls::Error },
}

pub(super) struct Configs {
    pub(super) server: Option<Arc<ServerConfig>>,
    pub(super) client: Option<Arc<ClientConfig>>,
}

impl Configs {
    pub(super) fn load(settings: &Settings) -> Result<Self, SetupError> {
        Ok(Self {
            server: (settings.tls_port != 0).then(|| for_clients(settings)).transpose()?,
            client: settings.tls_replication.then(|| for_primary(settings)).transpose()?,
        })
    }
}

fn for_clients(settings: &Settings) -> Result<Arc<ServerConfig>, SetupError> {
    let identity = own_identity(settings)?;
    let verifier = match settings.tls_auth_clients {
        ClientCertificates::No => WebPkiClientVerifier::no_client_auth(),
        _ if settings.tls_ca_cert_file.is_none() => return Err(SetupError::NoAuthority),
        wanted => {
            let mut verifier =
                WebPkiClientVerifier::builder_with_provider(authorities(settings)?, provider());
            if wanted == ClientCertificates::Optional {
                verifier = verifier.allow_unauthenticated();
            }
            verifier.build().expect("there is an authority")
        }
    };
    let builder = with_versions(ServerConfig::builder_with_provider(provider()), settings);
    Ok(Arc::new(builder.with_client_cert_verifier(verifier).with_cert_resolver(identity)))
}

fn for_primary(settings: &Settings) -> Result<Arc<ClientConfig>, SetupError> {
    let algorithms = provider().signature_verification_algorithms;
    let verifier = Arc::new(PrimaryVerifier { authorities: authorities(settings)?, algorithms });
    let builder = with_versions(ClientConfig::builder_with_provider(provider()), settings);
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let (chain, key) = (&settings.tls_client_cert_file, &settings.tls_client_key_file);
    Ok(Arc::new(if chain.is_some() || key.is_some() {
        let chain = File::named(settings, "tls-client-cert-file", chain)?;
        let key = File::named(settings, "tls-client-key-file", key)?;
        builder.with_client_cert_resolver(identity(chain, key)?)
    } else if settings.tls_cert_file.is_some() {
        builder.with_client_cert_resolver(own_identity(settings)?)
    } else {
        builder.with_no_client_auth()
    }))
}

#[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
pub(super) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

fn with_versions<Side: ConfigSide>(
    builder: ConfigBuilder<Side, WantsVersions>,
    settings: &Settings,
) -> ConfigBuilder<Side, WantsVerifier> {
    let version = |name: &TlsVersion| match name {
        TlsVersion::V1_2 => &TLS12,
        TlsVersion::V1_3 => &TLS13,
    };
    match &Vec::from_iter(settings.tls_protocols.iter().map(version))[..] {
        [] => builder.with_safe_default_protocol_versions(),
        chosen => builder.with_protocol_versions(chosen),
    }
    .expect("the provider has both versions")
}

fn own_identity(settings: &Settings) -> Result<Arc<SingleCertAndKey>, SetupError> {
    let chain = File::named(settings, "tls-cert-file", &settings.tls_cert_file)?;
    identity(chain, File::named(settings, "tls-key-file", &settings.tls_key_file)?)
}

fn identity(chain: File, key: File) -> Result<Arc<SingleCertAndKey>, SetupError> {
    let secret: PrivateKeyDer = key.read("unencrypted private key")?.remove(0);
    let signer = rustls::crypto::ring::sign::any_supported_type(&secret);
    let identity = CertifiedKey::new(chain.certificates()?, signer.map_err(|it| key.unusable(it))?);
    match identity.keys_match() {
        Ok(()) => Ok(Arc::new(identity.into())),
        Err(rustls::Error::InconsistentKeys(_)) => {
            Err(SetupError::Mismatch { chain: chain.0, key: key.0 })
        }
        Err(_) => Err(SetupError::NotVersion3(chain.0)),
    }
}

fn authorities(settings: &Settings) -> Result<Arc<RootCertStore>, SetupError> {
    let file = File::named(settings, "tls-ca-cert-file", &settings.tls_ca_cert_file)?;
    let mut roots = RootCertStore::empty();
    for certificate in file.certificates()? {
        roots.add(certificate).map_err(|reason| file.unusable(reason))?;
    }
    Ok(Arc::new(roots))
}

struct File(PathBuf);

impl File {
    fn named(
        settings: &Settings,
        name: &'static str,
        path: &Option<PathBuf>,
    ) -> Result<Self, SetupError> {
        path.as_ref().map(|path| Self(settings.dir.join(path))).ok_or(SetupError::Missing(name))
    }

    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, SetupError> {
        self.read("certificate")
    }

    /// Gives at least one.
    fn read<T: PemObject>(&self, wanted: &'static str) -> Result<Vec<T>, SetupError> {
        let text = crate::host::read_file(&self.0)
            .map_err(|reason| SetupError::Unreadable { file: self.0.clone(), reason })?;
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
        let items = T::pem_slice_iter(text).collect::<Result<Vec<_>, _>>().ok();
        let items = items.filter(|items| !items.is_empty());
        items.ok_or_else(|| SetupError::NotPem { file: self.0.clone(), wanted })
    }

    fn unusable(&self, reason: rustls::Error) -> SetupError {
        SetupError::Unusable { file: self.0.clone(), reason }
    }
}
