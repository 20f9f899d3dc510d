//! One watch request, read as a sequence of events.

use std::time::Duration;

use bytes::Bytes;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout_at};

use super::{
    Collection, Verb,
    client::{Client, Stop, over_limit},
    diagnose,
};
use crate::{
    clock::now,
    limits,
    model::{Failure, Stage, Time},
};

pub enum Event<'a> {
    Object(Verb, &'a str),
    Bookmark(String),
}

pub struct Watch<'a> {
    client: &'a Client,
    doing: String,
    body: Body,
    sent: Instant,
    length: Duration,
    /// When the server is due to end it. Nothing read from it proves a later time, however late it is read.
    due: Time,
    deadline: Instant,
    /// What is left of the last chunk.
    unread: Bytes,
    line: Bytes,
}

impl Client {
    /// Opens a watch that the server is to end after `seconds`. `grace` is how late it may be with that, or to answer.
    pub(super) async fn watch(
        &self,
        collection: &Collection,
        version: &str,
        seconds: u64,
        grace: Duration,
    ) -> Result<Watch<'_>, Stop> {
        let doing = format!("watch {collection}");
        let path = collection.path(&[
            ("watch", "true"),
            ("resourceVersion", version),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &seconds.to_string()),
        ]);
        let (sent, length) = (Instant::now(), Duration::from_secs(seconds));
        let body = self.get(&path, &doing, grace).await?;
        let (due, deadline) = (now() + length, Instant::now() + length + grace);
        Ok(Watch { client: self, doing, body, sent, length, due, deadline, unread: Bytes::new(), line: Bytes::new() })
    }
}

impl Watch<'_> {
    /// The next event, or `None` once the server has ended the watch.
    pub async fn next(&mut self) -> Result<Option<Event<'_>>, Stop> {
        loop {
            let Some(line) = self.read_line().await? else { return Ok(None) };
            if !line.trim_ascii().is_empty() {
                self.line = line;
                return self.parse().map(Some);
            }
        }
    }

    /// The time that the latest event, or a timely end, proves contact for.
    pub fn proof(&self) -> Time {
        now().min(self.due)
    }

    pub fn age(&self) -> Duration {
        self.sent.elapsed()
    }

    pub fn ran_its_course(&self) -> bool {
        self.age() >= self.length.mul_f32(0.9)
    }

    pub fn ended_at_once(&self) -> Failure {
        let message = format!("cannot {}: the watch ends soon after it opens; check any proxy in between", self.doing);
        Failure::new(Stage::Watch, message)
    }

    async fn read_line(&mut self) -> Result<Option<Bytes>, Failure> {
        let mut start = Vec::new();
        loop {
            let end = memchr::memchr(b'\n', &self.unread);
            let part = self.unread.split_to(end.map_or(self.unread.len(), |end| end + 1));
            if start.len() + part.len() > limits::OBJECT_BYTES {
                return Err(over_limit(&self.doing, "an event", limits::OBJECT_BYTES));
            }
            if end.is_some() && start.is_empty() {
                return Ok(Some(part));
            }
            start.extend_from_slice(&part);
            if end.is_some() {
                return Ok(Some(start.into()));
            }
            // Let go of the connection's buffer, so that it can be used again.
            (self.unread, self.line) = (Bytes::new(), Bytes::new());
            drop(part);
            let chunk = timeout_at(self.deadline, self.client.chunk(&mut self.body)).await;
            match chunk.map_err(|_| self.client.silent(self.age()))?? {
                Some(chunk) => self.unread = chunk,
                None => return Ok((!start.is_empty()).then(|| start.into())),
            }
        }
    }

    fn parse(&self) -> Result<Event<'_>, Stop> {
        let garbled = || {
            let message =
                format!("cannot {}: an event is cut short or is not JSON; check any proxy in between", self.doing);
            Stop::from(Failure::new(Stage::Watch, message))
        };
        let (type_, object) = envelope(&self.line).ok_or_else(garbled)?;
        let small = || serde_json::from_str::<serde_json::Value>(object).map_err(|_| garbled());
        match type_ {
            "ADDED" | "MODIFIED" => Ok(Event::Object(Verb::Put, object)),
            "DELETED" => Ok(Event::Object(Verb::Delete, object)),
            "BOOKMARK" => {
                Ok(Event::Bookmark(small()?["metadata"]["resourceVersion"].as_str().ok_or_else(garbled)?.to_owned()))
            }
            "ERROR" => {
                let code = small()?["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or(500);
                Err(diagnose::refusal(self.client, code, object.as_bytes(), &self.doing))
            }
            _ => Err(garbled()),
        }
    }
}

/// An event's type, and its object's JSON.
fn envelope(line: &[u8]) -> Option<(&str, &str)> {
    #[derive(Deserialize)]
    struct Envelope<'a> {
        r#type: &'a str,
        object: &'a RawValue,
    }
    let line = str::from_utf8(line).ok()?.trim();
    // The API server always writes this form, which saves a pass over the object. Its decoder checks the rest.
    let usual = || line.strip_prefix(r#"{"type":""#)?.strip_suffix('}')?.split_once(r#"","object":"#);
    usual().or_else(|| serde_json::from_str(line).ok().map(|Envelope { r#type, object }| (r#type, object.get())))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn an_event_is_read_in_any_key_order_and_spacing() {
        for line in [r#"{"type":"ADDED","object":{"a":1}}"#, "{\"object\": {\"a\":1}, \"type\": \"ADDED\"}\r\n"] {
            assert_eq!(envelope(line.as_bytes()), Some(("ADDED", r#"{"a":1}"#)));
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn an_envelope_only_ever_yields_parts_of_its_line(cut in 0..40usize, noise in any::<Vec<u8>>()) {
            let whole = r#"{"type":"ADDED","object":{"name":"zürich"}}"#.as_bytes();
            let line = [&whole[..cut], &noise].concat();
            prop_assert!(envelope(&line).is_none_or(|(type_, object)| type_.len() + object.len() < line.len()));
        }
    }
}
