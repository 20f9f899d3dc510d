//! Asks the hub who owns a token (TokenReview), and whether the owner may read (SubjectAccessReview).

use anyhow::{Context, Result};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};

use super::{Decision, Refusal, Token};
use crate::k8s::Session;

const NO_STATUS: &str = "the hub's answer has no status";
/// A token for this audience cannot be used against the hub itself.
const AUDIENCE: &str = "fleetwatch";

pub trait Authorizer: Send + Sync + 'static {
    /// Whether the token's owner may get this non-resource URL. An error means that there is no answer.
    fn authorize(
        &self,
        token: &Token,
        url: &'static str,
    ) -> impl Future<Output = Result<Decision>> + Send;
}

impl Authorizer for Session {
    async fn authorize(&self, token: &Token, url: &'static str) -> Result<Decision> {
        let Some(user) = owner(self, token).await? else {
            return Ok(Err(Refusal::Unauthenticated));
        };
        let review = SubjectAccessReview {
            spec: SubjectAccessReviewSpec {
                user: user.username,
                uid: user.uid,
                groups: user.groups,
                extra: user.extra,
                non_resource_attributes: Some(NonResourceAttributes {
                    verb: Some("get".into()),
                    path: Some(url.into()),
                }),
                ..SubjectAccessReviewSpec::default()
            },
            ..SubjectAccessReview::default()
        };
        let status = self.create(&review).await?.status.context(NO_STATUS)?;
        Ok(if status.allowed {
            Ok(())
        } else {
            Err(Refusal::Forbidden(url))
        })
    }
}

/// The owner of a token whose audience is the hub itself, or else [`AUDIENCE`].
async fn owner(hub: &Session, token: &Token) -> Result<Option<UserInfo>> {
    for audience in [None, Some(AUDIENCE.to_owned())] {
        let review = TokenReview {
            spec: TokenReviewSpec {
                token: Some(token.expose().into()),
                audiences: audience.clone().map(|audience| vec![audience]),
            },
            ..TokenReview::default()
        };
        let status = hub.create(&review).await?.status.context(NO_STATUS)?;
        let confirmed = status.audiences.unwrap_or_default();
        let is_for_us = audience.is_none_or(|audience| confirmed.contains(&audience));
        if status.authenticated == Some(true) && is_for_us {
            return Ok(Some(status.user.unwrap_or_default()));
        }
    }
    Ok(None)
}
