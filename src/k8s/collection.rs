//! Names the objects that a request is about.

use std::fmt;

/// A resource, and the verbs that are needed on it.
#[derive(Debug, PartialEq, Eq)]
pub struct ApiResource {
    /// Empty for the core group.
    pub group: &'static str,
    pub version: &'static str,
    pub resource: &'static str,
    pub verbs: &'static [&'static str],
    /// The only objects that are read, as RBAC's `resourceNames`. Empty for all.
    pub names: &'static [&'static str],
}

impl fmt::Display for ApiResource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.group.is_empty() { "" } else { "." };
        write!(f, "{}{dot}{}", self.resource, self.group)
    }
}

/// The objects that one list or watch covers.
#[derive(Clone, Debug, PartialEq)]
pub struct Collection {
    pub access: &'static ApiResource,
    /// A valid namespace name, or `None` for all.
    pub namespace: Option<String>,
    pub labels: Option<String>,
    pub fields: Option<String>,
}

impl Collection {
    pub fn new(access: &'static ApiResource, namespace: Option<String>) -> Self {
        Self {
            access,
            namespace,
            labels: None,
            fields: None,
        }
    }

    /// One collection for each namespace, or one for all if none is named.
    pub fn each(access: &'static ApiResource, namespaces: &[String]) -> Vec<Self> {
        if namespaces.is_empty() {
            return vec![Self::new(access, None)];
        }
        namespaces
            .iter()
            .map(|namespace| Self::new(access, Some(namespace.clone())))
            .collect()
    }

    pub fn path(&self, parameters: &[(&str, &str)]) -> String {
        let ApiResource {
            group,
            version,
            resource,
            ..
        } = self.access;
        let root = if group.is_empty() {
            "/api".into()
        } else {
            format!("/apis/{group}")
        };
        let scope = self
            .namespace
            .as_ref()
            .map(|namespace| format!("/namespaces/{namespace}"))
            .unwrap_or_default();
        let selectors = [
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields),
        ];
        let selectors = selectors
            .iter()
            .filter_map(|(name, value)| Some((*name, value.as_deref()?)));
        let query: Vec<_> = parameters.iter().copied().chain(selectors).collect();
        format!(
            "{root}/{version}{scope}/{resource}?{}",
            serde_urlencoded::to_string(query).unwrap_or_default()
        )
    }
}

pub fn is_namespace(text: &str) -> bool {
    (1..=63).contains(&text.len())
        && text
            .bytes()
            .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
}

impl fmt::Display for Collection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} in namespace {namespace}", self.access),
            None => self.access.fmt(f),
        }
    }
}
