use std::{future::pending, sync::atomic::AtomicUsize};

use futures::future::join_all;
use tokio::time::sleep;

use super::*;
use crate::auth::{
    cache::{REFRESH_INTERVAL, REFRESH_WAIT},
    token::tests::jwt,
};

const MINUTE: Duration = Duration::from_secs(60);
const FORBIDDEN: Decision = Err(Refusal::Forbidden("/metrics"));

#[derive(Clone, Copy)]
enum HubBehaviour {
    Answers(Decision, Duration),
    Fails,
    Hangs,
}

/// Always hangs for tokens that begin with `stranger`.
struct FakeHub {
    behaviour: Mutex<HubBehaviour>,
    reviews: AtomicUsize,
}

impl Authorizer for FakeHub {
    async fn authorize(&self, token: &Token, _: &'static str) -> anyhow::Result<Decision> {
        self.reviews.fetch_add(1, Ordering::Relaxed);
        let behaviour = *self.behaviour.lock();
        match behaviour {
            _ if token.expose().starts_with("stranger") => pending().await,
            HubBehaviour::Hangs => pending().await,
            HubBehaviour::Fails => Err(anyhow!("connection refused")),
            HubBehaviour::Answers(decision, latency) => {
                sleep(latency).await;
                Ok(decision)
            }
        }
    }
}

async fn decide(reviewer: &Arc<Reviewer<FakeHub>>, token: &str) -> Decision {
    reviewer
        .decide(&Token::new(token.as_bytes()).unwrap(), "/metrics")
        .await
}

/// A reviewer that allowed `token` a minute ago, and whose hub has behaved like this since.
async fn a_minute_after_allowing(token: &str, behaviour: HubBehaviour) -> Arc<Reviewer<FakeHub>> {
    let allows = HubBehaviour::Answers(Ok(()), Duration::ZERO);
    let reviewer = Reviewer::new(FakeHub {
        behaviour: allows.into(),
        reviews: AtomicUsize::new(0),
    });
    assert_eq!(decide(&reviewer, token).await, Ok(()));
    *reviewer.hub.behaviour.lock() = behaviour;
    sleep(MINUTE).await;
    reviewer
}

#[tokio::test(start_paused = true)]
async fn an_outage_barely_delays_a_known_token_and_admits_no_new_one() {
    for (outage, delay) in [
        (HubBehaviour::Fails, Duration::ZERO),
        (HubBehaviour::Hangs, REFRESH_WAIT),
    ] {
        let reviewer = a_minute_after_allowing("peer", outage).await;
        let start = Instant::now();
        assert_eq!(
            join_all([(); 20].map(|()| decide(&reviewer, "peer"))).await,
            [Ok(()); 20]
        );
        assert_eq!(decide(&reviewer, "peer").await, Ok(()));
        assert_eq!(start.elapsed(), delay);
        assert_eq!(
            reviewer.hub.reviews.load(Ordering::Relaxed),
            2,
            "the requests share one refresh"
        );
        assert_eq!(decide(&reviewer, "new").await, Err(Refusal::HubUnavailable));

        *reviewer.hub.behaviour.lock() = HubBehaviour::Answers(FORBIDDEN, Duration::ZERO);
        sleep(REFRESH_INTERVAL).await;
        assert_eq!(
            decide(&reviewer, "peer").await,
            FORBIDDEN,
            "the hub decides again once it is back"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_revocation_applies_after_a_minute_even_during_a_flood_of_strangers() {
    let reviewer =
        a_minute_after_allowing("alice", HubBehaviour::Answers(FORBIDDEN, REFRESH_WAIT / 2)).await;
    for number in 0..100 {
        let reviewer = reviewer.clone();
        tokio::spawn(async move { decide(&reviewer, &format!("stranger-{number}")).await });
    }
    sleep(Duration::from_millis(1)).await;
    assert_eq!(
        reviewer.hub.reviews.load(Ordering::Relaxed),
        1 + MAX_IN_FLIGHT
    );
    assert_eq!(decide(&reviewer, "alice").await, FORBIDDEN);
}

#[tokio::test(start_paused = true)]
async fn a_slow_answer_applies_as_soon_as_it_arrives() {
    let reviewer =
        a_minute_after_allowing("alice", HubBehaviour::Answers(FORBIDDEN, 2 * REFRESH_WAIT)).await;
    assert_eq!(decide(&reviewer, "alice").await, Ok(()));
    sleep(2 * REFRESH_WAIT).await;
    assert_eq!(decide(&reviewer, "alice").await, FORBIDDEN);
}

#[tokio::test(start_paused = true)]
async fn a_jwt_is_not_admitted_past_its_expiry() {
    let token = jwt(&format!(
        r#"{{"exp": {}}}"#,
        clock::now().millis() / 1000 + 300
    ));
    let reviewer = a_minute_after_allowing(&token, HubBehaviour::Fails).await;
    assert_eq!(decide(&reviewer, &token).await, Ok(()));
    sleep(4 * MINUTE).await;
    assert_eq!(
        decide(&reviewer, &token).await,
        Err(Refusal::HubUnavailable)
    );
}
