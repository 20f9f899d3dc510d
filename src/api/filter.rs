//! The parameters of the one filter.

use std::sync::Arc;

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::de::DeserializeOwned;
use utoipa::{
    IntoParams, PartialSchema,
    openapi::{
        Required,
        path::{self, ParameterIn},
    },
};

use super::{App, Problem, params};
use crate::{
    index::{ObjectFilter, Parameter, ParameterType},
    model::{AttributeKey, Kind},
};

/// [`ObjectFilter`] in the OpenAPI document.
pub struct FilterParams;

impl IntoParams for FilterParams {
    fn into_params(_: impl Fn() -> Option<ParameterIn>) -> Vec<path::Parameter> {
        ObjectFilter::parameters().iter().map(describe).collect()
    }
}

fn describe(parameter: &Parameter) -> path::Parameter {
    let schema = match parameter.type_ {
        ParameterType::Boolean => bool::schema(),
        // The other repeatable parameters take their whole list in one string too.
        ParameterType::Repeatable { .. } if parameter.name == "where" => Vec::<String>::schema(),
        ParameterType::Repeatable { .. } | ParameterType::Text => String::schema(),
    };
    path::ParameterBuilder::new()
        .name(&parameter.name)
        .parameter_in(ParameterIn::Query)
        .required(Required::False)
        .description(Some(format!("{}.", parameter.description)))
        .schema(Some(schema))
        .build()
}

/// A query that holds the filter's parameters, and those of `T`.
pub struct Filtered<T>(pub ObjectFilter, pub T);

impl<T: DeserializeOwned> FromRequestParts<Arc<App>> for Filtered<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        let pairs = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
        let (filter, others) = ObjectFilter::from_query(pairs).map_err(Problem::bad_request)?;
        let others = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(others)
            .finish();
        let others = params::parse(&others).map_err(|mut error| {
            if error.contains("unknown parameter") {
                let filters = ObjectFilter::parameters().iter();
                let names: Vec<_> = filters.map(|filter| filter.name.as_str()).collect();
                error += &format!(", or a filter: {}", names.join(", "));
            }
            Problem::bad_request(error)
        })?;
        Ok(Self(app.config.reader.normalize(filter), others))
    }
}

pub fn invalid(parameter: &'static str) -> impl Fn(String) -> Problem {
    move |error| Problem::bad_request(format!("{parameter}: {error}"))
}

/// Refuses a key that no object of this kind can have.
pub fn check_kind(kind: Kind, filter: &ObjectFilter, by: &[AttributeKey]) -> Result<(), Problem> {
    let mut keys = filter.keys(by);
    match keys.find(|key| kind == Kind::HostedCluster && key.is_for_pools_only()) {
        Some(key) => Err(Problem::bad_request(format!(
            "only NodePools have the key {key}"
        ))),
        None => Ok(()),
    }
}

/// Refuses what the history has no record of.
pub fn check_recorded(
    filter: &ObjectFilter,
    by: &[AttributeKey],
    is_one_moment: bool,
) -> Result<(), Problem> {
    match filter.first_unrecorded(by, is_one_moment) {
        Some(part) => Err(Problem::bad_request(format!(
            "the history does not keep what `{part}` needs, so it is only for the present"
        ))),
        None => Ok(()),
    }
}
