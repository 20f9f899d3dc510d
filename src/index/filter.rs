//! The one filter, for lists, groups and summaries.

use std::ops::Bound;

use memchr::memmem::Finder;

use super::{Entry, SpokeSnapshot, ViewContext, search::TextSearch};
use crate::model::{
    Attribute, AttributeKey, Condition, Health, Key, Kind, LabelSelector, Labels, Requirement, SpokeName, Text,
};

/// Which objects are wanted. Every part that is given must match.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ObjectFilter {
    /// Any of these.
    pub spokes: Vec<SpokeName>,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    pub id: Option<Text>,
    pub cluster: Option<Text>,
    /// Any of these.
    pub health: Vec<Health>,
    pub cause: Option<Text>,
    /// The cause's reason, reduced to one word.
    pub reason: Option<Text>,
    /// Whether the cause is a fault.
    pub fault: Option<bool>,
    /// A type and its status.
    pub condition: Option<(Text, Text)>,
    pub version: Option<Text>,
    pub stuck: Option<bool>,
    pub silenced: Option<bool>,
    /// Part of a name or id, in lower case as they are.
    pub part: Option<String>,
    /// Words to find in what the object shows.
    pub text: Option<String>,
    pub requirements: Vec<Requirement>,
    pub selector: LabelSelector,
}

impl ObjectFilter {
    /// The spokes that it asks for by name. If there are any, no other spoke can match.
    pub fn named_spokes(&self) -> Vec<SpokeName> {
        self.spokes.iter().cloned().chain(self.required_spokes(false)).collect()
    }

    /// The spokes of each `where` on `spoke` that is, or is not, negated.
    pub fn required_spokes(&self, is_negated: bool) -> impl Iterator<Item = SpokeName> {
        let by_spoke =
            self.requirements.iter().filter(move |it| it.key == Attribute::Spoke.into() && it.is_negated == is_negated);
        by_spoke.flat_map(|it| it.values.iter().cloned().map(SpokeName::from))
    }

    /// Whether objects of this spoke could match, whatever they are. Labels that are not known rule nothing out.
    pub fn includes_spoke(&self, name: &SpokeName, labels: Option<&Labels>) -> bool {
        let allows = |requirement: &Requirement| match (&requirement.key, labels) {
            (AttributeKey::Fixed(Attribute::Spoke), _) => requirement.matches(name),
            (AttributeKey::SpokeLabel(key), Some(labels)) => {
                requirement.matches(labels.get(key).map_or("", Text::as_str))
            }
            _ => true,
        };
        (self.spokes.is_empty() || self.spokes.contains(name)) && self.requirements.iter().all(allows)
    }

    /// The objects of one spoke that match, in order, from after a key.
    pub fn select<'a>(
        &'a self,
        context: ViewContext<'a>,
        kind: Kind,
        after: Option<&'a Key>,
    ) -> impl Iterator<Item = &'a Entry> {
        let is_possible =
            self.includes_spoke(&context.spoke.name, context.spoke_labels) && self.may_match(context.spoke, kind);
        let view = context.spoke.view.as_ref().filter(|_| is_possible);
        view.into_iter().flat_map(move |view| {
            let mut matches = self.matcher(context);
            let entries =
                view.entries[kind].range::<_, Key>((after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded));
            entries.filter(move |(key, entry)| matches(key, entry)).map(|(_, entry)| &**entry)
        })
    }

    /// Rules a whole spoke out without looking at each object, where it can.
    fn may_match(&self, spoke: &SpokeSnapshot, kind: Kind) -> bool {
        let Some((view, counts)) = spoke.view.as_ref().zip(spoke.counts(kind)) else { return false };
        (self.health.is_empty() || self.health.iter().any(|&health| counts[health] > 0))
            && self.part.as_deref().is_none_or(|part| view.search_text(kind).contains(part))
    }

    /// Tests one spoke's objects, one after another. Cache misses are most of the cost, so it touches little: it takes
    /// the key from the map, and looks for a condition where the last object had it.
    fn matcher<'a>(&'a self, context: ViewContext<'a>) -> impl FnMut(&Key, &'a Entry) -> bool + 'a {
        let part = self.part.as_deref().map(Finder::new);
        let mut search = self.text.as_deref().map(TextSearch::new);
        let mut usual_place = 0;
        move |key, entry| {
            let is = |wanted: &Option<Text>, actual: &Text| wanted.as_ref().is_none_or(|wanted| wanted == actual);
            let (object, current) = (&entry.object, context.current(entry));
            let root = || current?.verdict.cause.as_deref();
            let named = |part: &Finder| [&key.name, &entry.id].iter().any(|text| part.find(text.as_bytes()).is_some());
            let holds = |(type_, status): &(Text, Text)| {
                let all: &[Condition] = &object.conditions;
                let is_at = |at: &usize| all.get(*at).is_some_and(|each| each.type_ == *type_);
                let Some(at) = [usual_place].into_iter().chain(0..all.len()).find(is_at) else { return false };
                usual_place = at;
                current.is_some() && all[at].status == *status
            };
            (self.health.is_empty() || self.health.contains(&context.health(entry)))
                && self.cause.as_ref().is_none_or(|type_| root().is_some_and(|root| root.cause.type_ == *type_))
                && self
                    .reason
                    .as_ref()
                    .is_none_or(|reason| root().is_some_and(|root| root.short_reason.eq_ignore_ascii_case(reason)))
                && self.fault.is_none_or(|fault| fault == current.and_then(Entry::fault).is_some())
                && self.stuck.is_none_or(|stuck| stuck == context.stuck(entry).is_some())
                && self.silenced.is_none_or(|silenced| silenced == entry.silenced)
                && is(&self.id, &entry.id)
                && is(&self.namespace, &key.namespace)
                && is(&self.name, &key.name)
                && self
                    .requirements
                    .iter()
                    .all(|requirement| requirement.matches(context.value(entry, &requirement.key)))
                && self.selector.matches(|name| entry.profile.label(name))
                && self
                    .version
                    .as_ref()
                    .is_none_or(|it| it.as_str() == context.value(entry, &Attribute::Version.into()))
                && (self.cluster.is_none() || is(&self.cluster, object.pool().map_or(&key.name, |pool| &pool.cluster)))
                && part.as_ref().is_none_or(named)
                && self.condition.as_ref().is_none_or(holds)
                && search.as_mut().is_none_or(|search| search.matches(context, entry))
        }
    }
}
