//! `metadata.managedFields` is nearly half of an object, and is needed only while a change of its spec is under way.

use std::borrow::Cow;

use memchr::memmem;
use serde::{Deserialize, de::IgnoredAny};

use crate::{json, model::Time};

/// As the API server writes it. No string can hold this, because its quotes would be escaped.
const KEY: &str = r#""managedFields":"#;

/// The object's JSON with a null in place of its `managedFields`.
pub fn strip(object: &str) -> Cow<'_, str> {
    let stripped = || {
        let (before, rest) =
            object.split_at(memmem::find(object.as_bytes(), KEY.as_bytes())? + KEY.len());
        Some(
            [
                before,
                "null",
                &rest[json::container_len(rest.as_bytes())?..],
            ]
            .concat(),
        )
    };
    stripped().map_or(Cow::Borrowed(object), Cow::Owned)
}

/// When the spec was last written. `object` is its whole JSON.
pub fn spec_written(object: &str) -> Option<Time> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        managed_fields: Vec<Entry>,
    }
    #[derive(Deserialize)]
    struct Entry {
        time: Option<Time>,
        #[serde(rename = "fieldsV1")]
        fields: Option<TopFields>,
    }
    #[derive(Deserialize)]
    struct TopFields {
        #[serde(rename = "f:spec")]
        spec: Option<IgnoredAny>,
    }
    let Object { metadata } = serde_json::from_str(object).ok()?;
    metadata
        .managed_fields
        .into_iter()
        .filter_map(|entry| entry.fields?.spec.and(entry.time))
        .max()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_managed_fields_are_stripped() {
        let fields = json!([{"fieldsV1": {"f:spec": {r#"k:{"type":"]"}"#: {}}}, "time": "2026-03-04T10:00:00Z"}]);
        let applied = json!({"managedFields": [1]}).to_string();
        let object = |fields| json!({"metadata": {"annotations": {"applied": applied}, "managedFields": fields}, "spec": {}});
        let whole = object(fields).to_string();
        assert_eq!(strip(&whole), object(json!(null)).to_string());
        assert_eq!(spec_written(&whole), Time::parse("2026-03-04T10:00:00Z"));
        let cut = &whole[..whole.len() - 20];
        assert_eq!(strip(cut), cut);
    }
}
