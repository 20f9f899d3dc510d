//! Keeps this shard's copy of the fleet's incidents.
//!
//! The lowest shard that is ready is the leader: it scans the fleet and runs the analysis. Every other shard copies
//! its incident store, so all give the same answer, and whichever leads next carries on with the same ids.

pub(super) mod published;
pub(super) mod requests;
mod scan;

use std::{sync::Arc, time::Duration};

use requests::{GetIncidents, IncidentsRevision, IncidentsUpdate};
use scan::{FleetScan, Interrupted};
use tokio::time::{Instant, sleep};

use super::{FanOut, Fleet, LocalShard, Scope};
use crate::{
    analysis::{Detector, FleetFailures, IncidentStore},
    clock,
    document::Coverage,
    model::{Kind, Moment, Time},
    shard::Index,
    state::PublishedIncidents,
};

/// The pause between two scans. After a slow one it is up to twice this, to bound the CPU that a busy fleet takes.
const INTERVAL: Duration = Duration::from_millis(500);
const STARTUP_INTERVAL: Duration = Duration::from_millis(25);
/// Even a quiet fleet is analysed this often, as incidents stop lingering and expire.
const QUIET_INTERVAL: Duration = Duration::from_secs(30);
/// A leader that has not scanned for this long may have been replaced meanwhile.
const LEADER_TIMEOUT: Duration = Duration::from_secs(4);

pub struct IncidentTracker {
    reader: Arc<Fleet>,
    incident_store: Arc<IncidentStore>,
    following: Option<(Index, IncidentsRevision)>,
    leading: Option<LeaderState>,
}

#[derive(Default)]
struct LeaderState {
    scan: FleetScan,
    detector: Detector,
    /// The shards whose incident stores have been merged with this one.
    merged_with: Vec<Index>,
    scanned: Option<Instant>,
    analysed: Option<Instant>,
}

impl IncidentTracker {
    pub fn new(reader: Arc<Fleet>) -> Self {
        Self {
            reader,
            incident_store: Arc::default(),
            following: None,
            leading: None,
        }
    }

    fn shard(&self) -> &LocalShard {
        &self.reader.local
    }

    pub async fn run(mut self) {
        let stored = IncidentStore {
            incidents: self.shard().history.incidents().await,
        };
        self.publish(stored, None);
        loop {
            let began = Instant::now();
            let mut fan_out = self.reader.fan_out(Scope::Fleet);
            if self.follow(&fan_out).await {
                self.leading = None;
            } else if self.shard().state.topology().ready {
                let mut state = self.leading.take().unwrap_or_default();
                _ = self.lead(&mut state, &mut fan_out).await;
                self.leading = Some(state);
                sleep((began.elapsed() * 8).clamp(INTERVAL, INTERVAL * 2)).await;
            } else {
                sleep(STARTUP_INTERVAL).await;
            }
        }
    }

    /// Waits for news from a lower shard. False if there is none to follow.
    #[tracing::instrument(level = "trace", skip_all)]
    async fn follow(&mut self, fan_out: &FanOut) -> bool {
        let topology = fan_out.topology();
        for (&peer, _) in topology
            .peers
            .range(..topology.index)
            .filter(|(_, is_up)| **is_up)
        {
            let known = self
                .following
                .filter(|(leader, _)| *leader == peer)
                .map(|(_, revision)| revision);
            let request = GetIncidents {
                known,
                wait: fan_out.timeout() / 2,
            };
            let Ok(IncidentsUpdate {
                revision,
                changes,
                checked: Some((age, coverage)),
            }) = fan_out.send_to(peer, request, fan_out.timeout()).await
            else {
                continue;
            };
            let incidents = match changes {
                None => Some(self.incident_store.incidents.clone()),
                Some((ids, changed)) => {
                    let find = |id| {
                        changed
                            .iter()
                            .chain(&self.incident_store.incidents)
                            .find(|incident| incident.id == id)
                            .cloned()
                    };
                    ids.into_iter().map(find).collect()
                }
            };
            // If an incident is missing, the next request asks for all of them.
            self.following = incidents.as_ref().map(|_| (peer, revision));
            let now = clock::moment();
            let checked = Moment {
                time: now.time - age,
                instant: now.instant.checked_sub(age).unwrap_or(now.instant),
            };
            if let Some(incidents) = incidents {
                self.publish(IncidentStore { incidents }, Some((checked, coverage)));
            }
            return true;
        }
        self.following = None;
        false
    }

    #[tracing::instrument(level = "trace", skip_all)]
    async fn lead(
        &mut self,
        state: &mut LeaderState,
        fan_out: &mut FanOut,
    ) -> Result<(), Interrupted> {
        let LeaderState {
            scan,
            detector,
            merged_with,
            scanned,
            analysed,
        } = state;
        if scanned
            .replace(Instant::now())
            .is_none_or(|last| last.elapsed() > LEADER_TIMEOUT)
        {
            merged_with.clear();
        }
        let checked = clock::moment();
        let coverage = scan.refresh(fan_out).await?;
        let mut incident_store = IncidentStore::clone(&self.incident_store);
        let stored = self.shard().history.later_incidents();
        scan.has_changed |= !stored.is_empty();
        incident_store.merge(stored);
        // A shard that was out of reach may have led meanwhile.
        if scan
            .responders()
            .iter()
            .any(|shard| !merged_with.contains(shard))
        {
            let responses = fan_out
                .send(&GetIncidents::default())
                .await
                .map_err(|_| Interrupted)?
                .responses;
            for (_, incidents) in responses
                .into_iter()
                .filter_map(|response| response.body.changes)
            {
                incident_store.merge(incidents);
            }
            scan.has_changed = true;
        }
        if scan.has_changed || analysed.is_none_or(|last| last.elapsed() > QUIET_INTERVAL) {
            scan.renew(&mut detector.populations);
            detector.abandon();
            let now = checked.time;
            let is_unknown = |spoke: &_| scan.is_unknown(spoke);
            let fleet = FleetFailures {
                objects: scan.failing(),
                is_unknown: &is_unknown,
                now,
            };
            while !tokio::task::block_in_place(|| detector.advance(&fleet, &mut incident_store)) {
                for kind in Kind::ALL {
                    let wanted = detector.populations[kind].take_wanted();
                    let counts = scan.count_query(fan_out, kind, &wanted).await?;
                    detector.populations[kind].learn(wanted.into_iter().zip(counts));
                }
            }
            // No one wrong clock may delete them.
            let retention = self.shard().history.retention().intervals;
            incident_store
                .prune(clock::confirmed().map_or(Time::from_millis(0), |now| now - retention));
            log_changes(&self.incident_store, &incident_store);
            scan.has_changed = false;
            *analysed = Some(Instant::now());
        }
        *merged_with = scan.responders();
        self.publish(incident_store, Some((checked, coverage)));
        Ok(())
    }

    fn publish(&mut self, incident_store: IncidentStore, checked: Option<(Moment, Coverage)>) {
        if incident_store != *self.incident_store {
            self.incident_store = Arc::new(incident_store);
            self.shard()
                .history
                .save_incidents(self.incident_store.clone());
        }
        self.shard()
            .state
            .incidents
            .send_replace(PublishedIncidents::new(
                self.incident_store.clone(),
                checked,
            ));
    }
}

fn log_changes(before: &IncidentStore, after: &IncidentStore) {
    for incident in after
        .open()
        .filter(|incident| before.open().all(|known| known.id != incident.id))
    {
        tracing::warn!(
            id = incident.id.as_str(),
            summary = incident.summary(),
            "incident is open"
        );
    }
    for incident in before
        .open()
        .filter_map(|known| after.find(&known.id))
        .filter(|incident| !incident.is_open())
    {
        tracing::info!(id = incident.id.as_str(), "incident is resolved");
    }
}
