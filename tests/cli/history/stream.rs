use super::*;
use crate::support::eventually_eq;

#[test]
fn a_stream_starts_now_resumes_by_id_and_ends_with_the_daemon() {
    let (simulator, spoke) = east();
    let mut daemon = Daemon::simulated(&simulator, &[]).ready();
    put(&spoke, broken("oak"));
    daemon.await_health(OAK, "unavailable");
    let mut live = Stream::open(&daemon, "change=health", None);
    put(&spoke, healthy("oak"));
    put(&spoke, broken("oak"));
    let events: Vec<_> = live.by_ref().take(2).collect();
    assert_eq!(events, daemon.items("/api/v1/events?change=health")[1..]);

    assert_eq!(
        Stream::open(&daemon, "change=health", Some(&events[0]["id"]))
            .next()
            .unwrap(),
        events[1]
    );
    let bounded = format!("since=1h&until={}", events[1]["time"].as_str().unwrap());
    assert_eq!(
        Stream::open(&daemon, &bounded, None).collect::<Vec<_>>(),
        daemon.items("/api/v1/events")
    );

    daemon.signal("TERM");
    assert_eq!(live.next(), None);
    assert!(daemon.wait().success());

    // Its history was only in memory.
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let resumed = Stream::open(&daemon, "", Some(&events[1]["id"]));
    assert_eq!(
        resumed
            .take(2)
            .map(|event| line(&event))
            .collect::<Vec<_>>(),
        ["gap", "spoke connecting live"]
    );
}

#[test]
fn a_stream_about_one_object_is_told_when_its_spoke_was_not_watched() {
    let (simulator, spoke) = east();
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    let mut stream = Stream::open(&daemon, "name=oak", None);
    // The spoke goes back to before its pool was deleted, so it must be listed again.
    let backup = spoke.backup();
    spoke.delete(Resource::NODE_POOLS, "clusters", "oak-a");
    eventually_eq(|| daemon.items("/api/v1/nodepools").len(), 0);
    spoke.restore(&backup);
    spoke.disconnect();
    let gap = stream.next().unwrap();
    assert_eq!([&gap["change"], &gap["spoke"]], ["gap", "east"]);
}

#[test]
fn nothing_piles_up_for_a_stalled_reader_and_it_is_told_of_its_gap() {
    const EVENTS: usize = 800;
    let (simulator, spoke) = east();
    let daemon = Daemon::simulated(&simulator, &["--state-size", "2Mi"]).ready();
    let mut stalled = Stream::open(&daemon, "change=condition", None);
    let mut attentive = Stream::open(&daemon, "change=condition", None);
    // 24 MB in all: far more than the history and the socket hold.
    for round in 0..EVENTS / 40 {
        let reasons: Vec<_> = (0..40)
            .map(|number| format!("R{}", round * 40 + number))
            .collect();
        for reason in &reasons {
            put(&spoke, saying(reason, 30_000));
        }
        assert_eq!(
            attentive
                .by_ref()
                .take(40)
                .map(|mut event| event["reason"].take())
                .collect::<Vec<_>>(),
            reasons
        );
    }
    let last = format!("R{}", EVENTS - 1);
    eventually_eq(
        || daemon.column("/api/v1/events?order=newest&limit=1", "reason"),
        [&*last],
    );

    let read: Vec<_> = stalled
        .by_ref()
        .take_while(|event| event["reason"] != last)
        .collect();
    assert!(
        read.len() < EVENTS / 2,
        "{} events were kept for it",
        read.len()
    );
    let gap = read
        .iter()
        .position(|event| event["change"] == "gap")
        .expect("it is told");
    assert!(
        read[..gap]
            .iter()
            .enumerate()
            .all(|(number, event)| event["reason"] == format!("R{number}"))
    );
    assert!(
        read[gap]["from"].is_string() && read[gap]["to"].is_string(),
        "{}",
        read[gap]
    );
}
