//! Servers that hang, refuse, forget or give up.

use std::time::{Duration, Instant};

use fleetwatch::sim::{Fault, Simulator, Target};

use super::{CLUSTERS, QUICK, names, spoke_with};
use crate::support::{Daemon, eventually, eventually_eq, objects::cluster, throughout};

#[test]
fn more_hanging_spokes_than_workers_do_not_hold_up_a_good_one() {
    let simulator = Simulator::start().unwrap();
    let hung = [0, 1, 2, 3].map(|index| {
        let spoke = spoke_with(&simulator, &format!("hung-{index}"), &["ash", "elm"]);
        spoke.set_page_size(1);
        // These pass the probe, and then hang in the middle of a list.
        spoke.inject(Target::Continue, Fault::Hang);
        spoke
    });
    let well = spoke_with(&simulator, "well", &["oak"]);
    well.inject(Target::All, Fault::Status(503));
    // A request then times out after a minute.
    let daemon = Daemon::simulated(&simulator, &["--workers", "2", "--stale-after", "10m"]);
    eventually("the hung lists are ahead in the queue", || {
        hung.iter().all(|spoke| spoke.requests().watches >= 2)
    });
    well.heal();
    daemon.await_health("well/clusters/oak", "healthy");
    // No timeout has freed a worker.
    assert_eq!(
        daemon.json("/api/v1/fleet")["spokes"]["connecting"],
        hung.len()
    );
}

#[test]
fn a_quiet_spoke_stays_live_on_under_a_request_a_second_and_is_listed_once() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "12s"]).ready();
    eventually("both kinds are watched", || spoke.requests().watches >= 2);
    let before = spoke.requests();
    let started = Instant::now();
    throughout(Duration::from_secs(13), || {
        assert_eq!(daemon.spoke("east")["state"], "live");
    });
    let after = spoke.requests();
    assert_eq!(after.lists, before.lists);
    assert!(
        after.total - before.total < started.elapsed().as_secs(),
        "{after:?}"
    );
}

#[test]
fn one_watch_that_hangs_makes_a_spoke_lost_though_it_answers_all_else() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let daemon = Daemon::simulated(&simulator, &QUICK).ready();
    spoke.inject(Target::Watch, Fault::Hang);
    daemon.await_health("east/clusters/oak", "unknown");
    spoke.heal();
    daemon.await_health("east/clusters/oak", "healthy");
}

#[test]
fn a_410_brings_a_relist_that_replaces_the_view_in_one_step() {
    let simulator = Simulator::start().unwrap();
    let faults = [
        ("stream", Fault::ErrorEvent(410)),
        ("status", Fault::Status(410)),
    ];
    let spokes = faults.map(|(name, _)| spoke_with(&simulator, name, &["a", "b", "c"]));
    let daemon = Daemon::simulated(&simulator, &[]).ready();
    for (spoke, (name, fault)) in spokes.iter().zip(faults) {
        spoke.set_page_size(1);
        let lists = spoke.requests().lists;
        spoke.inject(Target::Watch, fault);
        spoke.delete(CLUSTERS, "clusters", "a");
        spoke.put_json(CLUSTERS, cluster("clusters", "d"));
        eventually("it lists again", || spoke.requests().lists > lists);
        spoke.heal();
        eventually("the view is replaced", || {
            let seen = names(&daemon, name).concat();
            assert!(seen == "abc" || seen == "bcd", "{name} shows {seen}");
            seen == "bcd"
        });
    }
}

#[test]
fn a_restore_that_breaks_no_watch_is_noticed_all_the_same() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let backup = spoke.backup();
    spoke.put_json(CLUSTERS, cluster("clusters", "elm"));
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "2s"]).ready();
    eventually_eq(|| names(&daemon, "east"), ["elm", "oak"]);
    spoke.restore(&backup);
    eventually_eq(|| names(&daemon, "east"), ["oak"]);
}

#[test]
fn a_restore_is_looked_for_as_soon_as_a_watch_ends_early() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["oak"]);
    let backup = spoke.backup();
    spoke.put_json(CLUSTERS, cluster("clusters", "elm"));
    // The regular check is further off than the test will wait.
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "10m"]).ready();
    spoke.restore(&backup);
    spoke.end_watches();
    eventually_eq(|| names(&daemon, "east"), ["oak"]);
}

#[test]
fn an_expired_continue_token_never_leaves_half_a_view() {
    let simulator = Simulator::start().unwrap();
    let spoke = spoke_with(&simulator, "east", &["a", "b", "c"]);
    spoke.set_page_size(2);
    spoke.inject(Target::Continue, Fault::Status(410));
    let daemon = Daemon::simulated(&simulator, &QUICK);
    eventually("it has started its list again", || {
        assert_eq!(names(&daemon, "east"), [""; 0]);
        spoke.requests().lists > 3
    });
    assert_ne!(daemon.spoke("east")["state"], "live");
    spoke.heal();
    daemon.await_live("east");
    assert_eq!(names(&daemon, "east"), ["a", "b", "c"]);
}

#[test]
fn watches_that_open_and_soon_fail_lose_a_spoke_though_it_can_be_listed() {
    let simulator = Simulator::start().unwrap();
    let spokes = [500, 410].map(|code| {
        let spoke = spoke_with(&simulator, &format!("late-{code}"), &["oak"]);
        spoke.inject(Target::Watch, Fault::LateError(code));
        spoke
    });
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "20s"]);
    for spoke in &spokes {
        daemon.await_lost(spoke.name(), "watch");
    }
    let lists = spokes.each_ref().map(|spoke| spoke.requests().lists);
    throughout(Duration::from_secs(3), || {
        assert_eq!(daemon.column("/api/v1/spokes", "state"), ["lost"; 2]);
    });
    assert_eq!(spokes.each_ref().map(|spoke| spoke.requests().lists), lists);
    for spoke in &spokes {
        spoke.heal();
    }
    eventually_eq(|| daemon.json("/api/v1/fleet")["complete"].take(), true);
}

#[test]
fn a_failing_server_is_retried_calmly_logged_once_and_shown_as_lost() {
    let simulator = Simulator::start().unwrap();
    let faults = [
        ("throttled", Target::All, Fault::RetryAfter(429, 4)),
        ("failing", Target::All, Fault::Status(500)),
        ("no-watch", Target::Watch, Fault::Status(503)),
        ("errors", Target::Watch, Fault::ErrorEvent(500)),
        ("forgetful", Target::Watch, Fault::ErrorEvent(410)),
        ("hasty", Target::Watch, Fault::Empty),
    ];
    let spokes = faults.map(|(name, ..)| spoke_with(&simulator, name, &["oak"]));
    let bystander = spoke_with(&simulator, "bystander", &["oak"]);
    let daemon = Daemon::simulated(&simulator, &["--stale-after", "9s"]).ready();
    eventually_eq(|| daemon.json("/api/v1/fleet")["spokes"]["live"].take(), 7);
    let before = spokes.each_ref().map(|s| s.requests().total);
    let lists = bystander.requests().lists;
    let started = Instant::now();
    let logged = daemon.logs().len();
    for (spoke, (_, target, fault)) in spokes.iter().zip(faults) {
        spoke.inject(target, fault);
    }
    throughout(Duration::from_secs(7), || {
        assert_eq!(daemon.get("/healthz").status, 200);
    });

    let logs = daemon.logs().split_off(logged);
    for (spoke, before) in spokes.iter().zip(before) {
        let name = spoke.name();
        let requests = spoke.requests().total - before;
        let seconds = started.elapsed().as_secs();
        let allowed = if name == "throttled" {
            2 * (1 + seconds / 4)
        } else {
            5 * seconds
        };
        assert!(
            requests <= allowed,
            "{name} got {requests} requests in {seconds} s"
        );
        assert!(
            logs.lines().filter(|line| line.contains(name)).count() <= 4,
            "{name}: {logs}"
        );
    }
    for spoke in &spokes {
        daemon.await_lost(spoke.name(), "watch");
    }
    assert_eq!(bystander.requests().lists, lists);
    for spoke in &spokes {
        spoke.heal();
    }
    eventually_eq(
        || daemon.json("/api/v1/fleet")["hostedClusters"]["healthy"].take(),
        7,
    );
}
