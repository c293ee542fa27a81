//! An authority and a certificate that both processes use, for one run.

use std::path::Path;

use anyhow::Result;
use hsdk_net::Tls;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

pub(crate) fn paths(folder: &Path) -> Tls {
    let [authority, certificate, key] =
        ["authority.pem", "certificate.pem", "key.pem"].map(|it| folder.join(it));
    Tls { authority, certificate, key }
}

pub(crate) fn write(folder: &Path) -> Result<()> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "net_bench");
    let (authority, key) =
        (CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?, KeyPair::generate()?);
    let certificate = CertificateParams::new(["127.0.0.1".into()])?.signed_by(&key, &authority)?;
    let paths = paths(folder);
    std::fs::write(paths.authority, authority.pem())?;
    std::fs::write(paths.certificate, certificate.pem())?;
    Ok(std::fs::write(paths.key, key.serialize_pem())?)
}
