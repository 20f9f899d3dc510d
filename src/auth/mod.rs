//! Authentication and authorization of requests.

mod cache;
mod hub;
mod review;
mod token;

use std::sync::Arc;

pub use review::Reviewer;
pub use token::{Token, TokenSource};

/// Decides who may read, for each `--auth` mode except `none`.
pub enum Authenticator {
    Token(TokenSource),
    Kubernetes(Arc<Reviewer>),
}

type Decision = Result<(), Refusal>;

#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("send a valid token, as `Authorization: Bearer TOKEN`")]
    Unauthenticated,
    #[error("the token's owner may not get the non-resource URL {0} on the hub")]
    Forbidden(&'static str),
    #[error("the hub cannot review the token now; try again, or see the shard's log")]
    HubUnavailable,
}

impl Authenticator {
    pub async fn admit(&self, token: Option<Token>, path: &str) -> Decision {
        let token = token.ok_or(Refusal::Unauthenticated)?;
        match self {
            Self::Token(expected) => expected
                .current()
                .matches(&token)
                .then_some(())
                .ok_or(Refusal::Unauthenticated),
            // Not the path itself: Kubernetes lets every user get /api/*.
            Self::Kubernetes(reviewer) => {
                reviewer
                    .decide(
                        &token,
                        if path == "/metrics" {
                            "/metrics"
                        } else {
                            "/fleetwatch"
                        },
                    )
                    .await
            }
        }
    }
}
