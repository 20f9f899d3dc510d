//! Decides from successive readings of operators' Leases which operators have stopped.
//!
//! Only changes of `renewTime` count. It is never compared with a clock, since the spoke's clock is not ours.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use crate::model::{Operator, OperatorState, OperatorVersion, Time};

/// The Leases of one name, by their namespace, each with its `renewTime`.
pub type Renewals = BTreeMap<String, Time>;

#[derive(Debug)]
pub enum LeaseReading {
    /// They were as given at some moment between the two instants.
    Listed {
        renewals: Renewals,
        sent: Instant,
        received: Instant,
    },
    Forbidden,
    /// The API server did not answer, so the operators may not have reached it either.
    Failed,
}

/// One round of reads on a spoke.
#[derive(Debug)]
pub struct OperatorReading {
    pub hypershift: LeaseReading,
    pub control_planes: LeaseReading,
    /// As it was last read.
    pub version: Option<OperatorVersion>,
    /// The spoke has said what the version is, or that it will not tell.
    pub is_version_read: bool,
    pub stale_after: Duration,
}

impl OperatorReading {
    /// HyperShift's operator, as this reading alone shows it.
    pub fn operator(self) -> Operator {
        let mut leases = Leases::default();
        leases.observe(self.hypershift, self.stale_after);
        leases
            .operator(self.version)
            .map(|(_, operator)| operator)
            .unwrap_or_default()
    }
}

#[derive(Debug)]
struct FollowedLease {
    renewed: Time,
    /// Since when it has been seen unchanged, with no failed reading in between.
    unchanged_since: Option<Instant>,
    stopped: bool,
}

#[derive(Debug, Default)]
pub struct Leases(BTreeMap<String, FollowedLease>);

impl Leases {
    /// Starts from the Leases that an earlier process found stopped.
    pub fn restored(stopped: &Renewals) -> Self {
        let lease = |renewed| FollowedLease {
            renewed,
            unchanged_since: None,
            stopped: true,
        };
        Self(
            stopped
                .iter()
                .map(|(namespace, &renewed)| (namespace.clone(), lease(renewed)))
                .collect(),
        )
    }

    pub fn observe(&mut self, reading: LeaseReading, stale_after: Duration) {
        match reading {
            LeaseReading::Forbidden => self.0.clear(),
            LeaseReading::Failed => self.interrupt(),
            LeaseReading::Listed {
                renewals,
                sent,
                received,
            } => {
                let follow = |(namespace, renewed): (String, Time)| {
                    let known = self
                        .0
                        .get(&namespace)
                        .filter(|known| known.renewed == renewed);
                    let since = known
                        .and_then(|known| known.unchanged_since)
                        .unwrap_or(received);
                    let stopped = known.is_some_and(|known| known.stopped)
                        || sent.saturating_duration_since(since) >= stale_after;
                    (
                        namespace,
                        FollowedLease {
                            renewed,
                            unchanged_since: Some(since),
                            stopped,
                        },
                    )
                };
                self.0 = renewals.into_iter().map(follow).collect();
            }
        }
    }

    /// Starts the time again for the operators that still run, because the API server was away.
    pub fn interrupt(&mut self) {
        for lease in self.0.values_mut() {
            lease.unchanged_since = None;
        }
    }

    pub fn stopped(&self) -> Renewals {
        let stopped = self.0.iter().filter(|(_, lease)| lease.stopped);
        stopped
            .map(|(namespace, lease)| (namespace.clone(), lease.renewed))
            .collect()
    }

    /// The one operator that these Leases stand for, with its namespace. A Lease that it left in another is ignored.
    pub fn operator(&self, version: Option<OperatorVersion>) -> Option<(&str, Operator)> {
        let (namespace, lease) = self
            .0
            .iter()
            .max_by_key(|(_, lease)| (!lease.stopped, lease.renewed))?;
        let state = if lease.stopped {
            OperatorState::Stopped
        } else {
            OperatorState::Running
        };
        Some((
            namespace,
            Operator {
                state,
                version,
                last_renewed: Some(lease.renewed),
            },
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{at, moment};

    /// The state after each reading. A reading is its second, and each Lease's `renewTime`, or `None` for a failure.
    fn states(readings: &[(u64, Option<&[u64]>)]) -> Vec<&'static str> {
        let mut leases = Leases::default();
        let observe = |&(second, renewed): &(u64, Option<&[u64]>)| {
            let reading = renewed.map_or(LeaseReading::Failed, |renewed| {
                let renewals = renewed
                    .iter()
                    .enumerate()
                    .map(|(number, &renewed)| (number.to_string(), at(renewed)))
                    .collect();
                LeaseReading::Listed {
                    renewals,
                    sent: moment(second).instant,
                    received: moment(second).instant,
                }
            });
            leases.observe(reading, Duration::from_secs(120));
            leases
                .operator(None)
                .map_or("unknown", |(_, operator)| operator.state.as_str())
        };
        readings.iter().map(observe).collect()
    }

    #[test]
    fn an_operator_stops_when_its_lease_is_unchanged_for_long_enough_and_runs_at_any_change() {
        let readings = [
            (9000, Some(&[5][..])),
            (9119, Some(&[5])),
            (9120, Some(&[5])),
            (9150, None),
            (9180, Some(&[4])),
        ];
        assert_eq!(
            states(&readings),
            ["running", "running", "stopped", "stopped", "running"]
        );
    }

    #[test]
    fn an_outage_of_the_api_server_is_not_held_against_the_operator() {
        assert_eq!(
            states(&[
                (0, Some(&[5])),
                (30, None),
                (300, Some(&[5])),
                (419, Some(&[5]))
            ]),
            ["running"; 4]
        );
    }

    #[test]
    fn a_lease_left_in_another_namespace_is_ignored_and_a_deleted_one_is_unknown() {
        let readings = [
            (0, Some(&[900, 1][..])),
            (200, Some(&[900, 2])),
            (230, Some(&[])),
        ];
        assert_eq!(states(&readings), ["running", "running", "unknown"]);
    }
}
