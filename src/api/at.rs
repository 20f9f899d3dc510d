//! `at`: reads of the fleet as it was at an earlier moment.

use serde::Deserialize;
use utoipa::IntoParams;

use super::{
    App, Problem, filter,
    params::{ScopeParam, parse_time},
};
use crate::{clock, fleet::FanOut, index::ObjectFilter, model::AttributeKey};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AtParams {
    /// Health, causes and attributes as they were then: RFC 3339, a date (UTC), or an age such as `1h`.
    pub at: Option<String>,
    /// `shard` answers from this shard alone.
    pub scope: Option<ScopeParam>,
}

impl AtParams {
    pub fn fan_out(
        self,
        app: &App,
        filter: &ObjectFilter,
        by: &[AttributeKey],
    ) -> Result<FanOut, Problem> {
        let mut fan_out = app.fan_out(self.scope);
        let now = clock::now();
        if let Some(at) = self
            .at
            .map(|text| parse_time("at", &text, now))
            .transpose()?
        {
            if at > now {
                return Err(Problem::bad_request(format!(
                    "at is in the future: it is {now} now"
                )));
            }
            filter::check_recorded(filter, by, true)?;
            fan_out.at = Some(at);
        }
        Ok(fan_out)
    }
}
