use std::collections::BTreeSet;

use fleetwatch::sim::{Resource, Simulator};

use super::chart_path;
use crate::support::{
    Daemon, Prometheus, Sample, eventually_eq,
    objects::{broken, cluster, set_condition},
};

fn series(samples: Vec<Sample>) -> BTreeSet<String> {
    let line = |mut sample: Sample| {
        // To Prometheus, an empty label is no label.
        sample
            .labels
            .retain(|name, value| name != "__name__" && !value.is_empty());
        format!("{}{:?} {}", sample.name, sample.labels, sample.value)
    };
    samples
        .into_iter()
        .filter(|sample| sample.name.starts_with("hostedClusterAPI_"))
        .map(line)
        .collect()
}

#[test]
fn the_flag_exports_the_series_that_the_rules_record() {
    let simulator = Simulator::start().unwrap();
    let mut oak = broken(cluster("clusters", "oak"));
    set_condition(&mut oak, "ValidAzureKMSConfig", "Unknown", "StatusUnknown");
    simulator.populate(3, 4, 5)[0].put_json(Resource::HOSTED_CLUSTERS, oak);
    let [plain, flagged] =
        [&[][..], &["--aro-hcp-metrics"]].map(|flags| Daemon::simulated(&simulator, flags).ready());
    let rules = ["rules/fleetwatch.yaml", "rules/aro-hcp.yaml"].map(chart_path);
    let prometheus = Prometheus::with_rules(&[plain.address], &[&rules[0], &rules[1]]);

    for spoke in simulator.spokes() {
        flagged.await_live(spoke.name());
    }
    let exported = series(flagged.metrics().0);
    for part in [
        "_available",
        "_kubeapiserver_",
        "_progressing",
        "_kms_config",
        "subscription_id",
        "resource_id",
    ] {
        assert!(
            exported.iter().any(|line| line.contains(part)),
            "no {part} in {exported:?}"
        );
    }
    eventually_eq(
        || series(prometheus.query("{__name__=~'hostedClusterAPI_.+'}")),
        exported,
    );
    assert_eq!(series(plain.metrics().0), BTreeSet::new());
}
