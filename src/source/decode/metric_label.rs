//! `--metric-label`.

use std::str::FromStr;

use crate::model::InternedString;

/// Labels that the `_info` series always have.
const RESERVED: [&str; 7] = [
    "spoke",
    "namespace",
    "name",
    "id",
    "hostedcluster",
    "platform",
    "version",
];

/// A label for the `_info` series, and where its value comes from.
#[derive(Clone, Debug)]
pub struct MetricLabel {
    pub name: InternedString,
    pub(super) from_annotation: bool,
    pub(super) key: String,
}

impl FromStr for MetricLabel {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text
            .split_once('=')
            .and_then(|(name, source)| Some((name, source.split_once(':')?)));
        let Some((name, (from @ ("label" | "annotation"), key))) =
            parts.filter(|(_, (_, key))| !key.is_empty())
        else {
            return Err("write NAME=label:KEY or NAME=annotation:KEY".into());
        };
        let well_formed = name.starts_with(|first: char| !first.is_ascii_digit())
            && !name.starts_with("__")
            && name
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if !well_formed {
            return Err(
                "NAME must be letters, digits and underscores, and begin with a letter".into(),
            );
        }
        if RESERVED.contains(&name) {
            return Err(format!(
                "the _info series have a label {name} already; choose another NAME"
            ));
        }
        Ok(Self {
            name: name.into(),
            from_annotation: from == "annotation",
            key: key.into(),
        })
    }
}
