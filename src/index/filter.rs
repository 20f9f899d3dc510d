use memchr::memmem::Finder;

use super::{Entry, SpokeSnapshot, ViewContext};
use crate::model::{Condition, Health, Key, Kind, SpokeName, Text};

/// Which objects a list is to hold. Every part that is given must match.
#[derive(Clone, Debug, Default)]
pub struct ObjectFilter {
    pub spoke: Option<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub id: Option<Text>,
    pub cluster: Option<Text>,
    pub health: Vec<Health>,
    pub cause: Option<Text>,
    /// A type and its status.
    pub condition: Option<(Text, Text)>,
    pub version: Option<Text>,
    pub stuck: Option<bool>,
    /// Part of a name or id, in lower case as they are.
    pub part: Option<String>,
}

impl ObjectFilter {
    /// Rules a whole spoke out without looking at each object, where it can.
    pub fn may_match(&self, spoke: &SpokeSnapshot, kind: Kind) -> bool {
        let Some(counts) = spoke.counts(kind) else { return false };
        self.spoke.as_ref().is_none_or(|name| *name == spoke.name)
            && (self.health.is_empty() || self.health.iter().any(|&health| counts[health] > 0))
            && self
                .part
                .as_deref()
                .zip(spoke.view.as_ref())
                .is_none_or(|(part, view)| view.search_text(kind).contains(part))
    }

    /// Tests one spoke's objects, one after another. Cache misses are most of the cost, so it touches little: it takes
    /// the key from the map, and looks for a condition where the last object had it.
    pub fn matcher<'a>(&'a self, context: ViewContext<'a>) -> impl FnMut(&Key, &Entry) -> bool + 'a {
        let part = self.part.as_deref().map(Finder::new);
        let mut usual_place = 0;
        move |key, entry| {
            let is = |wanted: &Option<Text>, actual: &Text| wanted.as_ref().is_none_or(|wanted| wanted == actual);
            let (object, current) = (&entry.object, context.current(entry));
            let blamed = |type_: &Text| {
                current.and_then(|entry| entry.verdict.cause.as_ref()).is_some_and(|blame| blame.cause.type_ == *type_)
            };
            let named = |part: &Finder| [&key.name, &entry.id].iter().any(|text| part.find(text.as_bytes()).is_some());
            let holds = |(type_, status): &(Text, Text)| {
                let all: &[Condition] = &object.conditions;
                let is_at = |at: &usize| all.get(*at).is_some_and(|each| each.type_ == *type_);
                let Some(at) = [usual_place].into_iter().chain(0..all.len()).find(is_at) else { return false };
                usual_place = at;
                current.is_some() && all[at].status == *status
            };
            (self.health.is_empty() || self.health.contains(&context.health(entry)))
                && self.cause.as_ref().is_none_or(blamed)
                && self.stuck.is_none_or(|stuck| stuck == context.stuck(entry).is_some())
                && is(&self.id, &entry.id)
                && is(&self.namespace, &key.namespace)
                && is(&self.name, &key.name)
                && is(&self.version, &object.version)
                && (self.cluster.is_none() || is(&self.cluster, object.pool().map_or(&key.name, |pool| &pool.cluster)))
                && part.as_ref().is_none_or(named)
                && self.condition.as_ref().is_none_or(holds)
        }
    }
}
