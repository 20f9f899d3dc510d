//! The only place that reads the time of day.

use crate::model::Time;

pub fn now() -> Time {
    jiff::Timestamp::now().into()
}
