//! What the members of a group have in common.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::model::{AttributeKey, InternedString};

/// Each key of `by` with its value. In JSON it is an object; a map would take eight times the memory.
#[derive(Clone, Debug)]
pub struct GroupKey(Box<[(InternedString, InternedString)]>);

impl GroupKey {
    pub fn new(by: &[AttributeKey], values: impl IntoIterator<Item = InternedString>) -> Self {
        let names = by.iter().map(|key| InternedString::from(key.to_string()));
        let mut pairs: Box<[_]> = names.zip(values).collect();
        pairs.sort_unstable();
        Self(pairs)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter()
            .find(|&(name, _)| name == key)
            .map(|(_, value)| value)
    }

    /// Ordered by key.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl Serialize for GroupKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for GroupKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(|pairs| Self(pairs.into_iter().collect()))
    }
}
