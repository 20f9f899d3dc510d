//! Large reads, alone and in crowds, on one shard that holds the region and 400 days of its history.

use std::{
    io::{self, Read},
    thread::{self, sleep},
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{SPOKES, request, simulator, start};
use crate::{
    reports::{directory, past::Past},
    row,
    support::{Daemon, Scratch},
    usage::Usage,
};

const CLUSTERS_PER_SPOKE: usize = 80;
/// The chart's limit for this region.
const LIMIT_MEBIBYTES: f64 = 480.0;
const EIGHT_KEYS: &str =
    "spoke,namespace,subscription,region,version,channel,size,label:api.openshift.com/id";

pub fn measure() {
    let past = Past::generate(
        SPOKES * CLUSTERS_PER_SPOKE,
        Timestamp::now().as_millisecond(),
    );
    let state = Scratch::new();
    directory::write(&state.join("history.db"), &past);
    let simulator = simulator(CLUSTERS_PER_SPOKE);
    // A new process each time, so that memory that an earlier row freed hides nothing.
    let daemon = || {
        let daemon = start(&simulator, &["--state-dir", &state.join("")]);
        await_idle(&daemon);
        daemon
    };
    let moment = |number: usize| {
        let millis = past.observed[past.observed.len() / 2].start + 60_000 * (1 + number as i64);
        Timestamp::from_millisecond(millis).unwrap()
    };

    let outages = "outages?since=390d";
    let rollouts = format!("rollouts?by={EIGHT_KEYS}");
    crowd(
        &daemon(),
        "One `outages?since=390d&top=10`",
        &[format!("{outages}&top=10")],
    );
    crowd(
        &daemon(),
        "All those outages as CSV",
        &[format!("{outages}&format=csv")],
    );
    crowd(
        &daemon(),
        "Eight `outages?since=390d` at once",
        &vec![outages.to_owned(); 8],
    );
    crowd(
        &daemon(),
        "128 `rollouts` by eight keys at once",
        &vec![rollouts.clone(); 128],
    );
    let moments = (0..16).map(|number| format!("fleet?at={}", moment(number)));
    let mut everything: Vec<_> = moments.collect();
    crowd(
        &daemon(),
        "16 `fleet?at=` of different moments at once",
        &everything,
    );
    everything.extend(vec![outages.to_owned(); 8]);
    everything.extend(vec![rollouts; 128]);
    crowd(&daemon(), "The last three crowds together", &everything);

    let daemon = daemon();
    following_page(&daemon);
    abandoned(&daemon, moment);
    two_readers(&daemon, [200, 201, 202].map(moment));
}

fn await_idle(daemon: &Daemon) {
    let usage = Usage(daemon.pid());
    loop {
        let before = usage.cpu();
        sleep(Duration::from_secs(1));
        if usage.cpu() - before < Duration::from_millis(100) {
            return;
        }
    }
}

/// Reads a whole reply, however long it takes, and returns its status.
fn status(daemon: &Daemon, route: &str) -> u16 {
    let mut reply = request(daemon.address, &format!("/api/v1/{route}"), "identity");
    let mut start = [0; "HTTP/1.1 200".len()];
    reply.read_exact(&mut start).unwrap();
    io::copy(&mut reply, &mut io::sink()).unwrap();
    str::from_utf8(&start[9..]).unwrap().parse().unwrap()
}

fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let began = Instant::now();
    (work(), began.elapsed())
}

fn crowd(daemon: &Daemon, what: &str, routes: &[String]) {
    let usage = Usage(daemon.pid());
    let mebibytes = |megabytes: f64| megabytes * 1e6 / f64::from(1 << 20);
    usage.reset_peak();
    let before = mebibytes(usage.memory());
    let mut slowest = Duration::ZERO;
    let (statuses, time) = timed(|| {
        thread::scope(|scope| {
            let readers: Vec<_> = routes
                .iter()
                .map(|route| scope.spawn(|| status(daemon, route)))
                .collect();
            while !readers.iter().all(|reader| reader.is_finished()) {
                let (_, time) = timed(|| daemon.get("/api/v1/hostedclusters?limit=10").ok());
                slowest = slowest.max(time);
                sleep(Duration::from_millis(100));
            }
            let statuses = readers.into_iter().map(|reader| reader.join().unwrap());
            statuses.collect::<Vec<_>>()
        })
    });
    assert!(
        statuses.iter().all(|status| [200, 503].contains(status)),
        "{statuses:?}"
    );
    let answered = statuses.iter().filter(|&&status| status == 200).count();
    let peak = mebibytes(usage.peak());
    let result = format!(
        "Peak {peak:.0} MiB, from {before:.0}; {answered} answered in {:.1} s; a list meanwhile took {} ms at worst",
        time.as_secs_f64(),
        slowest.as_millis()
    );
    row(
        what,
        result,
        None,
        "480 MiB",
        answered > 0 && peak < LIMIT_MEBIBYTES,
    );
}

fn following_page(daemon: &Daemon) {
    let path = "/api/v1/outages?since=390d";
    let (page, first) = timed(|| daemon.json(path));
    let token = page["continue"].as_str().unwrap();
    let (_, second) = timed(|| daemon.json(&format!("{path}&continue={token}")));
    row(
        &format!(
            "The first and the second page of {} outages",
            page["totals"]["outages"]
        ),
        format!("{:.1} s and {} ms", first.as_secs_f64(), second.as_millis()),
        None,
        "a tenth of the first",
        second < first / 10,
    );
}

fn abandoned(daemon: &Daemon, moment: impl Fn(usize) -> Timestamp) {
    let path = |number| format!("/api/v1/fleet?at={}", moment(number));
    let (_, alone) = timed(|| daemon.json(&path(100)));
    for number in 0..100 {
        let reader = request(daemon.address, &path(number), "identity");
        sleep(Duration::from_millis(20));
        drop(reader);
    }
    let (_, after) = timed(|| daemon.json(&path(101)));
    row(
        "`fleet?at=` alone, and after 100 abandoned ones",
        format!(
            "{:.1} and {:.1} s",
            alone.as_secs_f64(),
            after.as_secs_f64()
        ),
        None,
        "twice as long",
        after < alone * 2,
    );
}

fn two_readers(daemon: &Daemon, [shared, first, second]: [Timestamp; 3]) {
    let usage = Usage(daemon.pid());
    let cpu = |moments: [Timestamp; 2]| {
        await_idle(daemon);
        let before = usage.cpu();
        thread::scope(|scope| {
            for at in moments {
                let route = format!("hostedclusters?limit=10000&at={at}");
                scope.spawn(move || assert_eq!(status(daemon, &route), 200));
            }
        });
        (usage.cpu() - before).as_secs_f64()
    };
    let same = cpu([shared, shared]);
    let different = cpu([first, second]);
    row(
        "CPU for two readers of 10,000 clusters at the same moment, and at different ones",
        format!("{same:.1} and {different:.1} s"),
        None,
        "2.5 times as much",
        different < same * 2.5,
    );
}
