//! The values of the filter's parameters, each of which reads and writes the text that a user types.

use std::{convert::Infallible, fmt, ops::Deref, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::model::{Attribute, Health, InternedString, Requirement, serde_as_text};

/// A parameter that is short for a `where`, as `version=4.19` is. `KEY` is its [`Attribute`], as a number.
#[derive(Clone, Debug, PartialEq)]
pub struct Shorthand<const KEY: usize>(Requirement);

impl<const KEY: usize> Deref for Shorthand<KEY> {
    type Target = Requirement;

    fn deref(&self) -> &Requirement {
        &self.0
    }
}

impl<const KEY: usize> From<Shorthand<KEY>> for Requirement {
    fn from(shorthand: Shorthand<KEY>) -> Self {
        shorthand.0
    }
}

impl<const KEY: usize> FromStr for Shorthand<KEY> {
    type Err = String;

    fn from_str(values: &str) -> Result<Self, String> {
        let attribute = Attribute::ALL[KEY];
        // A script's unset variable would otherwise select every healthy object.
        if attribute == Attribute::Cause && values.trim().is_empty() {
            return Err("give a condition type; `where` with `cause=` selects the objects that have no cause".into());
        }
        Requirement::any_of(attribute.into(), values).map(Self)
    }
}

impl<const KEY: usize> Serialize for Shorthand<KEY> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.value_list())
    }
}

impl<'de, const KEY: usize> Deserialize<'de> for Shorthand<KEY> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(de::Error::custom)
    }
}

/// `Type=Status`.
#[derive(Clone, Debug, PartialEq)]
pub struct ConditionStatus {
    pub type_: InternedString,
    pub status: InternedString,
}

impl ConditionStatus {
    pub const STATUSES: [&str; 3] = ["True", "False", "Unknown"];

    /// Otherwise `etcdavailable=False` would match nothing, which looks like good news.
    pub(super) fn respell_type<'a>(&mut self, known: impl IntoIterator<Item = &'a str>) {
        self.type_ = spelt_as(&self.type_, known);
    }
}

impl FromStr for ConditionStatus {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((type_, status)) if !type_.is_empty() => Ok(Self {
                type_: type_.into(),
                status: spelt_as(status, Self::STATUSES),
            }),
            _ => Err("must read Type=Status, as in Available=False"),
        }
    }
}

impl fmt::Display for ConditionStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}={}", self.type_, self.status)
    }
}

serde_as_text!(ConditionStatus);

/// The one of `known` that `text` is, in whatever case. Else `text` itself.
fn spelt_as<'a>(text: &str, known: impl IntoIterator<Item = &'a str>) -> InternedString {
    known
        .into_iter()
        .filter(|known| known.eq_ignore_ascii_case(text))
        .max_by_key(|known| *known == text)
        .unwrap_or(text)
        .into()
}

/// Text to search for, in lower case.
#[derive(Clone, Debug, PartialEq)]
pub struct SearchText(String);

impl SearchText {
    /// An arrow parts words too, since the web page shows an upgrade as `4.19.7 → 4.20.1`.
    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.split(|letter: char| letter.is_whitespace() || letter == '→')
            .filter(|word| !word.is_empty())
    }
}

impl Deref for SearchText {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl FromStr for SearchText {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_lowercase()))
    }
}

impl fmt::Display for SearchText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

serde_as_text!(SearchText);

/// In any case.
pub(super) fn parse_health(text: &str) -> Result<Health, String> {
    text.trim().to_ascii_lowercase().parse()
}

pub(super) fn deserialize_healths<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<Health>, D::Error> {
    Vec::<String>::deserialize(deserializer)?
        .iter()
        .map(|text| parse_health(text).map_err(de::Error::custom))
        .collect()
}
