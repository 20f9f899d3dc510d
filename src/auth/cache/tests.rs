use super::{CacheLookup::*, *};

const INVALID: Decision = Err(Refusal::Unauthenticated);
const FORBIDDEN: Decision = Err(Refusal::Forbidden("/metrics"));
const KEY: ReviewKey = ([0xff; 32], "/metrics");

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// A cache with one answer, and the time of that answer.
fn answered(decision: Decision, token_lifetime: Option<Duration>) -> (DecisionCache, Instant) {
    let mut cache = DecisionCache::default();
    let start = Instant::now();
    cache.insert(
        KEY,
        decision,
        token_lifetime.map(|lifetime| start + lifetime),
        start,
    );
    (cache, start)
}

/// What a request ends with while every review fails.
fn during_outage(cache: &mut DecisionCache, now: Instant) -> CacheLookup {
    cache.lookup(&KEY, now);
    cache.refresh_failed(&KEY);
    cache.lookup(&KEY, now)
}

#[test]
fn a_no_is_refreshed_sooner_than_a_yes() {
    for (decision, ttl) in [(Ok(()), 60), (FORBIDDEN, 10), (INVALID, 10)] {
        let (mut cache, start) = answered(decision, None);
        assert_eq!(cache.lookup(&KEY, start + seconds(ttl - 1)), Use(decision));
        assert_eq!(
            cache.lookup(&KEY, start + seconds(ttl)),
            Refresh {
                was_allowed: decision.is_ok()
            }
        );
    }
}

#[test]
fn one_refresh_runs_at_a_time_and_is_waited_for_briefly() {
    let (mut cache, start) = answered(Ok(()), None);
    let old = start + ALLOWED_TTL;
    assert_eq!(cache.lookup(&KEY, old), Refresh { was_allowed: true });
    assert_eq!(
        cache.lookup(&KEY, old + REFRESH_WAIT / 2),
        WaitUntil(old + REFRESH_WAIT)
    );
    assert_eq!(cache.lookup(&KEY, old + REFRESH_WAIT), Use(Ok(())));
    assert_eq!(
        cache.lookup(&KEY, old + REFRESH_INTERVAL),
        Refresh { was_allowed: true }
    );
}

#[test]
fn a_token_in_use_keeps_its_answer_for_an_hour_of_outage() {
    for decision in [Ok(()), FORBIDDEN, INVALID] {
        let (mut cache, start) = answered(decision, None);
        for after in (0..3600).step_by(599).chain([3599]) {
            assert_eq!(
                during_outage(&mut cache, start + seconds(after)),
                Use(decision),
                "after {after} s"
            );
        }
        assert_eq!(during_outage(&mut cache, start + seconds(3600)), Miss);
    }
}

#[test]
fn an_idle_token_is_new_again_and_retrying_does_not_change_that() {
    let (mut cache, start) = answered(Ok(()), None);
    for after in [600, 601] {
        assert_eq!(during_outage(&mut cache, start + seconds(after)), Miss);
    }
}

#[test]
fn an_answer_is_for_one_url() {
    let (mut cache, start) = answered(Ok(()), None);
    assert_eq!(cache.lookup(&(KEY.0, "/fleetwatch"), start), Miss);
}

#[test]
fn a_yes_never_outlives_its_token() {
    for lifetime in [30, 300] {
        let (mut cache, start) = answered(Ok(()), Some(seconds(lifetime)));
        assert_eq!(
            during_outage(&mut cache, start + seconds(lifetime - 1)),
            Use(Ok(()))
        );
        assert_eq!(during_outage(&mut cache, start + seconds(lifetime)), Miss);
        assert_eq!(cache.fresh(&KEY, start + seconds(lifetime)), None);
    }
}

#[test]
fn an_expired_token_is_refused_from_the_cache() {
    let (mut cache, start) = answered(INVALID, Some(Duration::ZERO));
    assert_eq!(cache.lookup(&KEY, start + seconds(1)), Use(INVALID));
}

#[test]
fn many_other_tokens_neither_grow_the_cache_nor_evict_a_known_one() {
    for (known, flood) in [
        (Ok(()), INVALID),
        (Ok(()), FORBIDDEN),
        (Ok(()), Ok(())),
        (FORBIDDEN, INVALID),
    ] {
        let (mut cache, start) = answered(known, None);
        let now = start + 2 * ALLOWED_TTL;
        for number in 0..CAPACITY + 100 {
            let mut digest = [0; 32];
            digest[..size_of::<usize>()].copy_from_slice(&number.to_le_bytes());
            cache.insert((digest, "/metrics"), flood, None, now);
        }
        assert!(cache.0.len() <= CAPACITY);
        assert_eq!(during_outage(&mut cache, now), Use(known));
        cache.insert(KEY, INVALID, None, now);
        assert_eq!(
            cache.lookup(&KEY, now),
            Use(INVALID),
            "a full cache still takes a revocation"
        );
    }
}
