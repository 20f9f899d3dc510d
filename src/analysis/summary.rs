//! An incident in one sentence.

use super::{Evidence, Incident};
use crate::model::{Attribute, AttributeKey, FactorTerm, Health, IncidentCause, Kind, Membership};

impl Incident {
    /// As in "5 of 15 clusters going to 4.19.8 are degraded, against 1 of 135 others".
    pub fn summary(&self) -> String {
        let Membership {
            cause,
            factor,
            began_from,
            began_until,
            ..
        } = &self.membership;
        let Evidence {
            affected,
            total,
            others_affected,
            others_total,
        } = self.impact().evidence;
        let noun = if cause.kind == Kind::NodePool {
            "node pools"
        } else {
            "clusters"
        };
        let verb = if self.is_open() { "are" } else { "were" };
        let state = self.state();
        if factor.0.is_empty() {
            let burst = began_from
                .zip(*began_until)
                .map(|(from, until)| humantime::format_duration(until.since(from)));
            let shared = burst.map_or("across the fleet".into(), |length| {
                format!("and all began within {length}")
            });
            return format!("{affected} of {total} {noun} {verb} {state}, {shared}");
        }
        let which = factor
            .0
            .iter()
            .map(phrase)
            .collect::<Vec<_>>()
            .join(" and ");
        // Nothing says how many healthy clusters have pods on a node.
        let of = if factor.is_from_pods() {
            String::new()
        } else {
            format!(" of {total}")
        };
        format!(
            "{affected}{of} {noun} {which} {verb} {state}, against {others_affected} of {others_total} others"
        )
    }

    fn state(&self) -> String {
        if self.membership.cause.reason == IncidentCause::UNREQUESTED_ROLL {
            return "replacing their nodes with no change to their specs".into();
        }
        let health = self.impact().health();
        let words = Health::WORST_FIRST
            .into_iter()
            .filter(|&each| health[each] > 0)
            .map(|health| match health {
                Health::Provisioning => "failing to install",
                Health::Deleting => "failing to be deleted",
                Health::Unknown => "of unknown health",
                other => other.as_str(),
            });
        words.collect::<Vec<_>>().join(" or ")
    }
}

fn phrase((key, value): &FactorTerm) -> String {
    let AttributeKey::Fixed(attribute) = key else {
        return match key {
            AttributeKey::SpokeLabel(name) => format!("on spokes labelled {name}={value}"),
            _ => format!(
                "labelled {}={value}",
                key.to_string().trim_start_matches("label:")
            ),
        };
    };
    match (attribute, value.as_str()) {
        (Attribute::TargetVersion, _) => format!("going to {value}"),
        (Attribute::Version | Attribute::Minor | Attribute::Platform, _) => format!("on {value}"),
        (Attribute::Spoke | Attribute::Channel, _) => format!("on {key} {value}"),
        (Attribute::Region | Attribute::Namespace | Attribute::Subscription, _) => {
            format!("in {key} {value}")
        }
        (Attribute::OperatorVersion, _) => format!("under HyperShift operator {value}"),
        (Attribute::Proxy, "true") => "with a proxy".into(),
        (Attribute::Proxy, _) => "without a proxy".into(),
        (Attribute::Fips, "true") => "with FIPS".into(),
        (Attribute::Fips, _) => "without FIPS".into(),
        (Attribute::Node, _) => format!("with failing pods on node {value}"),
        (Attribute::Image, _) => format!("with failing pods of image {value}"),
        _ => format!("with {key} {value}"),
    }
}
