use futures::stream::{self, BoxStream};
use tokio::time::sleep;

use super::*;
use crate::{
    discovery::Route,
    k8s::{ListSemaphore, PluginSemaphore, Timing},
    model::SpokeState,
    source::WatchScope,
    testing::{CATALOGUE, cluster},
};

const STALE_AFTER: Duration = Duration::from_secs(30);
const A_MOMENT: Duration = Duration::from_millis(1);

/// Runs a task that gets a list and then `events`. Its own route has no server, so it fails at `config` if it is used.
fn start(events: BoxStream<'static, SourceEvent>) -> (PublishedSpoke, watch::Sender<Assignment>) {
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
    let mut task = SpokeTask::new(manager, index, published.clone(), receiver);
    task.reconcile(clock::moment());
    let listed = SourceEvent::Listed {
        objects: vec![cluster("oak").build()],
        blind_spot: None,
        contact: clock::moment(),
    };
    task.upstream.as_mut().unwrap().events = stream::iter([listed]).chain(events).boxed();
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
