//! A real Alertmanager, whose receivers post to the test.

use std::sync::Arc;

use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{net::TcpListener, task::JoinHandle};

use super::{Http, Process, RUNTIME, Scratch, free_port, get, tool};

pub struct Alertmanager {
    _process: Process,
    _files: Scratch,
    pub address: String,
    webhook: JoinHandle<()>,
    notifications: Arc<Mutex<Vec<Value>>>,
}

impl Alertmanager {
    /// Runs this configuration, with a webhook added to every receiver but `null`.
    pub fn with_config(mut config: Value) -> Self {
        let notifications = Arc::new(Mutex::new(Vec::new()));
        let received = Arc::clone(&notifications);
        let routes = Router::new().route(
            "/",
            post(async move |Json(body): Json<Value>| received.lock().push(body)),
        );
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let webhook = RUNTIME.spawn(async { axum::serve(listener, routes).await.unwrap() });
        for receiver in config["receivers"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter(|receiver| receiver["name"] != "null")
        {
            receiver["webhook_configs"] = json!([{"url": url}]);
        }

        let files = Scratch::new();
        let address = format!("127.0.0.1:{}", free_port());
        files.write("alertmanager.yml", config.to_string());
        let mut process = Process::spawn(
            tool("prometheus-alertmanager")
                .current_dir(files.path())
                .args([
                    "--config.file=alertmanager.yml",
                    "--storage.path=data",
                    "--cluster.listen-address=",
                    &format!("--web.listen-address={address}"),
                ]),
        );
        process.wait_for("it is ready", |_| {
            Http::new()
                .is_ok(&format!("http://{address}/-/ready"))
                .then_some(())
        });
        Self {
            _process: process,
            _files: files,
            address,
            webhook,
            notifications,
        }
    }

    /// Sends an alert for each set of labels, as Prometheus would.
    #[track_caller]
    pub fn fire(&self, labels: impl Iterator<Item = Value>) {
        let alerts: Value = labels.map(|labels| json!({"labels": labels})).collect();
        let http = Http::new().header("content-type", "application/json");
        let url = self.alerts_url();
        http.send("POST", &url, &alerts.to_string()).unwrap().ok();
    }

    fn alerts_url(&self) -> String {
        format!("http://{}/api/v2/alerts", self.address)
    }

    /// The webhook bodies so far that have this status: `firing` or `resolved`.
    pub fn notifications(&self, status: &str) -> Vec<Value> {
        self.notifications
            .lock()
            .iter()
            .filter(|body| body["status"] == status)
            .cloned()
            .collect()
    }

    /// The alerts that are firing now, inhibited or not.
    #[track_caller]
    pub fn alerts(&self) -> Vec<Value> {
        serde_json::from_value(get(&self.alerts_url()).ok().json()).unwrap()
    }
}

impl Drop for Alertmanager {
    fn drop(&mut self) {
        self.webhook.abort();
    }
}
