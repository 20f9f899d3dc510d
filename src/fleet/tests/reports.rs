//! From timelines to the pages of a report.

use std::{sync::Arc, time::Duration};

use fastrand::Rng;
use futures::executor::block_on;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    document::{
        Coverage,
        table::{Cell, Row},
    },
    fleet::{
        Paging, ReportPage, ReportRange, ReportRequest, Scope,
        budget::Share,
        reports::{
            order::RowOrder,
            table::{Table, TableBuilder},
            topics::{Accumulator, Availability, Operations, Outages},
        },
    },
    index::{
        StuckAfter,
        recorded::{RecordedCause, RecordedStatus},
    },
    model::{Attribute, Health, Interval, Key, Kind, Operation, Owner},
    report::{Piece, SpanState},
    testing::at,
};

/// Each cluster has a fault, and an upgrade, in each round.
const ROUNDS: u64 = 10;
const ROUND_SECONDS: u64 = 100;

fn request(sort_by: Option<&str>) -> ReportRequest {
    ReportRequest {
        scope: Scope::Fleet,
        kind: Kind::HostedCluster,
        range: ReportRange::Window {
            length: Duration::from_secs(ROUNDS * ROUND_SECONDS),
            until: None,
        },
        filter: Default::default(),
        by: Vec::new(),
        sort_by: sort_by.map(String::from),
        top: None,
        objective: None,
        with_totals: true,
        paging: None,
    }
}

fn state(request: &ReportRequest, cluster: u64, round: u64, is_down: bool) -> SpanState {
    let cause = RecordedCause {
        type_: "EtcdAvailable".into(),
        status: "False".into(),
        reason: "NoQuorum".into(),
        code: None,
        owner: Some(Owner::Operator),
        is_fault: true,
    };
    let version = |patch: u64| format!("4.19.{patch}").into();
    let region = format!("region-{}", cluster % 12);
    SpanState {
        group: Some(request.by.iter().map(|_| region.as_str().into()).collect()),
        id: format!("id-{cluster}").into(),
        status: RecordedStatus {
            health: Some(Health::Healthy),
            available: Some(!is_down),
            silenced: Some(cluster.is_multiple_of(5)),
            cause: is_down.then_some(cause),
            operation: is_down.then_some(Operation::Upgrade),
            ..RecordedStatus::default()
        },
        since: None,
        versions: Some((version(round), version(round + u64::from(is_down)))),
        incident: None,
    }
}

/// Computes the report anew, as another shard would. Many rows have the same start, or the same length.
fn answer<A: Accumulator>(
    request: &ReportRequest,
    clusters: impl Iterator<Item = u64>,
) -> (ReportPage<A::Item, A::Totals>, usize) {
    let now = at(ROUNDS * ROUND_SECONDS);
    let (plan, window) = request
        .clone()
        .plan::<A>(now, StuckAfter::default())
        .unwrap();
    let mut builder = TableBuilder::<A>::new(Arc::new(plan));
    let mut most_rows = 0;
    for cluster in clusters {
        let mut rng = Rng::with_seed(cluster);
        let mut spans = Vec::new();
        for round in 0..ROUNDS {
            let start = round * ROUND_SECONDS;
            let fault = start + ROUND_SECONDS - rng.u64(1..30);
            spans.push((start, fault, state(request, cluster, round, false)));
            spans.push((
                fault,
                start + ROUND_SECONDS,
                state(request, cluster, round, true),
            ));
        }
        let pieces = spans.iter().map(|(start, end, state)| Piece {
            interval: Interval(at(*start), at(*end)),
            is_observed: true,
            state: Some(state),
        });
        let key = Key {
            namespace: "clusters".into(),
            name: format!("c{cluster:05}").into(),
        };
        builder.add(&("east".into(), key), &pieces.collect::<Vec<_>>());
        most_rows = most_rows.max(builder.rows());
    }
    let table = builder.finish(|_| Coverage::complete());
    let reservation = block_on(Share::new(0).reserve(0)).unwrap();
    let table = block_on(reservation.hold(table, 0)).unwrap();
    (Table::page(Arc::new(table), &window), most_rows)
}

fn items(page: ReportPage<impl Serialize, impl Sized>) -> Vec<Value> {
    page.items.map(|item| json!(item)).collect()
}

/// Runs a generic check on each topic, without keys and with one.
macro_rules! for_each_report {
    ($check:ident) => {
        for by in [Vec::new(), vec![Attribute::Region.into()]] {
            let request = ReportRequest {
                by,
                ..request(None)
            };
            $check::<Availability>(&request);
            $check::<Outages>(&request);
            $check::<Operations>(&request);
        }
    };
}

#[test]
fn pages_that_are_each_computed_anew_add_up_to_the_whole_in_any_order() {
    fn check<A: Accumulator<Item: Serialize>>(request: &ReportRequest) {
        let (whole, _) = answer::<A>(request, 0..14);
        let limit = whole.items.count() / 3;
        for sort_by in whole.columns.into_iter().map(Some).chain([None]) {
            let mut request = ReportRequest {
                sort_by,
                ..request.clone()
            };
            let expected = items(answer::<A>(&request, 0..14).0);
            let mut paging = Paging {
                limit: Some(limit),
                token: None,
            };
            let mut all = Vec::new();
            while all.is_empty() || paging.token.is_some() {
                request.paging = Some(paging.clone());
                let (mut page, _) = answer::<A>(&request, 0..14);
                paging.token = page.frame.next.take();
                all.extend(items(page));
            }
            assert_eq!(all, expected, "{} by {:?}", A::TOPIC, request.sort_by);
        }
    }
    for_each_report!(check);
}

#[test]
fn a_row_that_arrives_between_two_pages_doubles_no_other() {
    let mut request = request(Some("seconds"));
    request.paging = Some(Paging {
        limit: Some(50),
        token: None,
    });
    let (first, _) = answer::<Outages>(&request, 5..15);
    request.paging = Some(Paging {
        limit: None,
        token: first.frame.next.clone(),
    });
    let mut all = items(first);
    all.extend(items(answer::<Outages>(&request, 0..15).0));
    all.retain(|item| item["name"].as_str().unwrap() >= "c00005");
    request.paging = None;
    assert_eq!(all, items(answer::<Outages>(&request, 5..15).0));
}

#[test]
fn top_holds_few_rows_and_has_the_totals_of_all() {
    let (whole, all_rows) = answer::<Outages>(&request(Some("seconds")), 0..1500);
    let (top, top_rows) = answer::<Outages>(
        &ReportRequest {
            top: Some(10),
            ..request(None)
        },
        0..1500,
    );
    assert!(
        all_rows == 15_000 && top_rows < 5000,
        "{top_rows} of {all_rows}"
    );
    assert_eq!(json!(top.frame.totals), json!(whole.frame.totals));
    assert_eq!(items(top), items(whole)[..10]);
}

#[test]
fn groups_hold_no_rows_of_their_members() {
    let request = ReportRequest {
        by: vec![Attribute::Region.into()],
        ..request(None)
    };
    assert_eq!(answer::<Outages>(&request, 0..100).1, 12);
    assert_eq!(answer::<Operations>(&request, 0..100).1, 12);
}

#[test]
fn each_cell_is_the_value_that_its_json_has() {
    fn check<A: Accumulator<Item: Serialize>>(request: &ReportRequest) {
        let (page, _) = answer::<A>(request, 0..6);
        for item in page.items {
            let document = json!(item);
            for column in &page.columns {
                let cell = match item.cell(column) {
                    Cell::Null => Value::Null,
                    Cell::Bool(flag) => json!(flag),
                    Cell::Count(count) => json!(count),
                    Cell::Number(number) => json!(number),
                    Cell::Time(time) => json!(time.to_string()),
                    Cell::Text(text) => json!(text),
                };
                let words = "EtcdAvailable NoQuorum operator";
                let expected = match document["key"]
                    .get(column)
                    .or(document.get(column))
                    .unwrap()
                {
                    Value::Array(causes) => json!(format!(
                        "{words} {}s",
                        causes[0]["seconds"].as_f64().unwrap()
                    )),
                    Value::Object(_) => json!(words),
                    plain => plain.clone(),
                };
                assert_eq!(cell, expected, "{column} of {document}");
            }
        }
    }
    for_each_report!(check);
}

struct TestRow(Option<f64>, usize, &'static str);

impl Row for TestRow {
    fn cell(&self, column: &str) -> Cell<'_> {
        match column {
            "ratio" => self.0.into(),
            "seconds" => self.1.into(),
            _ => self.2.into(),
        }
    }
}

#[test]
fn the_worst_comes_first_unless_a_direction_is_given_and_null_comes_last() {
    let columns = ["ratio", "seconds", "version"].map(String::from);
    let sorted = |text| {
        let order = RowOrder::parse(text, &columns).unwrap();
        let mut rows = [
            TestRow(None, 1, "4.19.10"),
            TestRow(Some(-0.5), 3, "4.20.1"),
            TestRow(Some(-1.0), 2, "4.19.9"),
            TestRow(Some(0.5), 4, "4.21.0"),
        ];
        rows.sort_by_key(|row| order.key(row));
        rows.map(|row| row.1.to_string()).concat()
    };
    let orders = [
        "ratio",
        "ratio:desc",
        "-ratio",
        ".seconds",
        "seconds:asc",
        "version",
    ];
    assert_eq!(
        orders.map(sorted),
        ["2341", "4321", "4321", "4321", "1234", "2134"]
    );
    assert!(
        RowOrder::parse("raito", &columns[..1])
            .is_err_and(|error| error.ends_with("use one of ratio"))
    );
}
