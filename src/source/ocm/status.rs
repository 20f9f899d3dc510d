//! An object's `.status`, rebuilt from feedback values.

use serde_json::{Value, json};

use super::entries::{FeedbackValues, NO_FEEDBACK};
use crate::model::{InternedString, Kind, Time};

#[derive(Default)]
pub struct RebuiltStatus {
    pub json: Value,
    /// A field that a whole status omits is zero. A field that flat feedback omits is unknown.
    pub whole: bool,
    /// A cluster's version, if the feedback has no version history.
    pub version: Option<InternedString>,
}

pub fn rebuild(kind: Kind, mut values: FeedbackValues) -> Result<RebuiltStatus, String> {
    match values.remove("status") {
        // No field of a real status has a dash in its name.
        Some(Value::Object(map)) if map.keys().any(|name| name.contains('-')) => {
            FlatFeedback(map).status(kind)
        }
        Some(json @ Value::Object(_)) => Ok(RebuiltStatus {
            json,
            whole: true,
            version: None,
        }),
        Some(_) => Err("the feedback value \"status\" is not a JSON object".into()),
        None if values.is_empty() => Err(NO_FEEDBACK.into()),
        None => FlatFeedback(values).status(kind),
    }
}

struct FlatFeedback(FeedbackValues);

impl FlatFeedback {
    fn status(&self, kind: Kind) -> Result<RebuiltStatus, String> {
        let conditions = self.conditions();
        let headline = kind.headline();
        let replicas = self.0.get("replicas").filter(|_| kind == Kind::NodePool);
        // Invalid input can stop an install before `Available` or `Ready` is ever set.
        let decides_health = |condition: &Value| {
            let type_ = condition["type"].as_str().unwrap_or_default();
            type_ == headline || (type_.starts_with("Valid") && condition["status"] == "False")
        };
        if replicas.is_none() && !conditions.iter().any(decides_health) {
            return Err(format!(
                "its feedback has neither \"status\" nor \"{headline}-Status\""
            ));
        }
        let current = self.text("Version-Current", 0);
        let (version, bare) = match kind {
            Kind::NodePool => (json!(current), None),
            Kind::HostedCluster => {
                let history = self.history();
                let bare = current
                    .filter(|_| history.is_empty())
                    .map(InternedString::from);
                (
                    json!({"desired": {"version": self.text("Version-Desired", 0)}, "history": history}),
                    bare,
                )
            }
        };
        let json = json!({"conditions": conditions, "version": version, "replicas": replicas});
        Ok(RebuiltStatus {
            json,
            whole: false,
            version: bare,
        })
    }

    /// A path that matches once gives a scalar, and one that matches several times gives an array.
    fn matches(&self, name: &str) -> &[Value] {
        match self.0.get(name) {
            Some(Value::Array(several)) => several,
            one => one.map(std::slice::from_ref).unwrap_or_default(),
        }
    }

    fn text(&self, name: &str, at: usize) -> Option<&str> {
        self.matches(name).get(at)?.as_str()
    }

    fn conditions(&self) -> Vec<Value> {
        let types = self
            .0
            .keys()
            .filter_map(|name| name.strip_suffix("-Status"))
            .filter(|&type_| type_ != "Version");
        let of_type = |type_| {
            self.matches(&format!("{type_}-Status")).iter().enumerate().map(move |(at, status)| {
                let part = |part| self.text(&format!("{type_}-{part}"), at);
                // Maestro's harness writes times with no zone.
                let changed = part("LastTransitionTime")
                    .and_then(|time| Time::parse(time).or_else(|| Time::parse(&format!("{time}Z"))));
                json!({
                    "type": type_, "status": status, "reason": part("Reason"), "message": part("Message"),
                    "lastTransitionTime": changed,
                })
            })
        };
        types.flat_map(of_type).collect()
    }

    fn history(&self) -> Vec<Value> {
        let states = self.matches(if self.0.contains_key("Version-Status") {
            "Version-Status"
        } else {
            "progress"
        });
        let known = states
            .iter()
            .enumerate()
            .filter(|(_, state)| *state == "Completed" || *state == "Partial");
        let listed = known.map(
            |(at, state)| json!({"state": state, "version": self.text("Version-Current", at)}),
        );
        // An agent without raw JSON sends only the newest entry, so an upgrade would look like a first install.
        let earlier = self
            .text("Version-Completed", 0)
            .map(|version| json!({"state": "Completed", "version": version}));
        listed.chain(earlier).collect()
    }
}
