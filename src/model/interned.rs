use std::{cmp::Ordering, fmt, ops::Deref};

use internment::ArcIntern;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::recent::{LONGEST, Recent};

/// An immutable string, stored once however many objects hold it. The box makes the handle one word, and not two.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InternedString(ArcIntern<Box<str>>);

impl InternedString {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// `None` for the empty string, which is how an absent field is kept.
    pub fn present(&self) -> Option<Self> {
        (!self.is_empty()).then(|| self.clone())
    }
}

/// Users' text on one line, with the characters that could control a terminal escaped.
pub fn escape(text: &str) -> String {
    escape_unless(text.trim_end(), &[])
}

/// The same, but tabs and line breaks stay.
pub fn escape_but_layout(text: &str) -> String {
    escape_unless(text, &['\n', '\t'])
}

fn escape_unless(text: &str, kept: &[char]) -> String {
    let mut safe = String::new();
    for character in text.chars() {
        match character {
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe.extend(character.escape_unicode());
            }
            _ if character.is_control() && !kept.contains(&character) => {
                safe.extend(character.escape_default());
            }
            _ => safe.push(character),
        }
    }
    safe
}

/// As in "elm, oak and 3 more".
pub fn list_at_most(names: &[impl ToString], limit: usize) -> String {
    list_of(&names[..names.len().min(limit)], names.len() as u64)
}

/// The same, for some names of `count` things.
pub fn list_of(names: &[impl ToString], count: u64) -> String {
    let shown = names
        .iter()
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    match count.saturating_sub(names.len() as u64) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

impl Deref for InternedString {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for InternedString {
    fn from(text: &str) -> Self {
        thread_local!(static RECENT: Recent<InternedString> = Recent::new());
        let intern = || Self(ArcIntern::from_ref(text));
        if text.len() > LONGEST {
            return intern();
        }
        RECENT.with(|recent| recent.get_or_intern(text, |known| known == text, intern))
    }
}

impl Default for InternedString {
    fn default() -> Self {
        "".into()
    }
}

impl From<String> for InternedString {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl PartialEq<str> for InternedString {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for InternedString {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Ord for InternedString {
    fn cmp(&self, other: &Self) -> Ordering {
        // Equality is a pointer comparison, which saves reading either string.
        if self == other {
            Ordering::Equal
        } else {
            self.as_str().cmp(other)
        }
    }
}

impl PartialOrd for InternedString {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Debug for InternedString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}

impl fmt::Display for InternedString {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl Serialize for InternedString {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for InternedString {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::from)
    }
}
