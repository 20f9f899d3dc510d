//! A seeded month on two copies. Every report must equal the script's own account of it, to the second.

mod copy;
mod counters;
mod script;
mod truth;

use std::{collections::BTreeSet, time::Duration};

use fastrand::Rng;
use serde_json::{Value, json};

use self::{
    script::{CLUSTERS, CLUSTERS_PER_SPOKE, Link, MONTH, SPOKES, Script},
    truth::Truth,
};
use crate::{
    analysis::IncidentStore,
    document::report::{AvailabilityDoc, AvailabilityTotalsDoc, OperationDoc, OutageDoc},
    history::{
        IntervalQuery,
        tests::stores::{Storage, TestStore},
    },
    index::{Entry, Recall, Snapshot, StuckAfter},
    model::{Attribute, AttributeKey, Interval, Kind},
    report::{
        self, ObjectName, Piece, ReportQuery, Topic, availability::AvailabilityReport, merge_slices,
    },
    testing::{at, moment},
};

/// The reports on one range, read from all copies `limit` objects at a time.
struct Reports<'a> {
    stores: &'a [TestStore],
    range: Interval,
    limit: usize,
}

impl Reports<'_> {
    fn walk(
        &self,
        topic: Topic,
        by: &[AttributeKey],
        mut visit: impl FnMut(&ObjectName, &[Piece]),
    ) {
        let kind = Kind::HostedCluster;
        let range = self.range;
        let limit = self.limit;
        let mut query = ReportQuery {
            topic,
            kind,
            range,
            filter: Default::default(),
            by: by.into(),
            after: None,
            limit,
        };
        loop {
            let recorded =
                TestStore::intervals(&self.stores.iter().collect::<Vec<_>>(), &(&query).into())
                    .into_iter();
            let slices: Vec<_> = recorded
                .map(|slice| query.reduce(slice, &IncidentStore::default()))
                .collect();
            query.after = merge_slices(&slices, range, &mut visit);
            if query.after.is_none() {
                return;
            }
        }
    }

    /// The rows, and their totals.
    fn availability(&self, by: &[AttributeKey]) -> (Vec<Value>, Value) {
        let mut report = AvailabilityReport::with_periods(self.range);
        self.walk(Topic::Availability, by, |name, pieces| {
            report.add(name, pieces);
        });
        let rows = AvailabilityDoc::rows(&report, by, self.range, 0.99);
        let totals = AvailabilityTotalsDoc::new(&report, self.range, 0.99);
        for row in rows.iter().chain([&totals.all]) {
            let sum = row.available_seconds + row.unavailable_seconds + row.unobserved_seconds;
            assert_eq!(
                sum,
                (self.range.length() * row.clusters).as_secs_f64(),
                "{row:?}"
            );
        }
        let of_periods: f64 = totals
            .periods
            .iter()
            .map(|period| period.all.unavailable_seconds)
            .sum();
        assert_eq!(of_periods, totals.all.unavailable_seconds);
        (rows.iter().map(|row| json!(row)).collect(), json!(totals))
    }

    fn outages(&self) -> Vec<Value> {
        let mut rows = Vec::new();
        self.walk(Topic::Outages, &[], |name, pieces| {
            for mut outage in report::outages::outages(name, pieces, false)
                .iter()
                .map(|outage| OutageDoc::new(outage, None))
            {
                assert!(
                    outage.causes.is_sorted_by(|a, b| a.seconds >= b.seconds),
                    "{outage:?}"
                );
                outage.causes.sort_by(|a, b| a.type_.cmp(&b.type_));
                let mut row = json!(outage);
                row["causes"] = outage
                    .causes
                    .iter()
                    .map(|cause| json!([cause.type_, cause.owner, cause.seconds]))
                    .collect();
                rows.push(row);
            }
        });
        rows
    }

    fn operations(&self) -> Vec<Value> {
        let mut rows = Vec::new();
        self.walk(Topic::Operations, &[], |name, pieces| {
            let records = report::operations::operations(name, pieces, &StuckAfter::default());
            rows.extend(
                records
                    .iter()
                    .map(|record| json!(OperationDoc::new(record, Kind::HostedCluster))),
            );
        });
        rows
    }
}

/// Compares the fields that the expected rows have.
fn assert_rows(actual: &[Value], expected: &[Value], what: &str) {
    for (actual, expected) in actual.iter().zip(expected) {
        for (field, value) in expected.as_object().unwrap() {
            let is_close = actual[field]
                .as_f64()
                .zip(value.as_f64())
                .is_some_and(|(a, b)| (a - b).abs() < 1e-9);
            assert!(
                is_close || actual[field] == *value,
                "{field} of {what}\n  report: {actual}\n   truth: {expected}"
            );
        }
    }
    assert_eq!(actual.len(), expected.len(), "the rows of {what}");
}

fn check_reports(stores: &[TestStore], truth: &Truth, limit: usize, seed: u64) {
    let reports = Reports {
        stores,
        range: Interval(at(truth.since), at(truth.until)),
        limit,
    };
    let what = |report: &str| {
        format!(
            "{report} from second {} to {}, with seed {seed}",
            truth.since, truth.until
        )
    };
    let (by_cluster, totals) = reports.availability(&[]);
    let (by_customer, customers_totals) =
        reports.availability(&[AttributeKey::Label("customer".into())]);
    assert_eq!(totals, customers_totals);
    let first = truth
        .script
        .steps
        .iter()
        .find(|step| truth.since < step.end)
        .unwrap();
    // If nobody watched at the start of the range, nothing within it says which clusters existed then, or whose they were.
    let comparable = |mut rows: Vec<Value>| {
        if !(0..CLUSTERS).all(|number| first.is_observed(number)) {
            rows.retain(|row| !row["ratio"].is_null());
            for field in ["clusters", "unobservedSeconds", "absentSeconds", "coverage"] {
                for row in &mut rows {
                    row[field] = Value::Null;
                }
            }
        }
        rows
    };
    for (actual, expected, report) in [
        (
            by_cluster,
            truth.availability(|number, _| copy::name(number)),
            "availability",
        ),
        (
            by_customer,
            truth.availability(|_, cluster| cluster.customer.to_string()),
            "customers",
        ),
        (
            vec![totals],
            truth.availability(|_, _| String::new()),
            "totals",
        ),
    ] {
        assert_rows(&comparable(actual), &comparable(expected), &what(report));
    }
    assert_rows(&reports.outages(), &truth.outages(), &what("outages"));
    let operations = reports.operations();
    // An operation that was last seen before the range is known, unless its spoke has been handed over since.
    let is_in = |rows: &[Value], row: &Value| {
        rows.iter()
            .any(|other| (&other["name"], &other["start"]) == (&row["name"], &row["start"]))
    };
    let seen = truth.operations(false);
    let mut expected = truth.operations(true);
    expected.retain(|row| is_in(&seen, row) || is_in(&operations, row));
    assert_rows(&operations, &expected, &what("operations"));
}

fn empty_snapshot() -> Snapshot {
    Snapshot {
        now: moment(MONTH),
        stuck_after: StuckAfter::default(),
        topology: Default::default(),
        incidents: Default::default(),
        spokes: Vec::new(),
    }
}

/// A copy recalls a spoke as live if and only if it watched it, and then with the clusters as they were.
fn check_moment(stores: &[TestStore], script: &Script, second: u64) {
    let step = script.steps.iter().find(|step| second < step.end).unwrap();
    let kind = Kind::HostedCluster;
    let range = Interval(at(second), at(second) + Duration::from_millis(1));
    let query = IntervalQuery {
        kind,
        range,
        filter: Default::default(),
        with_attributes: true,
        after: None,
        limit: CLUSTERS,
    };
    let describe = |entry: &Entry| {
        let fault = entry.fault().map(|fault| &fault.cause.type_);
        let customer = entry.profile.label(&"customer".into());
        let target = entry.profile.attributes.get(Attribute::TargetVersion);
        json!([
            entry.object.key.name,
            entry.verdict.health,
            fault,
            customer,
            target,
            entry.silenced
        ])
    };
    for (store, links) in stores.iter().zip(step.links) {
        let mut recall = Recall::default();
        for slice in TestStore::intervals(&[store], &query) {
            recall.add(kind, 0, slice);
        }
        let snapshot = recall.finish(at(second), &empty_snapshot());
        let live: Vec<_> = snapshot
            .spokes
            .iter()
            .filter(|spoke| spoke.is_live())
            .collect();
        let watched = SPOKES
            .into_iter()
            .zip(links)
            .filter(|&(_, link)| link == Link::Live)
            .map(|(name, _)| name);
        assert_eq!(
            live.iter()
                .map(|spoke| spoke.name.as_str())
                .collect::<Vec<_>>(),
            watched.collect::<Vec<_>>(),
            "at {second}"
        );
        let entries = live
            .iter()
            .flat_map(|spoke| spoke.view.as_ref().unwrap().entries[kind].values());
        let numbers =
            (0..CLUSTERS).filter(|number| links[number / CLUSTERS_PER_SPOKE] == Link::Live);
        let expected = numbers
            .filter_map(|number| Some(truth::describe(number, step.clusters[number].as_ref()?)));
        assert_eq!(
            entries.map(|entry| describe(entry)).collect::<Vec<_>>(),
            expected.collect::<Vec<_>>(),
            "at {second}"
        );
    }
}

fn check_month(storage: &Storage, seed: u64) {
    let mut rng = Rng::with_seed(seed);
    let script = Script::new(&mut rng);
    let stores = copy::play(&script, storage);

    let month = Truth {
        script: &script,
        since: 0,
        until: MONTH,
    };
    let values = |rows: Vec<Value>, field: &str| {
        rows.iter()
            .filter_map(|row| Some(row[field].as_str()?.to_owned()))
            .collect::<BTreeSet<_>>()
    };
    assert_eq!(
        values(month.outages(), "endedBy").len(),
        2,
        "the script lacks a way for an outage to end"
    );
    assert!(
        values(month.operations(false), "outcome").len() >= 3,
        "the script lacks a way for an operation to end"
    );
    check_reports(&stores, &month, 100, seed);
    for _ in 0..20 {
        let since = rng.u64(..MONTH);
        let longest = [600, 86_400, 4 * 86_400][rng.usize(..3)];
        let until = MONTH.min(since + rng.u64(1..longest));
        check_reports(
            &stores,
            &Truth {
                since,
                until,
                ..month
            },
            rng.usize(1..8),
            seed,
        );
        check_moment(&stores, &script, since);
        check_moment(
            &stores,
            &script,
            script.steps[rng.usize(..script.steps.len())].start,
        );
    }
}

fn check_months(storage: fn() -> Storage, seeds: &[u64]) {
    let chosen = std::env::var("FLEETWATCH_TEST_SEED")
        .ok()
        .map(|seed| vec![seed.parse().unwrap()]);
    std::thread::scope(|scope| {
        for seed in chosen.unwrap_or(seeds.into()) {
            scope.spawn(move || check_month(&storage(), seed));
        }
    });
}

#[test]
fn every_report_on_a_month_equals_its_script() {
    check_months(Storage::sqlite, &[1, 2, 6]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn every_report_on_a_month_in_postgres_equals_its_script() {
    check_months(Storage::postgres, &[1]);
}
