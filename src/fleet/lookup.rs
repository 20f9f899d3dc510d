//! Finds objects by what a person calls them.

use super::{
    Error, FanOut, Held, Paging, ReadError,
    budget::Reservation,
    objects::{ObjectSelector, Position},
    pager::{Collected, ITEM_BYTES},
    query::token_at,
};
use crate::{
    document::{LookupDoc, LookupResult, ObjectDoc, Page},
    index::ObjectFilter,
    model::{InternedString, SpokeName},
};

/// `NAME`, `NAMESPACE/NAME`, `SPOKE/NAMESPACE/NAME`, or a cluster's id.
pub struct Reference {
    spoke: Option<SpokeName>,
    namespace: Option<InternedString>,
    name: InternedString,
}

impl From<&str> for Reference {
    fn from(text: &str) -> Self {
        // Only a spoke's name can hold a slash.
        let mut parts = text.rsplitn(3, '/');
        Self {
            name: parts.next().unwrap_or_default().into(),
            namespace: parts.next().map(InternedString::from),
            spoke: parts.next().map(SpokeName::from),
        }
    }
}

impl Reference {
    /// The filter, with this name and address in place of its own.
    fn as_name(&self, filter: &ObjectFilter) -> ObjectFilter {
        let mut filter = filter.clone();
        filter.name = Some(self.name.clone());
        filter.namespace = self.namespace.clone().or(filter.namespace);
        if let Some(spoke) = &self.spoke {
            filter.spokes = vec![spoke.clone()];
        }
        filter
    }

    /// Whether the filter asks for another name or address.
    fn contradicts(&self, filter: &ObjectFilter) -> bool {
        let is_other_name = filter.name.as_ref().is_some_and(|name| *name != self.name);
        let namespaces = filter.namespace.as_ref().zip(self.namespace.as_ref());
        let is_other_spoke = |spoke| !filter.spokes.is_empty() && !filter.spokes.contains(spoke);
        is_other_name
            || namespaces.is_some_and(|(wanted, given)| wanted != given)
            || self.spoke.as_ref().is_some_and(is_other_spoke)
    }

    /// The filter, narrowed to this id, if it can be one.
    fn as_id(&self, filter: &ObjectFilter) -> Option<ObjectFilter> {
        (self.namespace.is_none() && filter.id.is_none()).then(|| ObjectFilter {
            id: Some(self.name.clone()),
            ..filter.clone()
        })
    }
}

pub async fn answer(
    mut fan_out: FanOut,
    reference: &Reference,
    selector: &ObjectSelector,
    paging: &Paging,
) -> Result<Held<LookupDoc>, Error> {
    if reference.name.is_empty() {
        return Err(Error::Invalid("the name is empty".into()));
    }
    let limit = paging.limit()?;
    let after = &paging.position_at::<Position>(&mut fan_out.at)?;
    let fan_out = &fan_out;
    let attempt = |mut reservation: Reservation| async move {
        let mut fan_out = fan_out.clone();
        let (result, found) = look_up(
            &mut fan_out,
            reference,
            selector.clone(),
            after.clone(),
            limit,
            &mut reservation,
        )
        .await?;
        let bytes = found.items.len() * ITEM_BYTES;
        let page = Page {
            items: found.items,
            next: found.next.map(|position| token_at(fan_out.at, &position)),
            coverage: found.coverage,
        };
        reservation.hold(LookupDoc { result, page }, bytes).await
    };
    Ok(fan_out
        .reader
        .local
        .budget
        .groupings
        .run(0, attempt)
        .await?)
}

/// Among the objects that match: the one with this name, or else those with this id.
async fn look_up(
    fan_out: &mut FanOut,
    reference: &Reference,
    ObjectSelector { kind, filter }: ObjectSelector,
    after: Option<Position>,
    limit: usize,
    reservation: &mut Reservation,
) -> Result<(LookupResult, Collected<Position, ObjectDoc>), ReadError> {
    let select = |filter| ObjectSelector { kind, filter };
    let by_name = select(reference.as_name(&filter));
    // Two are enough to tell whether it is ambiguous.
    let mut named = fan_out
        .collect(by_name.clone(), None, 2, reservation)
        .await?;
    if reference.contradicts(&filter) {
        named.items.clear();
        named.next = None;
    }
    match named.items.len() {
        0 => {}
        1 => return Ok((LookupResult::Found, named)),
        _ => {
            let candidates = fan_out.collect(by_name, after, limit, reservation).await?;
            return Ok((LookupResult::Ambiguous, candidates));
        }
    }

    let mut found = named;
    let is_later_page = after.is_some();
    if let Some(by_id) = reference.as_id(&filter) {
        let mut with_id = fan_out
            .collect(select(by_id), after, limit, reservation)
            .await?;
        // It need not be an id, so "check the spelling" of the id would mislead.
        with_id.coverage.warnings.clear();
        with_id.coverage.merge(found.coverage);
        found = with_id;
    }
    let result = if is_later_page || !found.items.is_empty() {
        LookupResult::Found
    } else if found.coverage.complete {
        LookupResult::NotFound
    } else {
        LookupResult::Unknown
    };
    Ok((result, found))
}
