use std::io::Read;

use http_body_util::BodyExt;
use serde_json::Value;

use super::*;
use crate::sim::Fault;

const CLUSTERS: Resource = Resource::HOSTED_CLUSTERS;
const API: &str = "apis/hypershift.openshift.io/v1beta1";

fn spoke_with(names: &[&str]) -> Arc<Spoke> {
    let spoke = Arc::new(Spoke::new("east"));
    for name in names {
        put(&spoke, name, "gold");
    }
    spoke
}

fn put(spoke: &Spoke, name: &str, tier: &str) {
    let metadata = json!({"namespace": "clusters", "name": name, "labels": {"tier": tier}});
    spoke.put_json(CLUSTERS, json!({"metadata": metadata}));
}

async fn get(spoke: &Arc<Spoke>, query: &str) -> Response {
    answer(spoke.clone(), &format!("{API}/hostedclusters"), query).await
}

async fn documents(response: Response) -> Vec<Value> {
    let body = response.into_body().collect().await.unwrap().to_bytes();
    let documents = serde_json::Deserializer::from_slice(&body).into_iter();
    documents.map(Result::unwrap).collect()
}

/// The names on a page, and the query for the next.
async fn page(response: Response) -> (Vec<Value>, String) {
    let list = documents(response).await.remove(0);
    let items = list["items"].as_array().unwrap().iter();
    let token = list["metadata"]["continue"].as_str().unwrap();
    let names = items.map(|item| item["metadata"]["name"].clone());
    (names.collect(), format!("continue={token}"))
}

#[tokio::test]
async fn pages_come_from_one_snapshot_until_it_is_compacted() {
    let spoke = spoke_with(&["a", "b", "c"]);
    let (first, next) = page(get(&spoke, "limit=2").await).await;
    assert_eq!(first, ["a", "b"]);
    spoke.delete(CLUSTERS, "clusters", "c");
    put(&spoke, "d", "gold");
    let (second, last) = page(get(&spoke, &next).await).await;
    assert_eq!((second, &*last), (vec![json!("c")], "continue="));
    spoke.compact();
    assert_eq!(get(&spoke, &next).await.status(), 410);
}

#[tokio::test]
async fn a_namespaced_path_lists_only_that_namespace() {
    let spoke = spoke_with(&["a"]);
    for (namespace, count) in [("clusters", 1), ("other", 0)] {
        let path = format!("{API}/namespaces/{namespace}/hostedclusters");
        let (names, _) = page(answer(spoke.clone(), &path, "").await).await;
        assert_eq!(names.len(), count);
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_sees_objects_enter_and_leave_its_selector() {
    let spoke = spoke_with(&["a"]);
    for tier in ["gold", "iron", "iron", "gold"] {
        put(&spoke, "a", tier);
    }
    let query = "watch=true&resourceVersion=1001&timeoutSeconds=5&labelSelector=tier%3Dgold";
    let events = documents(get(&spoke, query).await).await;
    let brief = |e: &Value| json!([e["type"], e["object"]["metadata"]["resourceVersion"]]);
    assert_eq!(
        events.iter().map(brief).collect::<Value>(),
        json!([["MODIFIED", "1002"], ["DELETED", "1003"], ["ADDED", "1005"]])
    );
}

#[tokio::test(start_paused = true)]
async fn a_compacted_version_is_gone_and_a_future_one_is_silent() {
    let spoke = spoke_with(&["a", "b"]);
    spoke.compact();
    let old = documents(get(&spoke, "watch=true&resourceVersion=1001").await).await;
    assert_eq!(old[0]["object"]["code"], 410);
    let future = get(&spoke, "watch=true&resourceVersion=5000").await;
    put(&spoke, "c", "gold");
    assert!(documents(future).await.is_empty());
    assert_eq!(get(&spoke, "resourceVersion=5000").await.status(), 504);
}

#[tokio::test]
async fn the_gzip_bomb_unpacks_to_hundreds_of_times_its_size() {
    let spoke = spoke_with(&[]);
    spoke.inject(Target::List, Fault::GzipBomb);
    let body = get(&spoke, "").await.into_body().collect().await.unwrap();
    let start = body.to_bytes().slice(..20_000);
    let mut unpacked = flate2::read::GzDecoder::new(&start[..]).take(8 << 20);
    assert_eq!(io::copy(&mut unpacked, &mut io::sink()).unwrap(), 8 << 20);
}
