//! Where kube alone would break a documented promise. Each test shows what kube does, and that fleetwatch does not.
//!
//! If the half about kube fails after an upgrade, the code that the test names can go.

use std::{
    fs,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{
    Router,
    extract::RawQuery,
    response::{IntoResponse, Response},
};
use futures::{FutureExt, StreamExt, TryStreamExt};
use http::{StatusCode, header};
use k8s_openapi::api::{authentication::v1::TokenReview, core::v1::Secret};
use kube::{
    Api,
    api::{ListParams, WatchParams},
    client::ConfigExt,
    runtime::watcher,
};
use parking_lot::Mutex;
use rustls::client::{WebPkiServerVerifier, danger::ServerCertVerifier};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tracing_subscriber::{filter::Targets, prelude::*};

use super::*;
use crate::{
    access, limits, logging,
    model::{Failure, Stage},
    supervise::tests::in_own_process,
    tls,
};

const SECRET: &str = "s3cret";
const SECOND: Duration = Duration::from_secs(1);
/// Only a test that fails waits for this long.
const PATIENCE: Duration = Duration::from_secs(30);

/// Serves on loopback until the test ends, and returns the URL.
pub async fn serve(router: Router) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

/// A server that answers each request by its query.
struct Server(Endpoint);

impl Server {
    async fn start<R: IntoResponse>(answer: impl Fn(&str) -> R + Send + Sync + 'static) -> Self {
        let answer = Arc::new(answer);
        let handler = move |RawQuery(query)| {
            std::future::ready(answer(&Option::unwrap_or_default(query)).into_response())
        };
        let mut endpoint = Endpoint::default();
        endpoint.cluster.server = Some(serve(Router::new().fallback(handler)).await);
        Self(endpoint)
    }

    /// kube's client with its own stack.
    fn kube(&self) -> Api<Secret> {
        let url = self.0.cluster.server.as_ref().unwrap().parse().unwrap();
        let mut config = kube::Config::new(url);
        config.default_retry = false;
        Api::namespaced(config.try_into().unwrap(), "default")
    }

    async fn client(&self) -> Client {
        Client::new(follow(&self.0).current().await.unwrap())
    }

    fn session(&self) -> Session {
        Session::new(watch::channel(Arc::new(self.0.clone())).1)
    }

    fn reflector(&self) -> Reflector<Unread> {
        Reflector {
            decoder: Unread,
            collections: vec![secrets()],
            credentials: follow(&self.0),
            timing: timing(),
            lists: ListSemaphore::new(1),
        }
    }

    /// How many objects our list finds.
    async fn list(&self) -> Result<usize, Failure> {
        let mut objects = 0;
        let count = |_: &str| {
            objects += 1;
            Ok(())
        };
        let client = self.client().await;
        let outcome = client
            .list(&secrets(), &ListSemaphore::new(1), timing(), count)
            .await;
        outcome.map(|_| objects).map_err(failure)
    }

    /// Why our watch cannot read its first event.
    async fn watch_failure(&self) -> Failure {
        let client = self.client().await;
        let mut watch = client
            .watch(&secrets(), "1", SECOND, timing())
            .await
            .unwrap();
        match watch.next_line().await {
            Ok(line) => failure(watch.parse(&line.unwrap()).err().unwrap()),
            Err(failure) => failure,
        }
    }
}

struct Unread;

impl Decode for Unread {
    type Item = ();

    fn decode(&self, _: &Collection, _: &str) -> Result<((), String), Failure> {
        Ok(((), "1".into()))
    }
}

fn follow(endpoint: &Endpoint) -> CredentialSource {
    CredentialSource::for_hub(watch::channel(Arc::new(endpoint.clone())).1)
}

fn secrets() -> Collection {
    Collection::new(&access::SECRETS, None)
}

fn timing() -> Timing {
    Timing::new(Duration::from_secs(30))
}

fn failure(error: RequestError) -> Failure {
    match error {
        RequestError::Failed(failure) => failure,
        RequestError::Expired => panic!("the resourceVersion has expired"),
    }
}

fn page(items: Value) -> String {
    json!({"metadata": {"resourceVersion": "1"}, "items": items}).to_string()
}

fn oversized() -> Value {
    json!({"metadata": {"name": "x".repeat(limits::OBJECT_BYTES)}})
}

/// Lists are empty, and each watch gets `answer`.
async fn server_of_watches(answer: impl Fn() -> Response + Send + Sync + 'static) -> Server {
    Server::start(move |query| {
        if query.contains("watch=true") {
            answer()
        } else {
            page(json!([])).into_response()
        }
    })
    .await
}

/// Why `reflector/` is kept.
#[tokio::test]
async fn kubes_watcher_hides_every_proof_of_contact() {
    let (count, mut watches) = watch::channel(0);
    let server = server_of_watches(move || {
        count.send_modify(|count| *count += 1);
        let object =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"resourceVersion": "2"}});
        format!("{}\n", json!({"type": "BOOKMARK", "object": object})).into_response()
    })
    .await;

    let events = watcher(server.kube(), watcher::Config::default());
    let events = events.take_until(watches.wait_for(|&count| count > 3));
    let events: Vec<_> = events.try_collect().await.unwrap();
    assert!(matches!(
        events[..],
        [watcher::Event::Init, watcher::Event::InitDone]
    ));

    let mut ours = pin!(server.reflector().run());
    assert!(matches!(
        ours.next().await,
        Some(ReflectorEvent::Listed { .. })
    ));
    assert!(matches!(
        ours.next().await,
        Some(ReflectorEvent::Contact(_))
    ));
}

/// Why `reflector/` is kept.
#[tokio::test]
async fn kubes_watcher_never_lists_again_when_a_watch_is_refused_with_410() {
    let lists = Arc::new(AtomicUsize::new(0));
    let counted = lists.clone();
    let server = Server::start(move |query| {
        if query.contains("watch=true") {
            return (
                StatusCode::GONE,
                json!({"code": 410, "reason": "Expired"}).to_string(),
            );
        }
        counted.fetch_add(1, Relaxed);
        (StatusCode::OK, page(json!([])))
    })
    .await;

    let events = watcher(server.kube(), watcher::Config::default());
    assert_eq!(
        events
            .filter(|event| std::future::ready(event.is_err()))
            .take(5)
            .count()
            .await,
        5
    );
    assert_eq!(lists.swap(0, Relaxed), 1);

    let Some(ReflectorEvent::Failed(failure)) = pin!(server.reflector().run()).next().await else {
        panic!("no watch can open");
    };
    assert!(failure.message.contains("HTTP 410") && lists.load(Relaxed) > 1);
}

/// Why `list.rs` and `page.rs` are kept.
#[tokio::test]
async fn kube_loses_a_page_to_one_object_that_does_not_parse() {
    let server = Server::start(|_| page(json!([{}, {"data": "garbled"}, {}]))).await;
    assert!(server.kube().list(&ListParams::default()).await.is_err());
    assert_eq!(server.list().await, Ok(3));
}

/// Why `list.rs` and `page.rs` are kept.
#[tokio::test]
async fn kube_holds_a_page_whatever_its_size() {
    let page = page(json!([oversized()]));
    let server = Server::start(move |_| page.clone()).await;
    assert!(server.kube().list(&ListParams::default()).await.is_ok());
    assert!(
        server
            .list()
            .await
            .unwrap_err()
            .message
            .contains("limit of 8 MiB")
    );
}

/// Why `watch.rs` is kept.
#[tokio::test]
async fn kube_takes_an_event_whatever_its_size() {
    let line = format!("{}\n", json!({"type": "ADDED", "object": oversized()}));
    let server = Server::start(move |_| line.clone()).await;
    let events = server
        .kube()
        .watch(&WatchParams::default(), "1")
        .await
        .unwrap();
    assert_eq!(events.try_collect::<Vec<_>>().await.unwrap().len(), 1);
    assert!(
        server
            .watch_failure()
            .await
            .message
            .contains("limit of 8 MiB")
    );
}

/// Why `watch.rs` is kept.
#[tokio::test]
async fn kube_takes_an_event_that_is_cut_short_for_a_clean_end() {
    let server = Server::start(|_| r#"{"type":"DELETED","object":{"metadata":{"na"#).await;
    let events = server
        .kube()
        .watch(&WatchParams::default(), "1")
        .await
        .unwrap();
    assert_eq!(events.count().await, 0);
    assert!(server.watch_failure().await.message.contains("cut short"));
}

/// Why `checked.rs` is kept.
#[tokio::test]
async fn kube_reads_an_answer_whatever_its_size() {
    let object = oversized().to_string();
    let server = Server::start(move |_| object.clone()).await;
    assert!(server.kube().get("oak").await.is_ok());
    let failure = server
        .session()
        .get::<Secret>("default", "oak")
        .await
        .unwrap_err();
    assert!(failure.message.contains("limit of 8 MiB"), "{failure:?}");
}

/// Why `checked.rs` is kept.
#[tokio::test]
async fn kube_quotes_a_proxys_error_page_and_drops_its_retry_after() {
    let headers = [(header::RETRY_AFTER, "7")];
    let server =
        Server::start(move |_| (StatusCode::TOO_MANY_REQUESTS, headers.clone(), SECRET)).await;
    let Err(kube::Error::Api(status)) = server.kube().get("oak").await else {
        panic!("the request is refused");
    };
    assert!(status.message == SECRET && status.details.is_none());

    let failure = server.list().await.unwrap_err();
    assert!(failure.message.contains("HTTP 429") && !failure.message.contains(SECRET));
    assert_eq!(failure.retry_after, Some(7 * SECOND));
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl std::io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Why kube's log is off. It runs alone, because tracing remembers for the whole process which lines are wanted.
#[test]
fn kube_warns_with_the_token_of_a_review_that_it_cannot_parse() {
    in_own_process(async {
        let review = json!({"spec": {"token": SECRET}, "status": "garbled"}).to_string();
        let server = Server::start(move |_| review.clone()).await;
        let shows_token = async |levels: Targets| {
            let log = Log::default();
            let writer = log.clone();
            let lines = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
            let _default = tracing_subscriber::registry()
                .with(lines)
                .with(levels)
                .set_default();
            let failure = server
                .session()
                .create(&TokenReview::default())
                .await
                .unwrap_err();
            assert!(
                failure
                    .message
                    .ends_with("the answer is not an API server's")
            );
            String::from_utf8_lossy(&log.0.lock()).contains(SECRET)
        };
        assert!(shows_token(Targets::new().with_default(tracing::Level::INFO)).await);
        assert!(!shows_token(logging::allowed_levels()).await);
    });
}

/// An endpoint whose plugin is this shell script, and the same for kube. No request is sent.
fn with_plugin(script: &str) -> (Endpoint, kube::Config) {
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script], "interactiveMode": "Never"});
    let mut endpoint = Endpoint::default();
    endpoint.cluster.server = Some("http://localhost".into());
    endpoint.user = serde_json::from_value(json!({"exec": exec})).unwrap();
    let mut config = kube::Config::new(http::Uri::default());
    config.auth_info = endpoint.user.clone();
    (endpoint, config)
}

/// Why `credentials/plugin.rs` is kept.
#[tokio::test(start_paused = true)]
async fn kube_blocks_its_thread_on_a_plugin_so_that_no_deadline_can_end_it() {
    let credential = json!({"status": {"token": SECRET}});
    let (_, config) = with_plugin(&format!("sleep 0.1; echo '{credential}'"));
    let first_poll = async { config.auth_layer() }.now_or_never();
    assert!(matches!(first_poll, Some(Ok(Some(_)))));

    let (endpoint, _) = with_plugin("sleep 600");
    let failure = follow(&endpoint).current().await.err().unwrap();
    assert!(failure.stage == Stage::Auth && failure.message.contains("no answer within 10s"));
}

/// Why `credentials/plugin.rs` is kept.
#[tokio::test]
async fn kube_quotes_what_a_failing_plugin_printed() {
    let (endpoint, config) = with_plugin(&format!("echo {SECRET}; exit 1"));
    assert!(
        config
            .auth_layer()
            .err()
            .unwrap()
            .to_string()
            .contains(SECRET)
    );
    let failure = follow(&endpoint).current().await.err().unwrap();
    assert!(failure.message.contains("failed") && !failure.message.contains(SECRET));
}

/// As `openssl req -x509` makes it for a server.
fn self_signed_ca() -> rcgen::Certificate {
    let mut params = rcgen::CertificateParams::new(["localhost".into()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params
        .self_signed(&rcgen::KeyPair::generate().unwrap())
        .unwrap()
}

fn kubeconfig_with(cluster: Value) -> Value {
    json!({
        "current-context": "east",
        "contexts": [{"name": "east", "context": {"cluster": "east"}}],
        "clusters": [{"name": "east", "cluster": cluster}],
    })
}

/// Why `credentials/files.rs` is kept.
#[tokio::test(start_paused = true)]
async fn kube_reads_a_certificate_file_only_once() {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("ca.crt");
    let old = self_signed_ca();
    fs::write(&path, old.pem()).unwrap();
    let text =
        kubeconfig_with(json!({"server": "https://localhost", "certificate-authority": path}))
            .to_string();
    let kubes = kube::config::Kubeconfig::from_yaml(&text).unwrap();
    let kubes = kube::Config::from_custom_kubeconfig(kubes, &Default::default())
        .await
        .unwrap();
    // It keeps the contents, and not the path by which it would reload them.
    assert_eq!(kubes.root_cert, Some(vec![old.der().to_vec()]));
    assert_eq!(kubes.root_cert_file, None);

    let mut ours = follow(
        &kubeconfig::Kubeconfig::parse(&text)
            .unwrap()
            .endpoint("east")
            .unwrap(),
    );
    ours.current().await.unwrap();
    let new = self_signed_ca();
    fs::write(&path, new.pem()).unwrap();
    timeout(PATIENCE, ours.changed()).await.unwrap();
    let credentials = ours.current().await.unwrap();
    assert_eq!(
        credentials.config.connector.tls().ca_certificates,
        [new.der().clone()]
    );
}

/// Why `kubeconfig/` is kept.
#[test]
fn kube_refuses_a_file_for_one_broken_entry_or_a_repeated_key() {
    let usable = kubeconfig_with(json!({"server": "https://localhost"}));
    assert!(kube::config::Kubeconfig::from_yaml(&usable.to_string()).is_ok());
    let repeated_key = usable
        .to_string()
        .replacen('{', r#"{"current-context":"east","#, 1);
    let mut broken_entry = usable;
    broken_entry["users"] = json!([{"name": "west", "user": {"exec": "garbled"}}]);
    for text in [repeated_key, broken_entry.to_string()] {
        assert!(
            kube::config::Kubeconfig::from_yaml(&text).is_err(),
            "{text}"
        );
        assert!(
            kubeconfig::Kubeconfig::parse(&text)
                .unwrap()
                .endpoint("east")
                .is_ok()
        );
    }
}

/// Why `connector.rs` and `crate::tls` are kept.
#[test]
fn kubes_verifier_refuses_a_server_whose_own_certificate_is_the_ca() {
    let certificate = self_signed_ca().der().clone();
    let accepts = |verifier: &dyn ServerCertVerifier| {
        let name = "localhost".try_into().unwrap();
        let now = rustls::pki_types::UnixTime::now();
        verifier
            .verify_server_cert(&certificate, &[], &name, &[], now)
            .is_ok()
    };
    // What kube's `rustls-tls` feature builds from `certificate-authority`.
    let mut roots = rustls::RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    let webpki = WebPkiServerVerifier::builder_with_provider(roots.into(), tls::provider());
    assert!(!accepts(&*webpki.build().unwrap()));
    assert!(accepts(&tls::Verifier::bundle(vec![certificate.clone()])));
}

/// Why `config::impersonation` is kept.
#[test]
fn kube_cannot_impersonate_a_user_whose_name_is_not_ascii() {
    let mut kubes = kube::Config::new(http::Uri::default());
    kubes.auth_info.impersonate = Some("zoë".into());
    assert!(kubes.extra_headers_layer().is_err());
    assert_eq!(config::impersonation(&kubes.auth_info).unwrap()[0].1, "zoë");
}

/// Why `checked.rs` is kept.
#[tokio::test]
async fn kube_waits_for_ever_for_the_body_of_an_error() {
    let server = Server::start(|_| {
        let stalled = futures::stream::pending::<std::io::Result<String>>();
        (
            StatusCode::FORBIDDEN,
            axum::body::Body::from_stream(stalled),
        )
    })
    .await;
    let api = server.kube();
    tokio::select! {
        outcome = api.get("oak") => panic!("kube has given up: {outcome:?}"),
        outcome = server.list() => assert_eq!(outcome.unwrap_err().stage, Stage::Access),
    }
}
