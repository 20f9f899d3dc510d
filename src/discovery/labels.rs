//! `--spoke-label`.

use std::str::FromStr;

use globset::{Glob, GlobMatcher};

use super::SpokeSpec;
use crate::model::{InternedString, Labels, is_label_key};

/// A label for the spokes whose names match a glob.
#[derive(Clone, Debug)]
pub struct SpokeLabel {
    spokes: GlobMatcher,
    key: InternedString,
    value: InternedString,
}

impl SpokeLabel {
    pub fn glob(&self) -> &str {
        self.spokes.glob().glob()
    }

    pub fn applies_to(&self, spoke: &str) -> bool {
        self.spokes.is_match(spoke)
    }
}

impl FromStr for SpokeLabel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A spoke's name may hold colons, as an ARN does. A label cannot.
        let parts = text
            .rsplit_once(':')
            .and_then(|(spokes, label)| Some((spokes, label.split_once('=')?)));
        let (spokes, (key, value)) = parts
            .filter(|(spokes, _)| !spokes.is_empty())
            .ok_or("write SPOKE:KEY=VALUE, as in 'east-*:ring=canary'")?;
        if !is_label_key(key) {
            return Err(format!(
                "{key:?} is not a label's key, such as ring or example.com/ring"
            ));
        }
        let spokes = Glob::new(spokes)
            .map_err(|error| error.to_string())?
            .compile_matcher();
        Ok(Self {
            spokes,
            key: key.into(),
            value: value.into(),
        })
    }
}

impl SpokeSpec {
    /// Its own labels under those from the flags. Of two flags, the later wins.
    pub fn labels_with(&self, flags: &[SpokeLabel]) -> Labels {
        let flags = flags
            .iter()
            .rev()
            .filter(|flag| flag.applies_to(&self.name));
        flags
            .map(|flag| (flag.key.clone(), flag.value.clone()))
            .chain(self.labels.iter().cloned())
            .collect()
    }
}
