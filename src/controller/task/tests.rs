use futures::stream::{self, BoxStream};
use tokio::time::{sleep, timeout};

use super::*;
use crate::{
    discovery::Route,
    index::{ChangeDetail, Update},
    k8s::{ListSemaphore, PluginSemaphore, Timing},
    model::{Kind, SpokeState},
    source::WatchScope,
    testing::{CATALOGUE, cluster},
};

const STALE_AFTER: Duration = Duration::from_secs(30);
const A_MOMENT: Duration = Duration::from_millis(1);

/// A task that gets a list and then `events`. Its own route has no server, so it fails at `config` if it is used.
fn task(events: BoxStream<'static, SourceEvent>) -> (SpokeTask, watch::Sender<Assignment>) {
    let manager = Arc::new(SpokeManager {
        watch_scope: WatchScope::default(),
        control_planes: false,
        stuck_after: Default::default(),
        timing: Timing::new(STALE_AFTER),
        operator_stale_after: Duration::from_mins(2),
        lists: ListSemaphore::new(1),
        plugins: PluginSemaphore::new(1),
        catalogue: CATALOGUE.clone(),
        decoder: Arc::default(),
        history: None,
    });
    let spec = SpokeSpec {
        name: "east".into(),
        source: Source::Kubeconfig,
        origin: "a test".into(),
        created: None,
        labels: Default::default(),
        route: Some(Route::Direct {
            endpoint: Arc::default(),
            namespaces: Vec::new(),
        }),
        error: None,
        stale_reason: None,
    };
    let index = manager.new_index(&spec);
    let published = PublishedSpoke::new(index.snapshot().into());
    let (assignment, receiver) = watch::channel(Assignment {
        spec,
        exporting: true,
    });
    let mut task = SpokeTask::new(manager, index, published, receiver);
    task.reconcile(clock::moment());
    let listed = SourceEvent::Listed {
        objects: vec![cluster("oak").build()],
        blind_spot: None,
        contact: clock::moment(),
    };
    task.upstream.as_mut().unwrap().events = stream::iter([listed]).chain(events).boxed();
    (task, assignment)
}

fn start(events: BoxStream<'static, SourceEvent>) -> (PublishedSpoke, watch::Sender<Assignment>) {
    let (task, assignment) = task(events);
    let published = task.published.clone();
    tokio::spawn(task.run());
    (published, assignment)
}

#[tokio::test(start_paused = true)]
async fn a_silent_spoke_is_lost_on_time_with_no_reader() {
    let (published, _assignment) = start(stream::pending().boxed());
    sleep(STALE_AFTER - A_MOMENT).await;
    assert_eq!(published.load().state, SpokeState::Live);
    sleep(3 * A_MOMENT).await;
    assert_eq!(published.load().state, SpokeState::Lost);
}

#[tokio::test(start_paused = true)]
async fn a_panic_loses_the_spoke_at_once_and_it_is_watched_again() {
    let (published, _assignment) = start(stream::poll_fn(|_| panic!("a bug")).boxed());
    sleep(A_MOMENT).await;
    let spoke = published.load_full();
    assert!(
        spoke.state == SpokeState::Lost
            && spoke.error.as_ref().unwrap().message.contains("panicked")
    );
    sleep(RESTART_DELAY + A_MOMENT).await;
    assert_eq!(
        published.load().error.as_ref().unwrap().stage,
        Stage::Config
    );
}

/// A task that has published `oak`, and has since begun to replace it with `elm`.
async fn half_updated() -> (SpokeTask, watch::Sender<Assignment>) {
    let (mut task, assignment) = task(stream::pending().boxed());
    timeout(A_MOMENT, task.run_until_released())
        .await
        .unwrap_err();
    let oak = Update::Delete(Kind::HostedCluster, cluster("oak").build().key.clone());
    task.index.apply(vec![oak], "2", clock::moment());
    (task, assignment)
}

#[tokio::test(start_paused = true)]
async fn a_panic_halfway_through_an_update_publishes_none_of_it() {
    let (mut task, _assignment) = half_updated().await;
    task.upstream.as_mut().unwrap().events = stream::poll_fn(|_| panic!("a bug")).boxed();
    let published = task.published.clone();
    let before = published.load_full();
    tokio::spawn(task.run());
    sleep(A_MOMENT).await;

    let after = published.load_full();
    assert_eq!(after.state, SpokeState::Lost);
    let clusters = &after.view.as_ref().unwrap().entries[Kind::HostedCluster];
    let names: Vec<_> = clusters.keys().map(|key| key.name.as_str()).collect();
    assert_eq!(names, ["oak"]);
    assert_eq!(after.last_contact, before.last_contact);
    assert_eq!(after.events[Kind::HostedCluster], 0);
    assert_eq!(after.errors[Stage::Watch as usize], 1);
    assert!(after.exporting);
}

#[tokio::test(start_paused = true)]
async fn the_list_after_a_panic_reports_the_whole_update_once() {
    let (mut task, _assignment) = half_updated().await;
    let now = clock::moment();
    task.recover(now);
    task.index.replace(vec![cluster("elm").build()], now, now);

    let mut changed = Vec::new();
    for change in task.index.take_changes() {
        if let ChangeDetail::Object { before, after } = change.what {
            let name = after
                .as_ref()
                .or(before.as_ref())
                .unwrap()
                .object
                .key
                .name
                .to_string();
            changed.push((name, after.is_some()));
        }
    }
    changed.sort();
    assert_eq!(changed, [("elm".into(), true), ("oak".into(), false)]);
    assert_eq!(task.index.snapshot().state, SpokeState::Live);
}
