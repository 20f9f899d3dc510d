//! `get --watch`. It lists again and again, since a new label, version or message makes no event.

use std::{collections::BTreeMap, convert::Infallible, mem, time::Duration};

use anyhow::Result;
use http::StatusCode;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Listing, Printer, Selection, detail, listing::address};
use crate::cli::{
    filters::ResourceType,
    output,
    remote::{self, Remote, is_permanent, status_of},
};

const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// A slow list is repeated less often, so that a watch keeps the server busy for a fifth of the time at most.
const IDLE_FACTOR: u32 = 4;

type Seen = BTreeMap<(ResourceType, [String; 3]), Value>;

pub async fn watch(
    remote: &Remote,
    selection: &Selection,
    mut first: Listing,
    printer: &mut Printer,
) -> Result<Infallible> {
    printer.sections(&mut first)?;
    remote::warn_if_partial(&first.coverage);
    let mut seen = by_address(&first);
    let mut missing = first.coverage.missing_data();
    let mut interval = MIN_INTERVAL;
    let mut is_broken = false;
    loop {
        sleep(interval).await;
        let began = Instant::now();
        let polled = async {
            let listing = selection.read(remote).await?;
            let current = by_address(&listing);
            Ok((
                changes(remote, &seen, &current).await?,
                current,
                listing.coverage,
            ))
        };
        match polled.await {
            Ok((changed, current, coverage)) => {
                if mem::take(&mut is_broken) {
                    output::note("watching again");
                }
                if mem::replace(&mut missing, coverage.missing_data()) != missing {
                    remote::warn_if_partial(&coverage);
                }
                for (resource, item) in changed {
                    printer.items(resource, &[item])?;
                }
                seen = current;
            }
            Err(error) if is_permanent(&error) => return Err(error),
            Err(error) if !mem::replace(&mut is_broken, true) => {
                output::warning(&format!("{error:#}; trying again"));
            }
            Err(_) => {}
        }
        interval = MIN_INTERVAL.max(began.elapsed() * IDLE_FACTOR);
    }
}

fn by_address(listing: &Listing) -> Seen {
    listing
        .items()
        .map(|(resource, item)| ((resource, address(item).map(str::to_owned)), item.clone()))
        .collect()
}

/// What is new or different, and then the present state of what no longer matches.
async fn changes(
    remote: &Remote,
    seen: &Seen,
    current: &Seen,
) -> Result<Vec<(ResourceType, Value)>> {
    let different = current.iter().filter(|&(key, item)| {
        seen.get(key)
            .is_none_or(|before| stable(before) != stable(item))
    });
    let mut changed: Vec<_> = different
        .map(|((resource, _), item)| (*resource, item.clone()))
        .collect();
    for (&(resource, _), before) in seen.iter().filter(|(key, _)| !current.contains_key(key)) {
        match detail(remote, resource, before).await {
            Ok(present) if resource != ResourceType::Spokes => changed.push((resource, present)),
            // Its spoke cannot be seen, which the coverage says.
            Err(error) if status_of(&error) == Some(StatusCode::SERVICE_UNAVAILABLE) => {}
            Err(error) if status_of(&error) != Some(StatusCode::NOT_FOUND) => return Err(error),
            _ => {
                let mut last = before.clone();
                last["deleted"] = true.into();
                changed.push((resource, last));
            }
        }
    }
    Ok(changed)
}

/// An item without the times that advance while nothing changes.
fn stable(item: &Value) -> Value {
    let mut item = item.clone();
    for pointer in ["/lastContact", "/operator/lastRenewed"] {
        if let Some(time) = item.pointer_mut(pointer) {
            *time = Value::Null;
        }
    }
    item
}
