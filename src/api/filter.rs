//! The parameters of the one filter.

use axum::{extract::FromRequestParts, http::request::Parts};
use serde::de::DeserializeOwned;
use utoipa::{
    IntoParams, PartialSchema,
    openapi::{
        Required,
        path::{self, ParameterIn},
    },
};

use super::{Problem, params};
use crate::index::{ObjectFilter, Parameter, ParameterType};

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

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Filtered<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Problem> {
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
        Ok(Self(filter, others))
    }
}
