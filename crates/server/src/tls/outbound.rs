//! A replica's TLS connection to its primary.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme, StreamOwned,
};

use super::Tls;

impl Tls {
    /// Makes the handshake, within the stream's timeouts.
    pub(crate) fn connect(
        &self,
        host: &str,
        mut stream: TcpStream,
    ) -> io::Result<StreamOwned<ClientConnection, TcpStream>> {
        let config = self.state().configs.client.clone();
        let config =
            config.ok_or_else(|| io::Error::other("`tls-replication` has been turned off"))?;
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let mut connection = ClientConnection::new(config, name).map_err(io::Error::other)?;
        while connection.is_handshaking() {
            connection.complete_io(&mut stream).map_err(|error| {
                io::Error::new(error.kind(), format!("the TLS handshake failed: {error}"))
            })?;
        }
        Ok(StreamOwned::new(connection, stream))
    }
}

/// A primary's certificate must come from an authority, and be for the name that it was reached by.
/// An address is not checked, because Sentinel gives addresses, which certificates seldom list.
#[derive(Debug)]
pub(super) struct PrimaryVerifier {
    pub(super) authorities: Arc<RootCertStore>,
    pub(super) algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for PrimaryVerifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let (parsed, algorithms) = (ParsedCertificate::try_from(certificate)?, self.algorithms.all);
        let roots = &self.authorities;
        verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, algorithms)?;
        if !matches!(name, ServerName::IpAddress(_)) {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use potsherd_harness::Certificates;
    use rustls::pki_types::pem::PemObject;

    use super::*;
    use crate::tls::configs::provider;

    #[test]
    fn a_name_must_be_in_the_certificate_and_an_address_need_not_be() {
        let certificates = Certificates::generate().unwrap();
        let read = |name| CertificateDer::from_pem_file(certificates.file(name)).unwrap();
        let mut authorities = RootCertStore::empty();
        authorities.add(read("ca.crt")).unwrap();
        let algorithms = provider().signature_verification_algorithms;
        let verifier = PrimaryVerifier { authorities: authorities.into(), algorithms };
        let is_trusted = |host: &str| {
            let name = host.try_into().unwrap();
            verifier.verify_server_cert(&read("tls.crt"), &[], &name, &[], UnixTime::now()).is_ok()
        };
        let hosts = ["localhost", "192.0.2.1", "::1", "other.example"];
        assert_eq!(hosts.map(is_trusted), [true, true, true, false]);
    }
}
