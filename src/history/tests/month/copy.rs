//! Plays a script to each copy: its spokes' indexes, its queue, its journal and its store.

use std::{sync::Arc, time::Duration};

use serde_json::json;

use super::script::{
    CAUSES, CLUSTERS_PER_SPOKE, COPIES, Cluster, Link, MONTH, SPOKES, Script, Step,
};
use crate::{
    history::{
        journal::Journal,
        queue::ChangeQueue,
        tests::stores::{Storage, TestStore},
    },
    index::{SpokeIndex, Update, Visibility},
    model::{Failure, Key, Kind, Object, Stage},
    shard::Index,
    testing::{CATALOGUE, at, moment, new_cluster},
};

struct Process {
    spokes: [Option<SpokeIndex>; SPOKES.len()],
    queue: ChangeQueue,
    journal: Journal,
    store: TestStore,
}

/// The copies' stores, as processes that start after the month find them.
pub fn play(script: &Script, storage: &Storage) -> Vec<TestStore> {
    let mut copies = [const { None }; COPIES];
    let mut previous = None;
    for step in &script.steps {
        for (copy, running) in copies.iter_mut().enumerate() {
            play_step(storage, copy, running, previous, step);
        }
        previous = Some(step);
    }
    for mut process in copies.into_iter().flatten() {
        process.write(MONTH);
    }
    (0..COPIES)
        .map(|copy| storage.open(copy as Index, at(MONTH)))
        .collect()
}

fn play_step(
    storage: &Storage,
    copy: usize,
    running: &mut Option<Process>,
    previous: Option<&Step>,
    step: &Step,
) {
    let links = step.links[copy];
    let now = step.start;
    let midway = step.start.midpoint(step.end);
    let was_live =
        |spoke: usize| previous.is_some_and(|previous| previous.links[copy][spoke] == Link::Live);
    let live: Vec<_> = (0..SPOKES.len()).filter(|&spoke| was_live(spoke)).collect();
    match (links[0], running.take()) {
        (Link::Stopped | Link::Killed, None) => {}
        // What it has not proven yet counts up to its end.
        (Link::Stopped, Some(mut process)) => process.write(now),
        (Link::Killed, Some(mut process)) => {
            process.write(now);
            // It dies with this step's changes in its queue.
            for &spoke in &live {
                process.watch(spoke, previous.unwrap(), step);
            }
        }
        (_, process) => {
            let process = running.insert(process.unwrap_or_else(|| {
                Process::start(storage.open(copy as Index, at(now)), links, now)
            }));
            for &spoke in &live {
                process.act(spoke, |index| index.contact(moment(now), moment(now)));
            }
            for spoke in (0..SPOKES.len()).filter(|&spoke| links[spoke] == Link::Live) {
                match previous.filter(|_| was_live(spoke)) {
                    Some(previous) => process.watch(spoke, previous, step),
                    None => process.list(spoke, step),
                }
            }
            // A copy is late to notice that it has stopped observing.
            for (spoke, link) in links.into_iter().enumerate() {
                process.interrupt(spoke, link, midway);
            }
        }
    }
}

fn new_index(spoke: usize) -> SpokeIndex {
    SpokeIndex::new(
        SPOKES[spoke].into(),
        Visibility::default(),
        Duration::from_hours(24),
        CATALOGUE.clone(),
    )
}

impl Process {
    fn start(store: TestStore, links: [Link; SPOKES.len()], now: u64) -> Self {
        let spokes = std::array::from_fn(|spoke| {
            let mut index = new_index(spoke);
            if let Some(last_known) = store.last_known(&SPOKES[spoke].into()) {
                index.restore(last_known, moment(now));
            }
            (links[spoke] != Link::HandedOver).then_some(index)
        });
        Self {
            spokes,
            queue: ChangeQueue::new(usize::MAX / 2, moment(now)),
            journal: Journal::default(),
            store,
        }
    }

    fn act(&mut self, spoke: usize, act: impl FnOnce(&mut SpokeIndex)) {
        let index = self.spokes[spoke].get_or_insert_with(|| new_index(spoke));
        act(index);
        for change in index.take_changes() {
            self.queue.tick(moment(0) + change.time.since(at(0)));
            self.queue.push(change);
        }
    }

    fn write(&mut self, now: u64) {
        let writes = self.journal.digest(self.queue.take(usize::MAX).0);
        self.store.write_through(writes, at(now));
    }

    fn list(&mut self, spoke: usize, step: &Step) {
        let objects = clusters_of(spoke)
            .filter_map(|number| Some(object(number, step.clusters[number].as_ref()?)));
        self.act(spoke, |index| {
            index.replace(objects.collect(), moment(step.start), moment(step.start));
        });
    }

    fn watch(&mut self, spoke: usize, previous: &Step, step: &Step) {
        for number in
            clusters_of(spoke).filter(|&number| previous.clusters[number] != step.clusters[number])
        {
            let update = match &step.clusters[number] {
                Some(cluster) => Update::Put(object(number, cluster)),
                None => Update::Delete(
                    Kind::HostedCluster,
                    Key {
                        namespace: "clusters".into(),
                        name: name(number).into(),
                    },
                ),
            };
            self.act(spoke, |index| {
                index.apply(vec![update], &step.start.to_string(), moment(step.start));
            });
        }
    }

    fn interrupt(&mut self, spoke: usize, link: Link, now: u64) {
        match link {
            Link::Lost => self.act(spoke, |index| {
                index.fail(Failure::new(Stage::Reach, "refused").fatal(), moment(now));
            }),
            Link::HandedOver if self.spokes[spoke].is_some() => {
                self.act(spoke, |index| index.release(moment(now)));
                self.spokes[spoke] = None;
            }
            _ => {}
        }
    }
}

fn clusters_of(spoke: usize) -> impl Iterator<Item = usize> {
    (0..CLUSTERS_PER_SPOKE).map(move |number| spoke * CLUSTERS_PER_SPOKE + number)
}

pub fn name(number: usize) -> String {
    format!("oak-{number:02}")
}

fn object(number: usize, cluster: &Cluster) -> Arc<Object> {
    let mut object = new_cluster(&name(number))
        .set("/metadata/uid", format!("{number}-{}", cluster.created))
        .set(
            "/metadata/creationTimestamp",
            at(cluster.created).to_string(),
        )
        .set(
            "/metadata/deletionTimestamp",
            cluster.deleted.map(|deleted| at(deleted).to_string()),
        )
        .set(
            "/metadata/labels/customer",
            format!("customer-{}", cluster.customer),
        )
        .set("/spec/clusterID", format!("id-{}", cluster.created))
        .set(
            "/spec/release/image",
            format!("example.com/release:4.19.{}", cluster.target),
        );
    if cluster.is_silenced {
        object = object.set(
            "/metadata/labels/hypershift.openshift.io~1silence-cluster-alerts",
            "maintenance",
        );
    }
    if let Some(fault) = cluster.fault {
        // Etcd and the infrastructure take their time in any install.
        let type_ = if cluster.history.is_empty() {
            "ValidOIDCConfiguration"
        } else {
            CAUSES[fault].0
        };
        object = object.with_at(&format!("{type_}=False/Broken"), cluster.since);
    }
    if !cluster.history.is_empty() {
        let entry = |&(version, started, is_complete): &(u32, u64, bool)| {
            let state = if is_complete { "Completed" } else { "Partial" };
            json!({"state": state, "version": format!("4.19.{version}"), "startedTime": at(started)})
        };
        let available = if cluster.fault.is_some() {
            "Available=False"
        } else {
            "Available=True"
        };
        object = object.with_at(available, cluster.since).set(
            "/status/version/history",
            cluster.history.iter().map(entry).collect::<Vec<_>>(),
        );
    }
    object.build()
}
