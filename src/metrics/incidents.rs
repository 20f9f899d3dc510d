//! The series of open incidents. Every shard exports them all.

use super::{Family, Writer};
use crate::{analysis::IncidentStore, model::IncidentCause};

pub fn write(out: &mut Writer, incident_store: &IncidentStore) {
    out.begin(&Family::new(
        "fleetwatch_incident_objects",
        "The members of an open incident.",
    ));
    for incident in incident_store.open() {
        let IncidentCause {
            kind,
            type_,
            reason,
            code,
            owner,
        } = &incident.membership.cause;
        let factor = incident.membership.factor.to_string();
        let labels = [
            ("incident", incident.id.as_str()),
            ("kind", kind.as_str()),
            ("type", type_),
            ("reason", reason),
            ("code", code.as_deref().unwrap_or_default()),
            ("owner", owner.map_or("", |owner| owner.as_str())),
            ("factor", if factor.is_empty() { "none" } else { &factor }),
            ("severity", incident.severity()),
        ];
        out.sample(&labels, incident.current.count());
    }
    out.begin(&Family::new(
        "fleetwatch_incident_exposed_objects",
        "The objects that have its factor, failing or not.",
    ));
    for incident in incident_store.open() {
        out.sample(
            &[("incident", &incident.id)],
            incident.current.evidence.total,
        );
    }
}
