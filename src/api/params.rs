//! Reads paths and queries strictly: a misspelt filter is an error, and is never ignored.

use std::time::Duration;

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::IntoParams;

use super::Problem;
use crate::{
    fleet::{Scope, Selection},
    index::ObjectFilter,
    model::{AttributeKey, Time, TimeBound, parse_duration},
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ScopeQuery {
    /// `shard` answers from this shard alone.
    pub scope: Option<Scope>,
}

pub fn selection(
    filter: ObjectFilter,
    scope: Option<Scope>,
    at: Option<&str>,
) -> Result<Selection, Problem> {
    Ok(Selection {
        filter,
        scope: scope.unwrap_or_default(),
        at: at.map(|text| time_bound("at", text)).transpose()?,
    })
}

pub fn time_bound(parameter: &str, text: &str) -> Result<TimeBound, Problem> {
    // An offset's plus sign arrives as a space unless it was encoded.
    let bound = text.parse().or_else(|_| text.replace(' ', "+").parse());
    bound.map_err(|_| {
        Problem::bad_request(format!(
            "{parameter} must be a time such as 2026-03-04T10:00:00Z or a duration such as 1h"
        ))
    })
}

pub fn parse_time(parameter: &str, text: &str, now: Time) -> Result<Time, Problem> {
    Ok(time_bound(parameter, text)?.resolve(now))
}

pub fn soak(text: Option<&str>) -> Result<Option<Duration>, Problem> {
    text.map(parse_duration)
        .transpose()
        .map_err(invalid("soak"))
}

/// `by`, with each key once.
pub fn keys(list: Option<&str>) -> Result<Vec<AttributeKey>, Problem> {
    let mut keys = Vec::new();
    for key in list.into_iter().flat_map(|list| list.split(',')) {
        let key = key.trim().parse().map_err(invalid("by"))?;
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    Ok(keys)
}

pub fn invalid(parameter: &'static str) -> impl Fn(String) -> Problem {
    move |error| Problem::bad_request(format!("{parameter}: {error}"))
}
