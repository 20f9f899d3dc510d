//! The parameters of a request.

use std::fmt;

use crate::{index::ObjectFilter, model::AttributeKey};

#[derive(Clone, Default)]
pub struct Query(Vec<(&'static str, String)>);

impl Query {
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.0.push((name, value.to_string()));
        self
    }

    pub fn with_optional(self, name: &'static str, value: Option<impl ToString>) -> Self {
        match value {
            Some(value) => self.with(name, value),
            None => self,
        }
    }

    /// Groups by these keys, if there are any.
    pub fn by(self, keys: &[AttributeKey]) -> Self {
        let keys: Vec<_> = keys.iter().map(AttributeKey::to_string).collect();
        self.with_optional("by", (!keys.is_empty()).then(|| keys.join(",")))
    }
}

impl From<&ObjectFilter> for Query {
    fn from(filter: &ObjectFilter) -> Self {
        Self(filter.to_query())
    }
}

/// As it ends a URL: with its `?`, or empty.
impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut encoder = form_urlencoded::Serializer::new(String::new());
        write!(f, "?{}", encoder.extend_pairs(&self.0).finish())
    }
}
