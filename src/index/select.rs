//! Applies a filter to one spoke: first by its columns, and then by the entries that are left.

use memchr::memmem::Finder;

use super::{Entry, ObjectFilter, View, ViewContext, columns::ColumnKey, search::TextSearch};
use crate::model::{Attribute, AttributeKey, InternedString, Key, Kind, Requirement, SelectorTerm};

impl ObjectFilter {
    /// The objects of one spoke that match, in order, from after a key.
    pub fn select<'a>(
        &'a self,
        context: ViewContext<'a>,
        kind: Kind,
        after: Option<&'a Key>,
    ) -> impl Iterator<Item = &'a Entry> {
        let candidates = context
            .spoke
            .view
            .iter()
            .flat_map(move |view| entries_at(view, kind, self.candidates(context, view, kind)));
        let mut matches = self.entry_test(context);
        let later =
            candidates.skip_while(move |(_, key, _)| after.is_some_and(|after| *key <= after));
        later
            .filter(move |(_, key, entry)| matches(key, entry))
            .map(|(.., entry)| entry)
    }

    /// The positions of the objects that match. It reads no entry unless the filter needs that.
    pub(super) fn rows<'a>(
        &'a self,
        context: ViewContext<'a>,
        view: &'a View,
        kind: Kind,
    ) -> Vec<usize> {
        let candidates = self.candidates(context, view, kind);
        let Self {
            name,
            id,
            cluster,
            reason,
            fault,
            stuck,
            silenced,
            incident,
            part,
            text,
            ..
        } = self;
        let texts = [name, id, cluster, reason, incident]
            .iter()
            .any(|it| it.is_some())
            || part.is_some()
            || text.is_some();
        if !texts
            && self.pod_requirements().next().is_none()
            && [fault, stuck, silenced].iter().all(|it| it.is_none())
        {
            return candidates;
        }
        let mut matches = self.entry_test(context);
        entries_at(view, kind, candidates)
            .filter(|(_, key, entry)| matches(key, entry))
            .map(|(row, ..)| row)
            .collect()
    }

    /// The positions of the objects that pass the parts of the filter that columns can answer.
    fn candidates<'a>(&self, context: ViewContext<'a>, view: &'a View, kind: Kind) -> Vec<usize> {
        let has_health = |&health| {
            context
                .spoke
                .counts(kind)
                .is_some_and(|counts| counts[health] > 0)
        };
        let mut parts = self
            .part
            .as_deref()
            .into_iter()
            .chain(self.id.as_deref())
            .chain(self.name.as_deref());
        let is_possible = self.includes_spoke(&context.spoke.name, context.spoke_labels)
            && (self.health.is_empty() || self.health.iter().any(has_health))
            && (self.incident.is_none() || !view.failing.is_empty())
            && parts.all(|part| view.search_text(kind).contains(part));
        let mut rows: Vec<_> = (0..if is_possible {
            view.entries[kind].len()
        } else {
            0
        })
            .collect();
        let mut retain = |key: ColumnKey, test: &dyn Fn(Option<&str>) -> bool| {
            if !rows.is_empty() {
                context.column(view, kind, key).retain(&mut rows, test);
            }
        };
        let fixed = |attribute: Attribute| ColumnKey::Attribute(attribute.into());
        if !self.health.is_empty() {
            retain(fixed(Attribute::Health), &|value| {
                self.health
                    .iter()
                    .any(|health| value == Some(health.as_str()))
            });
        }
        for requirement in self.requirements.iter().filter(|it| !it.key.is_from_pods()) {
            retain(ColumnKey::Attribute(requirement.key.clone()), &|value| {
                requirement.matches(value.unwrap_or_default())
            });
        }
        for SelectorTerm { key, test } in &self.selector.0 {
            retain(
                ColumnKey::Attribute(AttributeKey::Label(key.clone())),
                &|value| test.passes(value),
            );
        }
        if let Some(version) = &self.version {
            retain(fixed(Attribute::Version), &|value| {
                *version == value.unwrap_or_default()
            });
        }
        let exact = [
            (Attribute::Namespace, &self.namespace),
            (Attribute::Cause, &self.cause),
        ];
        let exact = exact
            .into_iter()
            .filter_map(|(attribute, wanted)| Some((fixed(attribute), wanted.as_ref()?)));
        for (key, wanted) in exact.chain(
            self.condition
                .iter()
                .map(|(type_, status)| (ColumnKey::Condition(type_.clone()), status)),
        ) {
            retain(key, &|value| value == Some(wanted));
        }
        rows
    }

    fn pod_requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.requirements
            .iter()
            .filter(|requirement| requirement.key.is_from_pods())
    }

    /// The other parts of the filter.
    fn entry_test<'a>(
        &'a self,
        context: ViewContext<'a>,
    ) -> impl FnMut(&Key, &'a Entry) -> bool + 'a {
        let part = self.part.as_deref().map(Finder::new);
        let mut search = self.text.as_deref().map(TextSearch::new);
        move |key, entry| {
            let is = |wanted: &Option<InternedString>, actual: &InternedString| {
                wanted.as_ref().is_none_or(|wanted| wanted == actual)
            };
            let current = context.current(entry);
            let has_reason = |reason: &InternedString| {
                Some(
                    current?
                        .verdict
                        .cause
                        .as_ref()?
                        .short_reason
                        .eq_ignore_ascii_case(reason),
                )
            };
            let named = |part: &Finder| {
                [&key.name, &entry.id]
                    .iter()
                    .any(|text| part.find(text.as_bytes()).is_some())
            };
            is(&self.name, &key.name)
                && is(&self.id, &entry.id)
                && self
                    .reason
                    .as_ref()
                    .is_none_or(|reason| has_reason(reason) == Some(true))
                && self
                    .fault
                    .is_none_or(|fault| fault == current.and_then(Entry::fault).is_some())
                && self
                    .stuck
                    .is_none_or(|stuck| stuck == context.stuck(entry).is_some())
                && self
                    .silenced
                    .is_none_or(|silenced| silenced == entry.silenced)
                && (self.cluster.is_none()
                    || is(
                        &self.cluster,
                        entry.object.pool().map_or(&key.name, |pool| &pool.cluster),
                    ))
                && (self.incident.is_none() || context.incident(entry) == self.incident.as_ref())
                && self.pod_requirements().all(|it| {
                    context
                        .values(entry, &it.key)
                        .any(|value| it.matches(value) != it.is_negated)
                        != it.is_negated
                })
                && part.as_ref().is_none_or(named)
                && search
                    .as_mut()
                    .is_none_or(|search| search.matches(context, entry))
        }
    }
}

/// The objects at these positions, which are in rising order.
fn entries_at(
    view: &View,
    kind: Kind,
    rows: Vec<usize>,
) -> impl Iterator<Item = (usize, &Key, &Entry)> {
    let mut entries = None;
    let mut next_row = 0;
    rows.into_iter().filter_map(move |row| {
        let skipped = row - std::mem::replace(&mut next_row, row + 1);
        let (key, entry) = entries
            .get_or_insert_with(|| view.entries[kind].iter())
            .nth(skipped)?;
        Some((row, key, &**entry))
    })
}
