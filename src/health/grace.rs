//! Grace periods: for how long a condition that reads the same in a change and in a fault counts as a change.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use crate::model::Time;

const DEFAULT: &str = "default";

/// One period, or one for each platform beside a `default`. Without one, a change never turns into a fault.
#[derive(Clone, Debug, Default)]
pub struct GracePeriod(BTreeMap<String, Duration>);

impl GracePeriod {
    pub fn on(&self, platform: &str) -> Option<Duration> {
        self.0
            .get(platform)
            .or_else(|| self.0.get(DEFAULT))
            .copied()
    }

    /// When the period that began at `start` ends.
    pub fn end(&self, platform: &str, start: Option<Time>) -> Option<Time> {
        Some(start? + self.on(platform)?)
    }
}

impl<'de> Deserialize<'de> for GracePeriod {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let periods = match Value::deserialize(deserializer)? {
            Value::Null => Vec::new(),
            Value::Object(periods) if !periods.contains_key(DEFAULT) => {
                return Err(D::Error::custom(
                    "give a `default` beside the platforms, as in {default: 20m, Agent: 1h}",
                ));
            }
            Value::Object(periods) => periods.into_iter().collect(),
            period => vec![(DEFAULT.to_owned(), period)],
        };
        let parse = |(platform, period): (String, Value)| {
            let duration = period
                .as_str()
                .and_then(|text| humantime::parse_duration(text).ok());
            let duration =
                duration.ok_or_else(|| format!("expected a duration such as 20m, not {period}"));
            Ok((platform, duration.map_err(D::Error::custom)?))
        };
        periods
            .into_iter()
            .map(parse)
            .collect::<Result<_, _>>()
            .map(Self)
    }
}
