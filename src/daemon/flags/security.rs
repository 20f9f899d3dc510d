//! The flags of `run` for authentication and TLS.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;
use secrecy::ExposeSecret;

use super::SpokeFlags;
use crate::{
    api::server::Security,
    auth::{Authenticator, Reviewer, Token, TokenSource},
    http_client::HttpClient,
    k8s::Session,
    peer::PeerUrl,
    tls,
    usage::usage,
};

#[derive(Args)]
#[command(next_help_heading = "Security")]
pub struct SecurityFlags {
    /// How users, Prometheus and peers authenticate; the probes are always open
    #[arg(
        long,
        env = "FLEETWATCH_AUTH",
        value_name = "MODE",
        default_value = "none"
    )]
    auth: AuthMode,
    /// The shared token; with --auth kubernetes, the token to send to peers [default: the one for the hub]
    #[arg(long, env = "FLEETWATCH_AUTH_TOKEN_FILE", value_name = "FILE")]
    auth_token_file: Option<PathBuf>,
    /// Serve HTTPS with this PEM certificate chain, reloaded when it changes
    #[arg(
        long,
        env = "FLEETWATCH_TLS_CERT",
        value_name = "FILE",
        requires = "tls_key"
    )]
    tls_cert: Option<PathBuf>,
    /// The PEM key of --tls-cert
    #[arg(
        long,
        env = "FLEETWATCH_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert"
    )]
    tls_key: Option<PathBuf>,
    /// The PEM CA certificates that sign the peers' certificates [default: the system's]
    #[arg(long, env = "FLEETWATCH_PEER_CA", value_name = "FILE")]
    peer_ca: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum AuthMode {
    /// No authentication
    None,
    /// The token in --auth-token-file
    Token,
    /// A token that the hub accepts, whose owner has the RBAC permission
    Kubernetes,
}

impl SecurityFlags {
    /// The server's authentication and TLS, and a client that peers with the same flags accept.
    pub fn prepare(
        &self,
        spokes: &SpokeFlags,
        peers: Option<&PeerUrl>,
    ) -> Result<(Security, Option<HttpClient>)> {
        if self.auth == AuthMode::None && self.auth_token_file.is_some() {
            return Err(usage(anyhow!(
                "--auth-token-file protects nothing by itself; add --auth token"
            )));
        }
        let mut token = self
            .auth_token_file
            .as_deref()
            .map(TokenSource::file)
            .transpose()
            .map_err(usage)?;
        let authenticator = match self.auth {
            AuthMode::None => None,
            AuthMode::Token => Some(Authenticator::Token(
                token
                    .clone()
                    .context("--auth token needs --auth-token-file")
                    .map_err(usage)?,
            )),
            AuthMode::Kubernetes => {
                let hub = spokes.hub()?;
                if token.is_none() && peers.is_some() {
                    token = Some(hub_token(&hub.borrow().user).map_err(usage)?);
                }
                Some(Authenticator::Kubernetes(Reviewer::new(Session::new(hub))))
            }
        };
        let pair = self.tls_cert.as_deref().zip(self.tls_key.as_deref());
        let identity = pair
            .map(|(certificate, key)| tls::server_identity(certificate, key))
            .transpose()
            .map_err(usage)?;
        let client = peers
            .map(|url| HttpClient::new(&url.of(0), self.peer_ca.as_deref(), token))
            .transpose()
            .map_err(usage)?;
        Ok((
            Security {
                authenticator,
                identity,
            },
            client,
        ))
    }
}

fn hub_token(user: &kube::config::AuthInfo) -> Result<TokenSource> {
    match (&user.token_file, &user.token) {
        (Some(path), _) => TokenSource::file(path.as_ref()),
        (None, Some(token)) => Token::new(token.expose_secret().as_bytes()).map(TokenSource::Fixed),
        (None, None) => Err(anyhow!(
            "the hub's user has no token to send to the peers; pass one in --auth-token-file"
        )),
    }
}
