//! A real Prometheus that scrapes each second.

use std::net::SocketAddr;

use serde_json::{Value, json};

use super::{Http, Process, Sample, Scratch, free_port, get, tool};

pub struct Prometheus {
    _process: Process,
    _files: Scratch,
    pub url: String,
}

impl Prometheus {
    /// Scrapes these addresses as the job `fleetwatch`.
    pub fn scraping(targets: &[SocketAddr]) -> Self {
        Self::with_rules(targets, &[])
    }

    /// The same, and evaluates the rule files at these absolute paths.
    pub fn with_rules(targets: &[SocketAddr], rule_files: &[&str]) -> Self {
        Self::with_config(&json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": rule_files,
            "scrape_configs": [{
                "job_name": "fleetwatch",
                "honor_labels": true,
                "static_configs": [{"targets": targets}],
            }],
        }))
    }

    pub fn with_config(config: &Value) -> Self {
        let files = Scratch::new();
        let address = format!("127.0.0.1:{}", free_port());
        files.write("prometheus.yml", config.to_string());
        let mut process = Process::spawn(tool("prometheus").current_dir(files.path()).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ]));
        let url = format!("http://{address}");
        let is_ready = || Http::new().is_ok(&format!("{url}/-/ready"));
        process.wait_for("it is ready", |_| is_ready().then_some(()));
        Self {
            _process: process,
            _files: files,
            url,
        }
    }

    /// The series that an instant query gives now.
    #[track_caller]
    pub fn query(&self, promql: &str) -> Vec<Sample> {
        let query = serde_urlencoded::to_string([("query", promql)]).unwrap();
        let answer = get(&format!("{}/api/v1/query?{query}", self.url))
            .ok()
            .json();
        let sample = |series: &Value| Sample {
            name: series["metric"]["__name__"]
                .as_str()
                .unwrap_or_default()
                .to_owned(),
            labels: serde_json::from_value(series["metric"].clone()).unwrap(),
            value: series["value"][1].as_str().unwrap().parse().unwrap(),
        };
        answer["data"]["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(sample)
            .collect()
    }

    /// The value of a query that gives one series, if it gives any.
    #[track_caller]
    pub fn value(&self, promql: &str) -> Option<f64> {
        let found = self.query(promql);
        assert!(found.len() <= 1, "several series match: {found:?}");
        found.first().map(|sample| sample.value)
    }
}
