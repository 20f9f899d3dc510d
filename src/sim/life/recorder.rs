//! Edits a cluster and its pool as their operators do, and records each write.

use serde_json::{Value, json};

use super::LifeStep;
use crate::sim::objects::time;

#[derive(Clone, Copy)]
pub enum Subject {
    Cluster,
    Pool,
}

pub struct Recorder {
    /// The cluster and the pool. Null while one does not exist.
    objects: [Value; 2],
    pub chapter: &'static str,
    now: i64,
    pace: i64,
    pub steps: Vec<LifeStep>,
}

impl Recorder {
    pub fn new(start: i64, pace: i64) -> Self {
        Self {
            objects: Default::default(),
            chapter: "",
            now: start,
            pace,
            steps: Vec::new(),
        }
    }

    pub fn timestamp(&self) -> String {
        time(self.now).to_string()
    }

    pub fn exists(&self, subject: Subject) -> bool {
        !self.objects[subject as usize].is_null()
    }

    pub fn get(&self, subject: Subject, pointer: &str) -> Value {
        self.objects[subject as usize]
            .pointer(pointer)
            .cloned()
            .unwrap_or_default()
    }

    /// Sets the field at a path such as `spec/replicas`. The empty path is the whole object.
    pub fn set(&mut self, subject: Subject, path: &str, value: impl Into<Value>) -> &mut Self {
        let object = &mut self.objects[subject as usize];
        *path
            .split('/')
            .filter(|key| !key.is_empty())
            .fold(object, |parent, key| &mut parent[key]) = value.into();
        self
    }

    /// Sets conditions, each written `Type=Status/Reason`. Only a new status moves `lastTransitionTime`.
    pub fn say(&mut self, subject: Subject, conditions: &str) -> &mut Self {
        let mut all = self
            .get(subject, "/status/conditions")
            .as_array()
            .cloned()
            .unwrap_or_default();
        for (type_, rest) in conditions
            .split_whitespace()
            .filter_map(|condition| condition.split_once('='))
        {
            let (status, reason) = rest.split_once('/').unwrap_or((rest, "AsExpected"));
            let earlier = all
                .extract_if(.., |known| known["type"] == type_)
                .next()
                .filter(|condition| condition["status"] == status);
            let changed = earlier.map_or_else(
                || self.timestamp().into(),
                |condition| condition["lastTransitionTime"].clone(),
            );
            all.push(json!({"type": type_, "status": status, "reason": reason, "message": "", "lastTransitionTime": changed}));
        }
        self.set(subject, "status/conditions", all)
    }

    /// Records the edits since the last write.
    pub fn write(&mut self) -> &mut Self {
        let [cluster, pool] = self
            .objects
            .clone()
            .map(|object| Some(object).filter(|object| !object.is_null()));
        self.steps.push(LifeStep {
            chapter: self.chapter,
            at: self.now,
            cluster,
            pool,
            at_rest: false,
        });
        self.now += self.pace;
        self
    }

    /// Marks the last write as the end of a change, and lets this many steps' time pass.
    pub fn rest(&mut self, steps: i64) {
        if let Some(step) = self.steps.last_mut() {
            step.at_rest = true;
        }
        self.now += steps * self.pace;
    }
}
