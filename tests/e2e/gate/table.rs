//! What the gate must say of each release in [`fleet`](super::fleet), while it sees all of it.

use super::question::Row;

#[rustfmt::skip]
pub const ROWS: &[Row] = &[
    // Its clusters on `south` are down with the rest of that spoke.
    Row("--target-version=4.19.17", "wait", &["4 clusters not judged, for being in incident", "(spoke=south): south/south/touched-0"]),

    Row("--target-version=4.19.10", "go", &["3 of 3 clusters ran 4.19.10 for 30m or more"]),
    Row("--target-version=4.19.10 --min-clusters=3", "go", &["3 of 3"]),
    Row("--target-version=4.19.10 --min-clusters=4", "wait", &["only 3 clusters targeted, and the minimum is 4"]),
    // Its cluster was degraded before the upgrade.
    Row("--target-version=4.19.11 --max-failed=0", "go", &["1 of 1 cluster ran"]),
    Row("--target-version=4.19.12", "wait", &["1 cluster still in progress: west/west/slow"]),
    // It completed 10 minutes before any shard started.
    Row("--target-version=4.19.13", "wait", &["1 cluster soaking", "coast/coast/fresh"]),
    Row("--target-version=4.19.13 --soak=9m", "go", &["1 of 1 cluster ran 4.19.13 for 9m"]),

    Row("--target-version=4.19.14 --max-failed=1", "stop", &["east/east/limping is degraded", "west/west/down is unavailable"]),
    Row("--target-version=4.19.14 --max-failed=2", "go", &["2 of 5 clusters", "within the limit of 2"]),
    Row("--target-version=4.19.14 --max-failed=39.9%", "stop", &["over the limit of 39.9%, which allows 1"]),
    Row("--target-version=4.19.14 --max-failed=40%", "go", &["within the limit of 40%, which allows 2"]),
    Row("--target-version=4.19.15", "stop", &["coast/coast/picky refused the release: ValidReleaseImage InvalidImage"]),
    Row("--target-version=4.19.16", "stop", &["east/east/hung is stuck"]),
    Row("--target-version=4.19.18", "stop", &["8 of 16 clusters", "failures share", "proxy=true", "targetVersion=4.19.18"]),

    Row("--target-version=4.19.99", "unknown", &["no cluster within the filters targets 4.19.99"]),
    Row("--target-version=4.19.10 --spoke=east --spoke=wset", "unknown", &["there is no spoke \"wset\""]),

    Row("--target-version=4.19.19", "go", &["1 of 1", "rolled back from 4.19.19, and not counted: west/west/returned"]),
    Row("--target-version=4.19.19 --count-rollbacks", "stop", &["1 of 2", "counted as failed: west/west/returned"]),
    Row("--target-version=4.19.20", "stop", &["1 of 2 clusters going to 4.19.20", "west/west/pinned refused"]),

    Row("--target-version=4.19.10 --kind=np", "wait", &["1 node pool still in progress: west/west/workers"]),
    Row("--target-version=4.19.10 --kind=np --spoke=east", "go", &["1 of 1 node pool ran"]),

    // Both operators started an hour before any shard did. The fault on `canary` is older than that.
    Row("--operator-version=0a1b2c3", "go", &["1 of 1 cluster ran HyperShift operator 0a1b2c3"]),
    Row("--operator-version=0a1b2c3 --soak=2h", "wait", &["1 cluster soaking"]),
    Row("--operator-version=4d5e6f7 --hostedcluster=down", "stop", &["under HyperShift operator 4d5e6f7", "west/west/down is unavailable"]),
];
