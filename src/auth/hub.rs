//! Asks the hub who owns a token (TokenReview), and whether the owner may read (SubjectAccessReview).

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Decision, Refusal, Token};
use crate::{
    access,
    k8s::{ApiResource, Session},
};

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
        let spec = json!({
            "user": user["username"], "uid": user["uid"], "groups": user["groups"], "extra": user["extra"],
            "nonResourceAttributes": {"verb": "get", "path": url},
        });
        let status = create_review(self, &access::SUBJECT_ACCESS_REVIEWS, spec).await?;
        Ok(if status["allowed"] == true {
            Ok(())
        } else {
            Err(Refusal::Forbidden(url))
        })
    }
}

/// The owner of a token whose audience is the hub itself, or else [`AUDIENCE`].
async fn owner(hub: &Session, token: &Token) -> Result<Option<Value>> {
    for audiences in [&[][..], &[AUDIENCE]] {
        let spec = json!({"token": token.expose(), "audiences": audiences});
        let mut status = create_review(hub, &access::TOKEN_REVIEWS, spec).await?;
        let confirmed = status["audiences"]
            .as_array()
            .map_or(&[][..], Vec::as_slice);
        let is_for_us = audiences
            .iter()
            .all(|ours| confirmed.iter().any(|audience| audience == ours));
        if status["authenticated"] == true && is_for_us {
            return Ok(Some(status["user"].take()));
        }
    }
    Ok(None)
}

async fn create_review(hub: &Session, kind: &'static ApiResource, spec: Value) -> Result<Value> {
    let review = hub.create(kind, &json!({"spec": spec})).await?;
    review
        .get("status")
        .cloned()
        .context("the hub's answer has no status")
}
