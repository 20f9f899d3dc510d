//! The table of counts by keys.

use super::output::{self, Cell, Tone};
use crate::{
    document::GroupDoc,
    model::{AttributeKey, Health},
};

fn value<'a>(group: &'a GroupDoc, key: &AttributeKey) -> &'a str {
    group.key.get(&key.to_string()).unwrap_or_default()
}

/// Ordered as people count: east-2 before east-10, and 4.19.9 before 4.19.10.
fn sort(groups: &mut [GroupDoc], by: &[AttributeKey]) {
    groups.sort_by(|a, b| {
        let mut orders = by
            .iter()
            .map(|key| alphanumeric_sort::compare_str(value(a, key), value(b, key)));
        orders
            .find(|order| order.is_ne())
            .unwrap_or(std::cmp::Ordering::Equal)
    });
}

pub fn table(by: &[AttributeKey], mut groups: Vec<GroupDoc>) -> String {
    sort(&mut groups, by);
    let rows = groups.iter().map(|group| {
        let values = by.iter().map(|key| {
            Some(value(group, key))
                .filter(|value| !value.is_empty())
                .unwrap_or("<none>")
        });
        let counts = Health::WORST_FIRST.map(|health| match group.health[health] {
            0 => Cell::from(0),
            count => Cell(Tone::from(health), count.to_string()),
        });
        values
            .map(Cell::from)
            .chain([Cell::from(group.total)])
            .chain(counts)
            .collect::<Vec<_>>()
    });
    let header = by
        .iter()
        .map(AttributeKey::to_string)
        .chain(["total".into()])
        .chain(Health::WORST_FIRST.map(|health| health.to_string()));
    output::table(header.map(|name| name.to_uppercase()), rows)
}
