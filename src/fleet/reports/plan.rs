//! A question for a report, and what it comes to once it is checked.

use serde::{Deserialize, Serialize};

use super::{
    ReportRange,
    order::{RowKey, RowOrder, SortKey},
    range,
    topics::Accumulator,
};
use crate::{
    document::report,
    fleet::{
        Error, Paging, Scope,
        query::{check_keys, check_recorded, foreign_token},
    },
    index::{ObjectFilter, StuckAfter},
    model::{AttributeKey, Interval, Kind, Time},
    report::Topic,
};

const DEFAULT_OBJECTIVE: f64 = 0.9995;

#[derive(Clone, Debug)]
pub struct ReportRequest {
    pub scope: Scope,
    /// Only operations can be of pools.
    pub kind: Kind,
    pub range: ReportRange,
    pub filter: ObjectFilter,
    pub by: Vec<AttributeKey>,
    /// A field or a key, with an optional direction.
    pub sort_by: Option<String>,
    pub top: Option<usize>,
    /// For availability, as a ratio.
    pub objective: Option<f64>,
    /// For availability, whose plain list has no totals otherwise.
    pub with_totals: bool,
    /// `None` asks for all rows at once.
    pub paging: Option<Paging>,
}

/// Where a page begins. It holds the range, so that every page is of the same one.
#[derive(Serialize, Deserialize)]
pub struct Position {
    /// See [`Plan::list`].
    pub list: String,
    pub range: Interval,
    pub is_current: bool,
    pub after: (Option<SortKey>, RowKey),
}

/// All that a report's rows depend on. Its JSON is the key of the computed report.
#[derive(Clone, Serialize)]
pub struct Plan {
    /// Names the rows and their order, within which alone a [`Position`] has a meaning.
    pub list: String,
    pub scope: Scope,
    pub kind: Kind,
    pub range: Interval,
    /// The range reached up to the present.
    pub is_current: bool,
    pub filter: ObjectFilter,
    pub by: Vec<AttributeKey>,
    /// The keys of `by`, and then the fields.
    pub columns: Vec<String>,
    pub order: Option<RowOrder>,
    pub top: Option<usize>,
    pub objective: f64,
    /// Set for a plain list of clusters, which is read only as far as its page of this many goes.
    pub stop_after: Option<usize>,
    #[serde(skip)]
    pub stuck_after: StuckAfter,
}

/// The rows of a report that one request gets.
pub struct Window {
    pub after: Option<(Option<SortKey>, RowKey)>,
    pub limit: usize,
}

impl ReportRequest {
    pub(in crate::fleet) fn plan<A: Accumulator>(
        self,
        now: Time,
        stuck_after: StuckAfter,
    ) -> Result<(Plan, Window), Error> {
        self.check(A::TOPIC)?;
        let columns = report::columns(A::TOPIC, self.by.iter().map(ToString::to_string).collect());
        let worst = self.top.map(|_| A::worst(!self.by.is_empty()));
        let order = self.sort_by.as_deref().or(worst);
        let list = format!(
            "{} {} {} {}",
            A::TOPIC,
            self.kind,
            columns[..self.by.len()].join(","),
            order.unwrap_or_default()
        );
        let order = order
            .map(|text| RowOrder::parse(text, &columns))
            .transpose()
            .map_err(|error| Error::Invalid(format!("sortBy: {error}")))?;

        let page_size = self.paging.as_ref().map(Paging::limit).transpose()?;
        let asked = self.range.resolve(now)?;
        let (range, is_current, after) =
            match self.paging.unwrap_or_default().position::<Position>()? {
                Some(position) if position.list != list => return Err(foreign_token()),
                Some(position) => (
                    range::check(position.range, now)?,
                    position.is_current,
                    Some(position.after),
                ),
                None => (asked, asked.1 == now, None),
            };
        let is_plain_list = A::TOPIC == Topic::Availability
            && self.by.is_empty()
            && order.is_none()
            && !self.with_totals;
        let plan = Plan {
            list,
            scope: self.scope,
            kind: self.kind,
            range,
            is_current,
            filter: self.filter,
            by: self.by,
            columns,
            order,
            top: self.top,
            objective: self.objective.unwrap_or(DEFAULT_OBJECTIVE),
            stop_after: page_size.filter(|_| is_plain_list),
            stuck_after,
        };
        let limit = page_size.unwrap_or(usize::MAX);
        Ok((plan, Window { after, limit }))
    }

    fn check(&self, topic: Topic) -> Result<(), Error> {
        if self.kind == Kind::NodePool && topic != Topic::Operations {
            return Err(Error::Invalid(format!("only HostedClusters have {topic}")));
        }
        check_keys(self.kind, &self.filter, &self.by)?;
        check_recorded(&self.filter, &self.by, false)?;
        if self.top == Some(0) {
            return Err(Error::Invalid("top must be at least 1".into()));
        }
        if self
            .objective
            .is_some_and(|ratio| !(ratio > 0.0 && ratio < 1.0))
        {
            return Err(Error::Invalid(
                "objective must be a percentage below 100, such as 99.95".into(),
            ));
        }
        Ok(())
    }
}
