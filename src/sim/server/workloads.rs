//! Lists of control-plane workloads and of operators' Leases, generated from the clusters for each request.

use axum::response::Response;
use serde_json::{Value, json};

use super::{query::ListOptions, reply};
use crate::sim::{Cluster, Resource, Spoke};

const HYPERSHIFT_LEASE: &str = "hypershift-operator-leader-elect";
const CONTROL_PLANE_LEASE: &str = "control-plane-operator-leader-elect";

/// A Lease that has just been renewed.
fn lease(namespace: &str, name: &str) -> Value {
    let spec = json!({"holderIdentity": "operator", "leaseDurationSeconds": 60, "renewTime": format!("{:.6}", jiff::Timestamp::now())});
    json!({"metadata": {"namespace": namespace, "name": name}, "spec": spec})
}

/// Always one page, as from a server that ignores `limit`, but a probe for one item gets no more.
pub fn answer(
    spoke: &Spoke,
    resource: Resource,
    namespace: Option<&str>,
    query: &ListOptions,
) -> Response {
    let state = spoke.state.borrow();
    let clusters = state
        .objects(Resource::HOSTED_CLUSTERS)
        .filter_map(|object| object.as_cluster());
    let is_asked = |cluster: &&Cluster| {
        namespace.is_none_or(|asked| {
            asked.ends_with(cluster.name()) && asked == cluster.control_plane_namespace()
        })
    };
    let clusters = clusters.filter(is_asked);
    let items: Vec<_> = match resource {
        Resource::LEASES if query.admits_name(HYPERSHIFT_LEASE) => {
            vec![lease("hypershift", HYPERSHIFT_LEASE)]
        }
        Resource::LEASES => clusters
            .map(|cluster| lease(&cluster.control_plane_namespace(), CONTROL_PLANE_LEASE))
            .collect(),
        Resource::CONFIG_MAPS => {
            let metadata = json!({"namespace": "hypershift", "name": "supported-versions"});
            vec![json!({"metadata": metadata, "data": {"server-version": "simulated"}})]
        }
        _ => {
            let all = clusters.flat_map(|cluster| cluster.control_plane(resource));
            all.take(if query.limit == Some(1) {
                1
            } else {
                usize::MAX
            })
            .collect()
        }
    };
    let kind = format!("{}List", resource.kind);
    let metadata = json!({"resourceVersion": state.version.to_string()});
    reply::json(
        json!({"apiVersion": resource.api_version, "kind": kind, "metadata": metadata, "items": items}).to_string(),
    )
}
