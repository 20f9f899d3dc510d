//! The series of the shard itself, and of the process.

use std::collections::{BTreeMap, BTreeSet};

use super::{Family, Writer};
use crate::{index::Snapshot, logging, model::SpokeState};

pub fn write(out: &mut Writer, snapshot: &Snapshot, history_up: bool, tasks: u64) {
    let topology = &snapshot.topology;
    out.begin(&Family::new(
        "fleetwatch_build_info",
        "The version of fleetwatch.",
    ));
    out.sample(&[("version", env!("CARGO_PKG_VERSION"))], 1);

    out.begin(&Family::new(
        "fleetwatch_shard_info",
        "This shard's index, and the numbers of shards and copies. Totals are 0 until they are known.",
    ));
    let [index, totals, copies] = [
        topology.index,
        topology.totals.unwrap_or(0),
        topology.copies,
    ]
    .map(|number| number.to_string());
    out.sample(
        &[("index", &index), ("totals", &totals), ("copies", &copies)],
        1,
    );

    out.begin(&Family::new(
        "fleetwatch_peer_up",
        "1 while another shard answers, else 0.",
    ));
    for (peer, &up) in &topology.peers {
        out.sample(&[("peer", &peer.to_string())], u64::from(up));
    }

    out.begin(&Family::new(
        "fleetwatch_discovery_up",
        "1 while a source of spokes is current, else 0.",
    ));
    for status in &topology.sources {
        out.sample(
            &[("source", status.source.as_str())],
            u64::from(status.state == SpokeState::Live),
        );
    }

    out.begin(&Family::new(
        "fleetwatch_history_up",
        "0 while history cannot be saved in the database or the state directory, else 1.",
    ));
    out.sample(&[], u64::from(history_up));

    out.begin(&Family::new(
        "fleetwatch_clock_offset_seconds",
        "How far the system clock is ahead of the time that most clocks agree on. Negative if it is behind.",
    ));
    out.sample(&[], crate::clock::system_error().as_secs_f64());

    out.begin(&Family::new(
        "fleetwatch_spoke_known",
        "1 for every spoke in the fleet, whoever holds it.",
    ));
    for spoke in topology
        .peer_only_spokes
        .values()
        .chain([&topology.known])
        .flat_map(BTreeMap::keys)
        .collect::<BTreeSet<_>>()
    {
        out.sample(&[("spoke", spoke)], 1);
    }

    out.begin(&Family::new(
        "fleetwatch_spoke_holder_up",
        "1 while this shard has the spoke live, as its exporter or a standby.",
    ));
    for spoke in &snapshot.spokes {
        out.sample(&[("spoke", &spoke.name)], u64::from(spoke.is_live()));
    }

    out.begin(&Family::new(
        "fleetwatch_tasks",
        "Asynchronous tasks that are alive. The number should be proportional to spokes and readers.",
    ));
    out.sample(&[], tasks);

    out.begin(&Family::new(
        "fleetwatch_log_lines_dropped_total",
        "Log lines dropped because stderr was not read in time.",
    ));
    out.sample(&[], logging::dropped_lines());

    #[cfg(target_os = "linux")]
    process(out);
}

#[cfg(target_os = "linux")]
fn process(out: &mut Writer) {
    use prometheus::{core::Collector, process_collector::ProcessCollector, proto::MetricType};

    for family in ProcessCollector::for_self().collect() {
        out.begin(&Family {
            name: family.name().to_owned().into(),
            help: family.help().to_owned().into(),
            histogram: false,
        });
        for metric in family.get_metric() {
            let is_counter = family.get_field_type() == MetricType::COUNTER;
            out.sample(
                &[],
                if is_counter {
                    metric.get_counter().get_value()
                } else {
                    metric.get_gauge().get_value()
                },
            );
        }
    }
}
