//! JSON with holes, laid out once so that writing an object is little more than copying.
//!
//! `${hole}` stands for text inside a string. `"@{hole}"` stands for a whole value; if nothing is
//! written for it the field is left out, so it must not be the first of its object.

use serde_json::{Map, Value, json};

pub struct Template {
    /// Literal text, then the hole that follows it and whether that is a whole value.
    pieces: Vec<(String, String, bool)>,
    end: String,
}

impl Template {
    /// One template for each platform, from an object whose `spec.platform` has them all.
    pub fn for_platforms(source: &str, conditions: &[&str]) -> [Self; 2] {
        [("aws", "AWS"), ("azure", "Azure")].map(|(key, name)| {
            let mut object: Value = serde_json::from_str(source).expect("templates are JSON");
            let platform = &mut object["spec"]["platform"];
            *platform = json!({key: platform[key], "type": name});
            object["metadata"]["managedFields"] = managed_fields(&object, conditions);
            object.sort_all_objects();
            Self::parse(&object.to_string())
        })
    }

    fn parse(mut text: &str) -> Self {
        let mut pieces = Vec::new();
        while let Some(start) = [text.find("${"), text.find("\"@{")]
            .into_iter()
            .flatten()
            .min()
        {
            let (literal, rest) = text.split_at(start);
            let whole = rest.starts_with('"');
            let (hole, rest) = rest.split_once('}').expect("holes are closed");
            let hole = hole.trim_start_matches(['"', '@', '$', '{']);
            pieces.push((literal.to_owned(), hole.to_owned(), whole));
            text = &rest[usize::from(whole)..];
        }
        let end = text.to_owned();
        Self { pieces, end }
    }

    pub fn render(&self, out: &mut String, mut fill: impl FnMut(&str, &mut String)) {
        for (literal, hole, whole) in &self.pieces {
            out.push_str(literal);
            let before = out.len();
            fill(hole, out);
            if *whole && out.len() == before {
                out.truncate(out.rfind(',').unwrap_or(before));
            }
        }
        out.push_str(&self.end);
    }
}

/// The record of who set which field that an API server adds. `keyed` names the conditions that
/// it tracks one by one.
fn managed_fields(object: &Value, keyed: &[&str]) -> Value {
    let mut status = fields(&object["status"]);
    for name in keyed {
        let parts = json!({"lastTransitionTime": 0, "message": 0, "observedGeneration": 0, "reason": 0, "status": 0, "type": 0});
        status["f:conditions"][format!(r#"k:{{"type":"{name}"}}"#)] = fields(&parts);
    }
    let entry = |manager: &str, time: &str, fields: Value| {
        json!({
            "apiVersion": object["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": fields,
            "manager": manager, "operation": "Update", "time": time,
        })
    };
    let annotations = fields(&object["metadata"]["annotations"]);
    let metadata = json!({"f:metadata": {"f:annotations": annotations, "f:finalizers": {}}});
    let mut entries = [
        entry(
            "work-agent",
            "${specWritten}",
            json!({"f:spec": fields(&object["spec"])}),
        ),
        entry("hypershift-operator", "${created}", metadata),
        entry(
            "hypershift-operator",
            "${since}",
            json!({"f:status": status}),
        ),
    ];
    entries[2]["subresource"] = json!("status");
    json!(entries)
}

fn fields(value: &Value) -> Value {
    let mut set = Map::new();
    if let Some(object) = value.as_object() {
        set.insert(".".into(), json!({}));
        set.extend(
            object
                .iter()
                .map(|(key, value)| (format!("f:{key}"), fields(value))),
        );
    }
    set.into()
}
