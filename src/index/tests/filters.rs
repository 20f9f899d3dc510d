//! The one filter: its parameters, and that it means the same for live and recorded objects.

use std::collections::BTreeSet;

use serde_json::json;

use super::*;
use crate::{
    index::recorded::{RecordedObject, StateInterval},
    model::Interval,
};

fn parse(query: &str) -> Result<ObjectFilter, String> {
    let (filter, others) = ObjectFilter::from_query(form_urlencoded::parse(query.as_bytes()))?;
    assert!(others.is_empty(), "{others:?} are no filters");
    Ok(filter)
}

#[test]
fn every_field_is_a_parameter_and_survives_a_url_and_a_peer() {
    let filter = parse(
        "spoke=a&spoke=b&namespace=n&name=oak&id=1&hostedcluster=oak&health=Degraded,+unknown&cause=A,B&reason=R\
         &fault=true&condition=Available=false&version=v4.19&targetVersion=4.20.1&stuck=false&silenced=true\
         &incident=i&q=OA&text=a+b&labelSelector=a+in+(b,c)&where=region!=x&where=skew=2",
    )
    .unwrap();
    let query = filter.to_query();
    let json = serde_json::to_value(&filter).unwrap();
    let fields: BTreeSet<_> = json
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    assert_eq!(
        query.iter().map(|(name, _)| *name).collect::<BTreeSet<_>>(),
        fields
    );
    assert_eq!(ObjectFilter::parameters().len(), fields.len());

    let pairs = query.iter().map(|(name, value)| (*name, value.as_str()));
    assert_eq!(ObjectFilter::from_query(pairs).unwrap().0, filter);
    assert_eq!(
        serde_json::from_value::<ObjectFilter>(json).unwrap(),
        filter
    );
    assert_eq!(ObjectFilter::default().to_query(), []);
}

#[test]
fn an_error_names_its_parameter_once() {
    for (query, start) in [
        ("health=down", "health: \"down\" is not one of"),
        ("health=", "health: \"\" is not one of"),
        ("cause=", "cause: give a condition type"),
        ("stuck=", "stuck: provided string was not"),
        ("condition=Available", "condition: must read Type=Status"),
        (
            "version=4.19,region=a",
            "version: \"region=a\" is not a value",
        ),
        ("where=fips=true&where=regoin=a", "where: there is no key"),
        ("labelSelector=a+b", "labelSelector: cannot read"),
        ("name=a&name=b", "duplicate parameter `name`"),
    ] {
        let error = parse(query).unwrap_err();
        assert!(error.starts_with(start), "{query}: {error}");
    }
}

fn recorded(entry: &Entry) -> StateInterval {
    StateInterval {
        interval: Interval(at(100), at(200)),
        created: None,
        health_since: None,
        operation_since: None,
        status: Arc::new(entry.recorded_status().0),
        attributes: entry.profile.attributes.clone(),
        identity: Arc::new(entry.identity()),
    }
}

#[test]
fn live_and_recorded_objects_match_alike() {
    let silence = "/metadata/labels/api.openshift.com~1limited-support";
    let history = "/status/version/history";
    let running = json!([{"state": "Completed", "version": "4.19.7"}]);
    let index = spoke(&[
        cluster("ash")
            .set(silence, "true")
            .set(history, running.clone()),
        cluster("elm").set("/metadata/labels/tier", "gold"),
        cluster("oak")
            .set(history, running)
            .with("Available=False/Down")
            .saying("Überlastet"),
    ]);
    let spoke = index.snapshot();
    let snapshot = Snapshot {
        now: moment(100),
        incidents: Arc::default(),
        stuck_after: StuckAfter::default(),
        topology: Arc::default(),
        spokes: vec![spoke.clone()],
    };
    let names = |entries: Vec<&Entry>| {
        let names: Vec<_> = entries
            .iter()
            .map(|entry| entry.object.key.name.as_str())
            .collect();
        names.join(" ")
    };
    let all = entries(&index, Kind::HostedCluster);
    for (query, expected) in [
        ("", "ash elm oak"),
        ("spoke=west&spoke=east-1&name=elm", "elm"),
        ("spoke=west", ""),
        ("namespace=other", ""),
        ("id=id-oak&hostedcluster=oak", "oak"),
        ("health=unavailable,degraded", "oak"),
        ("cause=available&reason=down&fault=true", "oak"),
        ("cause=Degraded,Available", "oak"),
        ("fault=false&silenced=false", "elm"),
        ("version=4.19&targetVersion=v4.19.7&silenced=true", "ash"),
        ("version=4.19.7&where=health!=healthy", "oak"),
        ("version=4.1", ""),
        ("incident=none", ""),
        ("q=ID-E", "elm"),
        ("labelSelector=!tier", "ash oak"),
        ("labelSelector=tier&labelSelector=tier!=gold", ""),
        ("where=label:tier=", "ash oak"),
        // Only live objects have what these ask for.
        ("condition=Available=false", "oak"),
        ("stuck=false&where=node!=a", "ash elm oak"),
        ("text=ÜBERLASTET+4.19→oak", "oak"),
    ] {
        let filter = parse(query).unwrap();
        let live = filter.select_all(&snapshot, Kind::HostedCluster, None);
        assert_eq!(
            names(live.map(|(_, entry)| entry).collect()),
            expected,
            "{query}"
        );
        if filter.first_unrecorded(&[], false).is_some() {
            continue;
        }
        let matched_then = all.iter().map(Arc::as_ref).filter(|entry| {
            let object = RecordedObject {
                spoke: &spoke.name,
                key: &entry.object.key,
                state: &recorded(entry),
                spoke_attributes: None,
                incident: None,
            };
            object.matches(&filter)
        });
        assert_eq!(names(matched_then.collect()), expected, "recorded: {query}");
    }
}
