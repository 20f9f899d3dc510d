//! Reads the clocks. Pure modules are passed the time instead.

use crate::model::{Moment, Time};

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}

/// The monotonic half is tokio's, so that tests can pause it.
pub fn moment() -> Moment {
    Moment {
        time: now(),
        instant: tokio::time::Instant::now().into_std(),
    }
}

/// Never ends without a deadline.
pub async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
