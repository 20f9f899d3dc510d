//! Lists of control-plane workloads, generated from the clusters for each request.

use axum::response::Response;
use serde_json::json;

use super::{query::ListOptions, reply};
use crate::sim::{Cluster, Resource, Spoke};

/// Always one page, as from a server that ignores `limit`, but a probe for one item gets no more.
pub fn answer(spoke: &Spoke, resource: Resource, namespace: Option<&str>, query: &ListOptions) -> Response {
    let state = spoke.state.borrow();
    let clusters = state.objects(Resource::HOSTED_CLUSTERS).filter_map(|object| object.as_cluster());
    let is_asked = |cluster: &&Cluster| {
        namespace.is_none_or(|asked| asked.ends_with(cluster.name()) && asked == cluster.control_plane_namespace())
    };
    let all = clusters.filter(is_asked).flat_map(|cluster| cluster.control_plane(resource));
    let items: Vec<_> = all.take(if query.limit == Some(1) { 1 } else { usize::MAX }).collect();
    let (kind, metadata) = (format!("{}List", resource.kind), json!({"resourceVersion": state.version.to_string()}));
    reply::json(
        json!({"apiVersion": resource.api_version, "kind": kind, "metadata": metadata, "items": items}).to_string(),
    )
}
