//! Polling, so that no test depends on how fast the machine is.

use std::{
    fmt::Debug,
    thread::sleep,
    time::{Duration, Instant},
};

/// Long enough for a loaded machine. Only a failing test waits it out.
pub const WAIT_LIMIT: Duration = Duration::from_secs(90);
const INTERVAL: Duration = Duration::from_millis(50);

pub(super) fn poll<T, E>(mut attempt: impl FnMut() -> Result<T, E>) -> Result<T, E> {
    let deadline = Instant::now() + WAIT_LIMIT;
    loop {
        match attempt() {
            Err(_) if Instant::now() < deadline => sleep(INTERVAL),
            outcome => return outcome,
        }
    }
}

/// Waits until `attempt` gives a value.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    match poll(|| attempt().ok_or(())) {
        Ok(value) => value,
        Err(()) => panic!("gave up waiting until {what}"),
    }
}

/// Waits until `holds` is true.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `actual` gives `expected`, and shows its last value if it never does.
#[track_caller]
pub fn eventually_eq<A: PartialEq<E> + Debug, E: Debug>(
    mut actual: impl FnMut() -> A,
    expected: E,
) {
    let outcome = poll(|| match actual() {
        value if value == expected => Ok(()),
        value => Err(value),
    });
    if let Err(last) = outcome {
        panic!("gave up waiting\n  for: {expected:?}\n last: {last:?}");
    }
}

/// Runs `check` again and again for a while, to show that something does not happen.
pub fn throughout(span: Duration, mut check: impl FnMut()) {
    let end = Instant::now() + span;
    while Instant::now() < end {
        check();
        sleep(INTERVAL);
    }
    check();
}
