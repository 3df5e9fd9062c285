//! The TLS of `wss://`, and why a certificate was refused.

use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls::{CertificateError, ClientConfig, ClientConnection, Error, RootCertStore};

use crate::socket::{Address, SocketError};

/// Whom to trust, and for which name.
#[derive(Debug, Clone)]
pub(super) struct Tls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl Tls {
    pub(super) fn new(address: &Address, own_roots: &[Vec<u8>]) -> Result<Self, SocketError> {
        let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        for pem in own_roots {
            add_roots(&mut roots, pem).map_err(SocketError::RootCertificate)?;
        }
        let failed = |error: &dyn ToString| SocketError::Library(error.to_string());
        // It lacks post-quantum key exchange, but the provider that has it is a far larger C library.
        #[allow(deprecated)]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let config = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| failed(&error))?
            .with_root_certificates(roots)
            .with_no_client_auth();
        let name = match address.socket_addr() {
            Some(address) => address.ip().into(),
            None => ServerName::try_from(address.name().unwrap_or_default().to_owned())
                .map_err(|error| failed(&error))?,
        };
        Ok(Self {
            config: Arc::new(config),
            name,
        })
    }

    pub(super) fn start(&self) -> Result<ClientConnection, Error> {
        let mut connection = ClientConnection::new(Arc::clone(&self.config), self.name.clone())?;
        // At its limit it takes 0 bytes, which reads as a reset. We write only after a flush anyway.
        connection.set_buffer_limit(None);
        Ok(connection)
    }
}

fn add_roots(roots: &mut RootCertStore, pem: &[u8]) -> Result<(), String> {
    let before = roots.len();
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    for certificate in CertificateDer::pem_slice_iter(pem) {
        let certificate = certificate.map_err(|error| error.to_string())?;
        roots.add(certificate).map_err(|error| error.to_string())?;
    }
    if roots.len() == before {
        return Err("it has no \"BEGIN CERTIFICATE\" block; give PEM text".into());
    }
    Ok(())
}

/// A sentence for the player.
pub(super) fn explain(error: &Error) -> String {
    use CertificateError::*;
    match error {
        Error::InvalidCertificate(Expired | ExpiredContext { .. }) => {
            "its certificate has expired, or this computer's clock is wrong".into()
        }
        Error::InvalidCertificate(NotValidYet | NotValidYetContext { .. }) => {
            "its certificate is not valid yet, or this computer's clock is wrong".into()
        }
        Error::InvalidCertificate(UnknownIssuer | BadSignature) => {
            "its certificate is not from an issuer that this game trusts".into()
        }
        Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
            "its certificate is for another name".into()
        }
        Error::InvalidCertificate(other) => format!("its certificate was refused ({other})"),
        Error::InvalidMessage(_) => "it does not speak TLS; try ws:// instead of wss://".into(),
        Error::DecryptError => "a message was changed on the way".into(),
        other => format!("TLS failed ({other})"),
    }
}
