//! Applies a filter to one spoke's objects: first by its columns, and then to the entries that are left.

use super::{Candidate, ObjectFilter, Term, text};
use crate::{
    index::{Entry, Snapshot, View, ViewContext},
    model::{AttributeKey, InternedString, Key, Kind, SpokeName},
};

impl ObjectFilter {
    /// The objects of all spokes that match, in order, from after a position.
    pub fn select_all<'a>(
        &'a self,
        snapshot: &'a Snapshot,
        kind: Kind,
        after: Option<&'a (SpokeName, Key)>,
    ) -> impl Iterator<Item = (ViewContext<'a>, &'a Entry)> {
        let spokes = snapshot.spokes.iter();
        spokes
            .filter(move |spoke| after.is_none_or(|(name, _)| spoke.name >= *name))
            .flat_map(move |spoke| {
                let context = ViewContext::new(snapshot, spoke);
                let after = after
                    .filter(|(name, _)| *name == spoke.name)
                    .map(|(_, key)| key);
                self.select(context, kind, after)
                    .map(move |entry| (context, entry))
            })
    }

    /// The objects of one spoke that match, in order, from after a key.
    pub fn select<'a>(
        &'a self,
        context: ViewContext<'a>,
        kind: Kind,
        after: Option<&'a Key>,
    ) -> impl Iterator<Item = &'a Entry> {
        context.spoke.view.iter().flat_map(move |view| {
            let Shortlist { rows, untested } = self.shortlist(context, view, kind);
            entries_at(view, kind, rows)
                .skip_while(move |(_, key, _)| after.is_some_and(|after| *key <= after))
                .filter(move |&(_, key, entry)| {
                    LiveObject::new(&context, key, entry).meets(&untested)
                })
                .map(|(.., entry)| entry)
        })
    }

    /// The positions of the objects that match. It reads no entry unless the filter needs that.
    pub(in crate::index) fn rows<'a>(
        &'a self,
        context: ViewContext<'a>,
        view: &'a View,
        kind: Kind,
    ) -> Vec<usize> {
        let Shortlist { rows, untested } = self.shortlist(context, view, kind);
        if untested.is_empty() {
            return rows;
        }
        entries_at(view, kind, rows)
            .filter(|&(_, key, entry)| LiveObject::new(&context, key, entry).meets(&untested))
            .map(|(row, ..)| row)
            .collect()
    }

    fn shortlist<'a>(
        &'a self,
        context: ViewContext<'a>,
        view: &'a View,
        kind: Kind,
    ) -> Shortlist<'a> {
        let mut shortlist = Shortlist::default();
        if !self.includes_spoke(&context.spoke.name, context.spoke_labels)
            || self
                .terms()
                .any(|term| rules_out(term, context, view, kind))
        {
            return shortlist;
        }
        shortlist.rows.extend(0..view.entries[kind].len());
        for term in self.terms() {
            match term.column() {
                _ if shortlist.rows.is_empty() => break,
                Some(key) => context
                    .column(view, kind, key)
                    .retain(&mut shortlist.rows, |value| term.accepts(value)),
                None => shortlist.untested.push(term),
            }
        }
        shortlist
    }
}

/// What is left after the terms that columns can answer.
#[derive(Default)]
struct Shortlist<'a> {
    /// The positions of the objects that meet those terms.
    rows: Vec<usize>,
    /// The other terms.
    untested: Vec<Term<'a>>,
}

/// Whether a spoke's summaries show that none of its objects meets the term.
fn rules_out(term: Term, context: ViewContext, view: &View, kind: Kind) -> bool {
    match term {
        Term::Health(healths) => context
            .spoke
            .counts(kind)
            .is_none_or(|counts| healths.iter().all(|&health| counts[health] == 0)),
        Term::Incident(_) => view.failing.is_empty(),
        Term::Name(text) | Term::Id(text) => !view.search_text(kind).contains(text.as_str()),
        Term::Part(text) => !view.search_text(kind).contains(text),
        _ => false,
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

struct LiveObject<'a> {
    context: &'a ViewContext<'a>,
    /// The map's copy, which costs no cache miss.
    key: &'a Key,
    entry: &'a Entry,
}

impl<'a> LiveObject<'a> {
    fn new(context: &'a ViewContext<'a>, key: &'a Key, entry: &'a Entry) -> Self {
        Self {
            context,
            key,
            entry,
        }
    }

    fn meets(&self, terms: &[Term]) -> bool {
        terms.iter().all(|term| term.matches(self))
    }
}

impl Candidate for LiveObject<'_> {
    fn name(&self) -> &InternedString {
        &self.key.name
    }

    fn id(&self) -> &InternedString {
        &self.entry.id
    }

    fn cluster(&self) -> &InternedString {
        let pool = self.entry.object.pool();
        pool.map_or(&self.key.name, |pool| &pool.cluster)
    }

    fn value(&self, key: &AttributeKey) -> Option<&str> {
        self.context.lookup(self.entry, key)
    }

    fn reason(&self) -> Option<&InternedString> {
        let verdict = &self.context.current(self.entry)?.verdict;
        Some(&verdict.cause.as_ref()?.short_reason)
    }

    fn incident(&self) -> Option<&InternedString> {
        self.context.incident(self.entry)
    }

    fn has_fault(&self) -> bool {
        let current = self.context.current(self.entry);
        current.and_then(Entry::fault).is_some()
    }

    fn is_silenced(&self) -> bool {
        self.entry.silenced
    }

    fn values(&self, key: &AttributeKey) -> impl Iterator<Item = &str> {
        self.context.values(self.entry, key)
    }

    fn condition_status(&self, type_: &str) -> Option<&str> {
        self.context.condition_status(self.entry, type_)
    }

    fn is_stuck(&self) -> bool {
        self.context.stuck(self.entry).is_some()
    }

    fn shows(&self, word: &str) -> bool {
        text::shows(*self.context, self.entry, word)
    }
}
