//! Lists of condition types or reasons in the catalogue.

use serde::Deserialize;

/// Names. A trailing `*` matches any ending, and a name such as `AWS/InstanceNotFound` holds on that platform only.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Patterns(Vec<String>);

impl Patterns {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn matches(&self, name: &str, platform: &str) -> bool {
        let is_match = |pattern: &str| {
            pattern
                .strip_suffix('*')
                .map_or(name == pattern, |start| name.starts_with(start))
        };
        let on_platform = |pattern: &str| {
            pattern
                .split_once('/')
                .is_some_and(|(only, rest)| only == platform && is_match(rest))
        };
        self.0
            .iter()
            .any(|pattern| is_match(pattern) || on_platform(pattern))
    }
}
