//! Reads paths and queries strictly: a misspelt filter is an error, and is never ignored.

use axum::{extract::FromRequestParts, http::request::Parts};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};

use super::Problem;
use crate::{
    fleet::Scope,
    limits,
    model::{Time, TimeBound},
};

pub struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
        parse(parts.uri.query().unwrap_or_default())
            .map(Self)
            .map_err(Problem::bad_request)
    }
}

pub fn parse<T: DeserializeOwned>(query: &str) -> Result<T, String> {
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(form_urlencoded::parse(
        query.as_bytes(),
    )))
    .map_err(|error| error.to_string().replace(" field `", " parameter `"))
}

pub struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, state).await;
        path.map(|path| Self(path.0))
            .map_err(|rejection| Problem::bad_request(rejection.body_text()))
    }
}

/// Whether to ask the other shards too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[schema(as = Scope)]
pub enum ScopeParam {
    #[default]
    Fleet,
    Shard,
}

impl From<ScopeParam> for Scope {
    fn from(scope: ScopeParam) -> Self {
        match scope {
            ScopeParam::Fleet => Self::Fleet,
            ScopeParam::Shard => Self::Shard,
        }
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ScopeQuery {
    /// `shard` answers from this shard alone.
    pub scope: Option<ScopeParam>,
}

pub fn parse_time(parameter: &str, text: &str, now: Time) -> Result<Time, Problem> {
    // An offset's plus sign arrives as a space unless it was encoded.
    let bound = text
        .parse::<TimeBound>()
        .or_else(|_| text.replace(' ', "+").parse());
    bound.map(|bound| bound.resolve(now)).map_err(|_| {
        Problem::bad_request(format!(
            "{parameter} must be a time such as 2026-03-04T10:00:00Z or a duration such as 1h"
        ))
    })
}

pub fn page_size(limit: Option<usize>) -> Result<usize, Problem> {
    match limit {
        Some(0) => Err(Problem::bad_request("limit must be at least 1")),
        _ => Ok(limit.unwrap_or(500).min(limits::PAGE_ITEMS)),
    }
}

/// A `continue` token is the last position served, so any shard can carry on from it.
pub fn token(position: &impl Serialize) -> String {
    URL_SAFE_NO_PAD.encode(serde_json::to_vec(position).unwrap_or_default())
}

pub fn position<T: DeserializeOwned>(token: Option<&str>) -> Result<Option<T>, Problem> {
    let read = |token| serde_json::from_slice(&URL_SAFE_NO_PAD.decode(token).ok()?).ok();
    let token = token.filter(|token| !token.is_empty());
    token
        .map(|token| {
            read(token).ok_or_else(|| {
                Problem::bad_request(
                    "continue is not a token from this list; start again without it",
                )
            })
        })
        .transpose()
}
