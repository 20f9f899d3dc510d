use std::{collections::BTreeMap, ops::Deref};

use internment::ArcIntern;

use super::InternedString;

/// Names with their values, sorted by name. Equal lists are stored once, so a pool holds its cluster's labels for free.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Option<ArcIntern<Box<[Label]>>>);

type Label = (InternedString, InternedString);

impl Labels {
    pub fn get(&self, name: &InternedString) -> Option<&InternedString> {
        // Equality compares pointers, so a scan reads less memory than a binary search.
        self.iter()
            .find(|(known, _)| known == name)
            .map(|(_, value)| value)
    }

    pub fn to_map(&self) -> BTreeMap<InternedString, InternedString> {
        self.iter().cloned().collect()
    }
}

impl FromIterator<(InternedString, InternedString)> for Labels {
    /// Of two values for one name, the first wins.
    fn from_iter<I: IntoIterator<Item = (InternedString, InternedString)>>(labels: I) -> Self {
        let mut labels: Vec<_> = labels.into_iter().collect();
        labels.sort_by(|(a, _), (b, _)| a.cmp(b));
        labels.dedup_by(|(later, _), (kept, _)| later == kept);
        Self((!labels.is_empty()).then(|| ArcIntern::new(labels.into())))
    }
}

impl Deref for Labels {
    type Target = [(InternedString, InternedString)];

    fn deref(&self) -> &Self::Target {
        self.0.as_deref().map_or(&[], |labels| labels)
    }
}

/// Whether Kubernetes takes this as a label's key: a name, after an optional DNS subdomain and a slash.
pub fn is_label_key(key: &str) -> bool {
    let is_dns_label = |part: &str| {
        let is_alphanumeric = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
        part.starts_with(is_alphanumeric)
            && part.ends_with(is_alphanumeric)
            && part
                .chars()
                .all(|letter| is_alphanumeric(letter) || letter == '-')
    };
    let (prefix, name) = key
        .split_once('/')
        .map_or((None, key), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(|prefix| prefix.len() <= 253 && prefix.split('.').all(is_dns_label))
        && !name.is_empty()
        && is_label_value(name)
}

/// Whether Kubernetes takes this as a label's value.
pub fn is_label_value(value: &str) -> bool {
    const PUNCTUATION: [char; 3] = ['-', '_', '.'];
    value.len() <= 63
        && value.trim_matches(PUNCTUATION) == value
        && value
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || PUNCTUATION.contains(&letter))
}
