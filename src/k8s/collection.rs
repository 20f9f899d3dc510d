//! Names the objects that a request is about.

use std::{fmt, time::Duration};

use kube::{
    Resource,
    api::{DynamicObject, GroupVersionKind, ListParams, Request, WatchParams},
};

use super::client::BuiltRequest;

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

    /// The request for one page of a list.
    pub(super) fn list(&self, limit: u32, continue_token: Option<String>) -> BuiltRequest {
        self.request().list(&ListParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            limit: Some(limit),
            continue_token,
            ..ListParams::default()
        })
    }

    /// The request for a watch with bookmarks, which the server ends after `length`.
    pub(super) fn watch(&self, resource_version: &str, length: Duration) -> BuiltRequest {
        let params = WatchParams {
            label_selector: self.labels.clone(),
            field_selector: self.fields.clone(),
            timeout: length.as_secs().try_into().ok(),
            ..WatchParams::default()
        };
        self.request().watch(&params, resource_version)
    }

    fn request(&self) -> Request {
        // The kind is no part of a path.
        let kind = GroupVersionKind::gvk(self.access.group, self.access.version, "");
        let resource = kube::core::ApiResource::from_gvk_with_plural(&kind, self.access.resource);
        Request::new(DynamicObject::url_path(
            &resource,
            self.namespace.as_deref(),
        ))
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
