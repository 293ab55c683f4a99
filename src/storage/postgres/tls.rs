//! libpq's `sslmode`, of which the client itself knows only whether to encrypt.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::Result;
use super::settings::bad;

pub(super) struct Tls {
    pub mode: SslMode,
    pub connector: MakeRustlsConnect,
}

impl Tls {
    pub(super) fn of(
        mode: Option<String>,
        roots: Option<PathBuf>,
        certificate: Option<PathBuf>,
        key: Option<PathBuf>,
    ) -> Result<Self> {
        let usual = |name| Some(env::home_dir()?.join(".postgresql").join(name));
        let or_usual = |given: Option<_>, name| given.or(usual(name).filter(|path| path.is_file()));
        let asks_for_system = roots.as_deref() == Some(Path::new("system"));
        let roots = or_usual(roots, "root.crt").filter(|_| !asks_for_system);
        let mode = mode.unwrap_or(if asks_for_system { "verify-full" } else { "prefer" }.into());
        let (mode, roots, checks_name) = match (mode.to_lowercase().as_str(), roots) {
            ("verify-full", Some(file)) => (SslMode::Require, Some(certificates(&file)?), true),
            ("verify-full", None) => {
                (SslMode::Require, Some(rustls_native_certs::load_native_certs().certs), true)
            }
            // Anyone can get a certificate from a public authority.
            _ if asks_for_system => {
                return Err(bad("sslrootcert=system needs sslmode=verify-full"));
            }
            ("verify-ca", None) => return Err(bad("sslmode=verify-ca needs sslrootcert=FILE")),
            ("verify-ca" | "require", Some(file)) => {
                (SslMode::Require, Some(certificates(&file)?), false)
            }
            ("require", None) => (SslMode::Require, None, false),
            ("allow" | "prefer", _) => (SslMode::Prefer, None, false),
            ("disable", _) => (SslMode::Disable, None, false),
            _ => return Err(bad("sslmode is disable, prefer, require, verify-ca or verify-full")),
        };

        #[allow(deprecated, reason = "the newer provider needs a large C build, in the wheel too")]
        let provider = Arc::new(crypto::ring::default_provider());
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(roots.iter().flatten().cloned());
        let algorithms = provider.signature_verification_algorithms;
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(bad)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier {
                roots,
                anchors,
                checks_name,
                algorithms,
            }));
        let own = (or_usual(certificate, "postgresql.crt"), or_usual(key, "postgresql.key"));
        let mut config = match own {
            (Some(certificate), Some(file)) => {
                let key = PrivateKeyDer::from_pem_file(&file)
                    .map_err(|_| bad(format!("{} has no private key in PEM", file.display())))?;
                builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(bad)?
            }
            (Some(_), None) => return Err(bad("sslcert needs sslkey=FILE")),
            (None, _) => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(Self { mode, connector: MakeRustlsConnect::new(config) })
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect) {
        Ok(found) if Vec::len(&found) > 0 => Ok(found),
        Ok(_) => Err(bad(format!("{} has no certificate in PEM", file.display()))),
        Err(cause) => Err(bad(format!("cannot read {}: {cause}", file.display()))),
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` to take any certificate.
    roots: Option<Vec<CertificateDer<'static>>>,
    anchors: RootCertStore,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Checked<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        between: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (parsed, all) = (ParsedCertificate::try_from(own)?, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(&parsed, &self.anchors, between, now, all) {
            // A self-signed certificate is its own authority, which rustls refuses in a server,
            // after it has checked the dates. Here the user has named this very one.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.contains(own) => {}
            checked => checked?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<rustls::SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
