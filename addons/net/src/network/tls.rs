//! Mutual TLS, and the files that it needs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hsdk_core::Error;
use tokio::net::TcpStream;
use tokio_rustls::rustls::pki_types::pem::{self, PemObject};
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig, crypto};
use tokio_rustls::{TlsAcceptor, TlsConnector, TlsStream};

use super::refuse;

/// PEM files for mutual TLS.
#[derive(Clone, Debug)]
pub struct Tls {
    /// The certificate that each peer's must be signed with.
    pub authority: PathBuf,
    /// This host's. For a listener it must have the name or the address by which others connect to it.
    pub certificate: PathBuf,
    /// The private key of that.
    pub key: PathBuf,
}

/// Both sides of the handshake. They trust the one authority, and no public one.
#[derive(Clone)]
pub(super) struct Handshake(TlsAcceptor, TlsConnector);

impl Handshake {
    pub(super) fn new(tls: &Tls) -> Result<Self, Error> {
        let authority = read::<CertificateDer<'_>>(&tls.authority, "certificate")?;
        let chain = read::<CertificateDer<'_>>(&tls.certificate, "certificate")?;
        let key = read::<PrivateKeyDer<'_>>(&tls.key, "private key")?.remove(0);
        let configure = || -> Result<_, Box<dyn std::error::Error>> {
            let mut roots = RootCertStore::empty();
            authority.into_iter().try_for_each(|it| roots.add(it))?;
            #[allow(
                deprecated,
                reason = "the providers with post-quantum keys are heavy, or need a recent CPU"
            )]
            let (roots, ring) = (Arc::new(roots), Arc::new(crypto::ring::default_provider()));
            let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), ring.clone());
            let server = ServerConfig::builder_with_provider(ring.clone())
                .with_safe_default_protocol_versions()?
                .with_client_cert_verifier(clients.build()?)
                .with_single_cert(chain.clone(), key.clone_key())?;
            let client = ClientConfig::builder_with_provider(ring)
                .with_safe_default_protocol_versions()?
                .with_root_certificates(roots)
                .with_client_auth_cert(chain, key)?;
            Ok(Self(Arc::new(server).into(), Arc::new(client).into()))
        };
        configure().map_err(|error| {
            let [authority, certificate, key] =
                [&tls.authority, &tls.certificate, &tls.key].map(|it| it.display());
            refuse(format_args!(
                "TLS cannot use `{authority}`, `{certificate}` and `{key}`: {error}"
            ))
        })
    }

    pub(super) async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        stream.set_nodelay(true)?;
        Ok(self.0.accept(stream).await?.into())
    }

    pub(super) async fn connect(&self, address: &str) -> io::Result<TlsStream<TcpStream>> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        let host = address.rsplit_once(':').map_or(address, |it| it.0).trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned())
            .map_err(|it| io::Error::new(io::ErrorKind::InvalidData, it))?;
        Ok(self.1.connect(name, stream).await?.into())
    }
}

/// Gives at least one.
fn read<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>, Error> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(objects) if !objects.is_empty() => Ok(objects),
        Err(pem::Error::Io(error)) => {
            Err(refuse(format_args!("cannot read `{}`: {error}", path.display())))
        }
        _ => Err(refuse(format_args!("`{}` is no PEM file of a {what}", path.display()))),
    }
}
